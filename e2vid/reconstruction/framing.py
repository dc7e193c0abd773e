"""Which part of the sensor a picture shows, which way up and how large."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from e2vid.events import MAX_SENSOR_SIDE

FLIPS = {"horizontal": 1, "vertical": 0, "both": -1}
ROTATIONS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


class Framing:
    """Undistorts, crops, flips, rotates and scales, in that order. See `Video`."""

    def __init__(
        self,
        size: tuple[int, int],
        calibration: str | Path | None = None,
        camera: str | None = None,
        crop: Sequence[int] | None = None,
        flip: str | None = None,
        rotate: int = 0,
        scale: float = 1,
    ) -> None:
        sensor = "{}x{}".format(*size)
        self._lens = None
        if calibration is not None:
            from e2vid.recordings.calibration import read_camera

            self._lens = read_camera(Path(calibration).expanduser(), camera)
            if (self._lens.width, self._lens.height) != size:
                raise ValueError(
                    f"{calibration}: calibrates a {self._lens.width}x{self._lens.height} camera,"
                    f" not this {sensor} one"
                )
        x, y, width, height = (0, 0, *size) if crop is None else crop
        if not (0 <= x < x + width <= size[0] and 0 <= y < y + height <= size[1]):
            raise ValueError(f"a crop of {width}x{height} at {x},{y} is not on the {sensor} sensor")
        if flip is not None and flip not in FLIPS:
            raise ValueError(f"unknown flip {flip!r}; choose from {', '.join(FLIPS)}")
        if rotate and rotate not in ROTATIONS:
            raise ValueError(f"rotate by 90, 180 or 270 degrees, not {rotate}")
        if not (min(width, height) * scale > 0.5 and max(width, height) * scale <= MAX_SENSOR_SIDE):
            raise ValueError(
                f"the scale {scale} must leave each side 1 to {MAX_SENSOR_SIDE} pixels"
            )
        self._crop = np.s_[y : y + height, x : x + width]
        self._flip, self._rotate, self._scale = flip, rotate, scale
        sides = (height, width) if rotate % 180 else (width, height)
        self.width, self.height = (round(side * scale) for side in sides)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        if self._lens:
            image = self._lens.rectify_image(image)
        image = np.ascontiguousarray(image[self._crop])
        if self._flip:
            image = cv2.flip(image, FLIPS[self._flip])
        if self._rotate:
            image = cv2.rotate(image, ROTATIONS[self._rotate])
        if self._scale != 1:
            method = cv2.INTER_AREA if self._scale < 1 else cv2.INTER_CUBIC
            image = cv2.resize(image, (self.width, self.height), interpolation=method)
        return image
