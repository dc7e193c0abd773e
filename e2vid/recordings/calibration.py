"""The geometry of a camera or a stereo rig, from the files of ROS, Kalibr and DSEC."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import yaml

from e2vid.events import check_sensor_size

logger = logging.getLogger("e2vid")

_FISHEYE = {"equidistant": True, "radtan": False, "plumb_bob": False, "rational_polynomial": False}
_INVERSION_STEPS = 40


class Camera:
    """Relates a sensor's pixels to a rectified view of the same size."""

    width: int
    height: int

    @cached_property
    def forward_map(self) -> np.ndarray:
        """(H, W, 2): the rectified x and y of each sensor pixel."""
        raise NotImplementedError

    @cached_property
    def backward_map(self) -> np.ndarray:
        """(H, W, 2) float32: the sensor's x and y for each rectified pixel."""
        raise NotImplementedError

    def rectify_image(self, image: np.ndarray) -> np.ndarray:
        """Black where the sensor saw nothing."""
        return cv2.remap(image, self.backward_map, None, cv2.INTER_LINEAR)  # type: ignore[call-overload]

    def _pixels(self) -> np.ndarray:
        return np.stack(np.meshgrid(np.arange(self.width), np.arange(self.height)), -1)


@dataclass(frozen=True)
class Pinhole(Camera):
    """`rotation` turns it into the rectified camera, whose matrix is `rectified`."""

    width: int
    height: int
    matrix: np.ndarray
    model: str
    distortion: np.ndarray
    rotation: np.ndarray
    rectified: np.ndarray

    def __post_init__(self) -> None:
        check_sensor_size(self.width, self.height)
        if self.model not in _FISHEYE:
            raise ValueError(f"the distortion model {self.model} is none of {', '.join(_FISHEYE)}")
        matrices = np.stack([self.matrix, self.rotation, self.rectified])
        if not (np.linalg.det(matrices) > 0).all():  # ROS writes zeros for an uncalibrated camera
            raise ValueError("its matrices describe no camera")
        self._undistorted(np.zeros(2))  # OpenCV checks the number of coefficients

    @cached_property
    def forward_map(self) -> np.ndarray:
        return self._undistorted(self._pixels())

    @cached_property
    def backward_map(self) -> np.ndarray:
        geometry = self.matrix, self.distortion, self.rotation, self.rectified
        size = self.width, self.height
        return np.stack(self._lens.initUndistortRectifyMap(*geometry, size, cv2.CV_32FC1), -1)

    @property
    def _lens(self) -> Any:
        return cv2.fisheye if _FISHEYE[self.model] else cv2

    def _undistorted(self, pixels: np.ndarray) -> np.ndarray:
        points = pixels.reshape(-1, 1, 2).astype(float)
        return self._lens.undistortPoints(
            points, self.matrix, self.distortion, R=self.rotation, P=self.rectified
        ).reshape(pixels.shape)


class RectifyMap(Camera):
    """DSEC's rectify_map.h5, which holds the forward map and no lens."""

    def __init__(self, path: Path) -> None:
        import h5py

        with h5py.File(path, locking=False) as file:
            stored = file["rectify_map"]
            if stored.shape[2:] != (2,):
                raise ValueError(f"rectify_map has the shape {stored.shape}, not (H, W, 2)")
            self.height, self.width, _ = stored.shape
            check_sensor_size(self.width, self.height)
            self.forward_map = stored[()].astype(np.float32)

    @cached_property
    def backward_map(self) -> np.ndarray:
        pixels = self._pixels().astype(np.float32)
        sources, shifts = pixels.copy(), self.forward_map - pixels
        for _ in range(_INVERSION_STEPS):  # half steps converge up to a fourfold magnification
            shift = cv2.remap(shifts, sources, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
            sources += (pixels - sources - shift) / 2
        return sources


def read_camera(path: Path, name: str | None = None) -> Camera:
    """From a Kalibr camchain, ROS's camera_info, or DSEC's cam_to_cam.yaml or rectify_map.h5.

    Where a file has several cameras, `name` is the key of one ("cam1"), "left" or "right".
    The view is the file's rectified one, or else that of the camera's own matrix.
    """
    with _reading([path], "a camera_info of ROS, or DSEC's rectify_map.h5"):
        if path.suffix.lower() in (".h5", ".hdf5"):
            return RectifyMap(path)
        file = _load(path)
        if "image_width" in file:
            return _from_camera_info(file)
        is_dsec = "extrinsics" in file
        keys = ["cam0", "cam3"] if is_dsec else [k for k in sorted(file) if k.startswith("cam")]
        key = keys[0] if name is None or len(keys) == 1 else name
        key = {"left": keys[0], "right": keys[:2][-1]}.get(key, key)
        if key not in keys:
            raise ValueError(f"has no camera {name}; choose from {', '.join(keys)}")
        if name is None and len(keys) > 1:
            logger.warning("%s has the cameras %s; using %s", path, ", ".join(keys), key)
        return Dsec(file).camera(int(key[3:])) if is_dsec else _from_kalibr(file[key])


@dataclass(frozen=True)
class Rig:
    left: Pinhole
    right: Pinhole
    focal_baseline: float  # depth in metres is this over the disparity

    @classmethod
    def read(cls, paths: Sequence[Path]) -> Rig:
        """From a Kalibr camchain, DSEC's cam_to_cam.yaml, or ROS's left and right camera_info."""
        with _reading(paths, "or the left and the right camera_info of ROS"):
            files = [_load(path) for path in paths]
            if len(files) == 2:
                left, right = map(_from_camera_info, files)
                rig = Rig(left, right, _focal_baseline(*files))
            else:
                rig = Dsec(*files).rig() if "extrinsics" in files[0] else _from_camchain(*files)
            if not rig.focal_baseline > 0:
                raise ValueError("the second camera is not to the right of the first")
        return rig


@contextmanager
def _reading(paths: Sequence[Path], other_kinds: str) -> Iterator[None]:
    named = " and ".join(map(str, paths))
    try:
        yield
    except (LookupError, TypeError, AttributeError, cv2.error) as error:
        lacking = f"; {error} is missing" if isinstance(error, KeyError) else ""
        raise ValueError(
            f"{named}: expected a Kalibr camchain, DSEC's cam_to_cam.yaml, {other_kinds}{lacking}"
        ) from error
    except (yaml.YAMLError, ValueError, OSError) as error:
        raise ValueError(f"{named}: {' '.join(str(error).split())}") from error


def _load(path: Path) -> Any:
    with path.open("rb") as file:
        return yaml.safe_load(file)


def _numbers(values: Any) -> np.ndarray:
    """ROS wraps them in a mapping, and YAML leaves 1e-05 as text."""
    numbers = np.array(values["data"] if isinstance(values, dict) else values, float)
    if not np.isfinite(numbers).all():
        raise ValueError("some of its values are not numbers")
    return numbers


def _matrix(intrinsics: Sequence[float]) -> np.ndarray:
    fx, fy, cx, cy = _numbers(intrinsics)
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])


def _projection(camera: dict[str, Any]) -> np.ndarray:
    return _numbers(camera["projection_matrix"]).reshape(3, 4)


def _stated_view(camera: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    return _numbers(camera["rectification_matrix"]).reshape(3, 3), _projection(camera)[:, :3]


def _focal_baseline(left: dict[str, Any], right: dict[str, Any]) -> float:
    return _projection(left)[0, 3] - _projection(right)[0, 3]


def _from_camera_info(file: dict[str, Any]) -> Pinhole:
    matrix = _numbers(file["camera_matrix"]).reshape(3, 3)
    lens = file.get("distortion_model", "plumb_bob"), _numbers(file["distortion_coefficients"])
    return Pinhole(file["image_width"], file["image_height"], matrix, *lens, *_stated_view(file))


def _from_kalibr(camera: dict[str, Any]) -> Pinhole:
    """MVSEC adds ROS's two matrices, and its ground truth is in the view that they give."""
    if camera["camera_model"] != "pinhole":
        raise ValueError("only Kalibr's pinhole cameras are supported")
    matrix = _matrix(camera["intrinsics"])
    view = _stated_view(camera) if "projection_matrix" in camera else (np.eye(3), matrix)
    return _pinhole(camera, matrix, view)


def _pinhole(
    camera: dict[str, Any], matrix: np.ndarray, view: tuple[np.ndarray, np.ndarray]
) -> Pinhole:
    (width, height), model = camera["resolution"], camera["distortion_model"]
    if model == "none":
        return Pinhole(width, height, matrix, "radtan", np.zeros(4), *view)
    return Pinhole(width, height, matrix, model, _numbers(camera["distortion_coeffs"]), *view)


def _from_camchain(file: dict[str, Any]) -> Rig:
    sides = file["cam0"], file["cam1"]
    left, right = map(_from_kalibr, sides)
    if all("projection_matrix" in side for side in sides):
        return Rig(left, right, _focal_baseline(*sides))
    pose = _numbers(sides[1]["T_cn_cnm1"])
    # The lenses do not change the rotations, and the left camera's matrix suits both views.
    rotations = cv2.stereoRectify(
        left.matrix, np.zeros(4), right.matrix, np.zeros(4), (left.width, left.height),
        pose[:3, :3], pose[:3, 3:],
    )[:2]  # fmt: skip
    baseline = -(rotations[1] @ pose[:3, 3])
    if abs(baseline[1]) > abs(baseline[0]):
        raise ValueError("the cameras are above each other, not side by side")
    return Rig(
        replace(left, rotation=rotations[0], rectified=left.matrix),
        replace(right, rotation=rotations[1], rectified=left.matrix),
        left.matrix[0, 0] * baseline[0],
    )


@dataclass(frozen=True)
class Dsec:
    """cam_to_cam.yaml. From left to right: events 0, frames 1 and 2, events 3."""

    file: dict[str, Any]

    def camera(self, number: int) -> Pinhole:
        camera = self.file["intrinsics"][f"cam{number}"]
        return _pinhole(camera, _matrix(camera["camera_matrix"]), self._view(number))

    def rig(self) -> Rig:
        left = self.camera(0)
        return Rig(left, self.camera(3), left.rectified[0, 0] * self._position(3))

    def homography(self, events: int, frames: int) -> np.ndarray:
        """From a rectified event camera's pixel to a rectified frame camera's, for far points."""
        (turn, matrix), (frame_turn, frame_matrix) = self._view(events), self._view(frames)
        between = self._pose(frames)[:3, :3] @ self._pose(events)[:3, :3].T
        return frame_matrix @ frame_turn @ between @ turn.T @ np.linalg.inv(matrix)

    def offsets(self) -> tuple[float, float]:
        """Where the frame cameras stand, as shares of the event cameras' baseline."""
        return self._position(1) / self._position(3), self._position(2) / self._position(3)

    def _view(self, camera: int) -> tuple[np.ndarray, np.ndarray]:
        rectified = self.file["intrinsics"][f"camRect{camera}"]["camera_matrix"]
        return _numbers(self.file["extrinsics"][f"R_rect{camera}"]), _matrix(rectified)

    def _pose(self, camera: int) -> np.ndarray:
        """Takes points from camera 0 to this one."""
        if camera == 0:
            return np.eye(4)
        return _numbers(self.file["extrinsics"][f"T_{camera}{camera - 1}"]) @ self._pose(camera - 1)

    def _position(self, camera: int) -> float:
        return float(self._view(0)[0][0] @ np.linalg.inv(self._pose(camera))[:3, 3])
