"""A stereo rig's geometry, from the files of ROS, Kalibr and DSEC."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import yaml
from scipy import sparse

from e2vid.events import check_sensor_size

_FISHEYE = {"equidistant": True, "radtan": False, "plumb_bob": False, "rational_polynomial": False}


@dataclass(frozen=True)
class Camera:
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

    @cached_property
    def forward_map(self) -> np.ndarray:
        """(H, W, 2): the rectified x and y of each sensor pixel."""
        pixels = np.stack(np.meshgrid(np.arange(self.width), np.arange(self.height)), -1)
        lens: Any = cv2.fisheye if _FISHEYE[self.model] else cv2
        points = pixels.reshape(-1, 1, 2).astype(float)
        moved = lens.undistortPoints(
            points, self.matrix, self.distortion, R=self.rotation, P=self.rectified
        )
        return moved.reshape(pixels.shape)

    def rectify_image(self, image: np.ndarray) -> np.ndarray:
        return cv2.remap(image, *self._sources, cv2.INTER_LINEAR)

    @cached_property
    def _sources(self) -> tuple[np.ndarray, np.ndarray]:
        lens: Any = cv2.fisheye if _FISHEYE[self.model] else cv2
        geometry = self.matrix, self.distortion, self.rotation, self.rectified
        return lens.initUndistortRectifyMap(*geometry, (self.width, self.height), cv2.CV_32FC1)


def spreading(forward_map: np.ndarray) -> sparse.csr_array:
    """Shares each sensor pixel among the four rectified pixels around where it lands."""
    height, width, _ = forward_map.shape
    places = np.nan_to_num(forward_map.reshape(-1, 1, 2), nan=-2).clip(-2, max(height, width))
    corners = np.floor(places) + np.array([(0, 0), (1, 0), (0, 1), (1, 1)])
    shares = (1 - abs(corners - places)).prod(2).astype(np.float32)
    x, y = corners.astype(int).transpose(2, 0, 1)
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    entries = shares[inside], ((y * width + x)[inside], inside.nonzero()[0])
    return sparse.csr_array(entries, shape=(height * width,) * 2)


@dataclass(frozen=True)
class Rig:
    left: Camera
    right: Camera
    focal_baseline: float  # depth in metres is this over the disparity

    @classmethod
    def read(cls, paths: Sequence[Path]) -> "Rig":
        """From a Kalibr camchain, DSEC's cam_to_cam.yaml, or ROS's left and right camera_info."""
        named = " and ".join(map(str, paths))
        try:
            files = [yaml.safe_load(path.read_bytes()) for path in paths]
            if len(files) == 2:
                rig = _from_camera_info(*files)
            else:
                rig = Dsec(*files).rig() if "extrinsics" in files[0] else _from_camchain(*files)
        except yaml.YAMLError as error:
            raise ValueError(f"{named}: {' '.join(str(error).split())}") from error
        except (LookupError, TypeError, cv2.error) as error:
            lacking = f"; {error} is missing" if isinstance(error, KeyError) else ""
            raise ValueError(
                f"{named}: expected a Kalibr camchain, DSEC's cam_to_cam.yaml, or the left and"
                f" the right camera_info of ROS{lacking}"
            ) from error
        except ValueError as error:
            raise ValueError(f"{named}: {error}") from error
        if not rig.focal_baseline > 0:
            raise ValueError(f"{named}: the second camera is not to the right of the first")
        return rig


def _numbers(values: Any) -> np.ndarray:
    return np.array(values, float)  # YAML leaves 1e-05 as text


def _matrix(intrinsics: Sequence[float]) -> np.ndarray:
    fx, fy, cx, cy = _numbers(intrinsics)
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])


def _from_camera_info(*files: dict[str, Any]) -> Rig:
    cameras, shifts = [], []
    for file in files:
        matrix, rotation, projection = (
            _numbers(file[f"{name}_matrix"]["data"]).reshape(3, -1)
            for name in ("camera", "rectification", "projection")
        )
        size = file["image_width"], file["image_height"]
        lens = file["distortion_model"], _numbers(file["distortion_coefficients"]["data"])
        cameras.append(Camera(*size, matrix, *lens, rotation, projection[:, :3]))
        shifts.append(projection[0, 3])
    return Rig(cameras[0], cameras[1], shifts[0] - shifts[1])


def _from_camchain(file: dict[str, Any]) -> Rig:
    sides = file["cam0"], file["cam1"]
    if any(side["camera_model"] != "pinhole" for side in sides):
        raise ValueError("only Kalibr's pinhole cameras are supported")
    pose, matrices = _numbers(sides[1]["T_cn_cnm1"]), [_matrix(s["intrinsics"]) for s in sides]
    # The lenses do not change the rotations, and the left camera's matrix suits both views.
    rotations = cv2.stereoRectify(
        matrices[0], np.zeros(4), matrices[1], np.zeros(4), sides[0]["resolution"],
        pose[:3, :3], pose[:3, 3:],
    )[:2]  # fmt: skip
    baseline = -(rotations[1] @ pose[:3, 3])
    if abs(baseline[1]) > abs(baseline[0]):
        raise ValueError("the cameras are above each other, not side by side")
    left, right = (
        Camera(*_size(side), matrix, *_lens(side), rotation, matrices[0])
        for side, matrix, rotation in zip(sides, matrices, rotations, strict=True)
    )
    return Rig(left, right, matrices[0][0, 0] * baseline[0])


def _size(camera: dict[str, Any]) -> tuple[int, int]:
    width, height = camera["resolution"]
    return width, height


def _lens(camera: dict[str, Any]) -> tuple[str, np.ndarray]:
    return camera["distortion_model"], _numbers(camera["distortion_coeffs"])


@dataclass(frozen=True)
class Dsec:
    """cam_to_cam.yaml. From left to right: events 0, frames 1 and 2, events 3."""

    file: dict[str, Any]

    def rig(self) -> Rig:
        left, right = (
            Camera(*_size(camera), _matrix(camera["camera_matrix"]), *_lens(camera), *self._view(n))
            for n, camera in ((n, self.file["intrinsics"][f"cam{n}"]) for n in (0, 3))
        )
        return Rig(left, right, left.rectified[0, 0] * self._position(3))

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
