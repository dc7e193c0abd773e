"""Events simulated from Middlebury's real pairs, for testing only."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from e2vid.events import Events
from e2vid.simulation.noise import NoiseSettings
from e2vid.simulation.photos import read_photo, resized
from e2vid.simulation.scenes import Layer, Motion, Scene
from e2vid.simulation.sensor import SensorSettings
from e2vid.stereo.data.samples import Sample, Source
from e2vid.stereo.data.simulated import simulate_events
from e2vid.stereo.inputs import WINDOW_US, Inputs, planes_of

DURATION_US = 600_000
THRESHOLDS = (0.2, 0.3)  # of the left and the right camera
_SPEED_PX_PER_US = 3 / WINDOW_US
_DIRECTION = (0.8, 0.6)
_SENSOR = SensorSettings(mismatch=(0.1, 0.1), refractory_us=(500, 500), log_eps=(0.02, 0.02))
_NOISE = NoiseSettings(rate_hz=(0.2, 0.2), hot_pixel_share=(1e-4, 1e-4))
_LAYOUTS = ("imL.png", "imR.png", "groundtruth.png"), ("view1.png", "view5.png", "disp1.png")
# Grey levels for a pixel of disparity, and the shrinking that brings it under 64.
_SCALES = {"tsukuba": (16, 1), "venus": (8, 1), "cones": (4, 1), "teddy": (4, 1)}
_HALF_SIZE_2005_2006 = 2, 2


@dataclass
class Pair:
    """Both views slide along one line and end where the photos were taken, so the truth holds."""

    folder: Path
    files: tuple[str, str, str]
    times_us = np.array([DURATION_US])

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def size(self) -> tuple[int, int]:
        return self.disparity.shape[::-1]

    def truth(self, t_us: int) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
        """The rows and columns at which the disparity is known, and those disparities."""
        return self.disparity.nonzero(), self.disparity[self.disparity > 0]

    @cached_property
    def images(self) -> list[np.ndarray]:
        photos = (read_photo(self.folder / name) for name in self.files[:2])
        return [resized(photo, 1 / self._scale[1]) / np.float32(255) for photo in photos]

    @cached_property
    def disparity(self) -> np.ndarray:
        levels, size = read_photo(self.folder / self.files[2]), self.images[0].shape[::-1]
        return cv2.resize(levels, size, interpolation=cv2.INTER_NEAREST_EXACT) / np.prod(
            self._scale
        )

    @cached_property
    def events(self) -> list[Events]:
        height, width = self.disparity.shape
        amplitudes = 1e4 * np.array([*_DIRECTION, 0, 0])[:, None]  # so wide a sine is a line
        centre = np.array([width / 2, height / 2, 0, 0])
        motion = Motion(centre, amplitudes, np.full((4, 1), 1e-4), np.zeros((4, 1)))
        rng, streams = np.random.default_rng(0), []
        for image, threshold in zip(self.images, THRESHOLDS, strict=True):
            scene = Scene(height, width, [Layer(image, None, motion)])
            sensor = replace(_SENSOR, threshold=(threshold, threshold))
            streams.append(
                simulate_events(rng, scene, _SPEED_PX_PER_US, DURATION_US, sensor, _NOISE)
            )
        return streams

    def sample(self, inputs: Inputs | None) -> Sample:
        height, width = self.disparity.shape
        seen = (
            [planes_of(e, DURATION_US, width, height, inputs) for e in self.events]
            if inputs
            else []
        )
        return Sample.of(seen, self.images, self.disparity)

    @property
    def _scale(self) -> tuple[int, int]:
        if self.files == _LAYOUTS[1]:
            return _HALF_SIZE_2005_2006
        if self.folder.name not in _SCALES:
            raise ValueError(
                f"{self.folder}: the disparity's scale is known for {', '.join(_SCALES)}"
            )
        return _SCALES[self.folder.name]


@dataclass
class Middlebury(Source):
    """Every pair under `folder`: of the second evaluation, or of 2005 and 2006 at half size."""

    folder: Path

    def pairs(self) -> list[Pair]:
        return [
            Pair(p.parent, files) for files in _LAYOUTS for p in sorted(self.folder.rglob(files[0]))
        ]

    def samples(self, part: str, inputs: Inputs | None) -> list[Sample]:
        if part == "train":
            raise ValueError("Middlebury's pairs are for testing")
        if not (pairs := self.pairs()):
            raise FileNotFoundError(f"{self.folder} holds no pairs (imL.png or view1.png)")
        return [pair.sample(inputs) for pair in pairs]
