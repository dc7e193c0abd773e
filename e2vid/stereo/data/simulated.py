"""Layers of photos at different depths, seen by two unlike event cameras."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from e2vid.events import Events
from e2vid.simulation.camera import Camera
from e2vid.simulation.noise import NoiseSettings
from e2vid.simulation.photos import photo_split
from e2vid.simulation.sampling import Range, log_uniform
from e2vid.simulation.scenes import Layer, Scene, SceneSettings, random_scene
from e2vid.simulation.sensor import SensorSettings
from e2vid.stereo.data.samples import Sample, Source
from e2vid.stereo.inputs import WINDOW_US, Inputs, planes_of

PARTS = ("train", "validate", "test")
# Real rigs often stand still, so that only a few edges make events, and their cameras differ.
_SCENE = SceneSettings(
    night_share=0,
    drawn_share=0.1,
    still_camera_share=0.2,
    objects=(2, 6),
    zoom=(0.4, 1.3),
    gamma=(0.7, 1.5),
)
_SENSOR = SensorSettings(
    threshold=(0.15, 0.5),
    imbalance=0.3,
    mismatch=(0.03, 0.25),
    log_eps=(0.01, 0.08),
    missed=(-0.9, 0.9),
)


@dataclass(frozen=True)
class _SeenFromTheRight(Layer):
    plane: np.ndarray  # the disparity at left pixel (x, y) is plane @ (x, y, 1)
    rows_off: np.ndarray  # likewise, how far the rectification is off

    def maps(self, travel: np.ndarray, height: int, width: int) -> np.ndarray:
        left_to_right = np.eye(3) - np.stack([self.plane, self.rows_off, np.zeros(3)])
        return super().maps(travel, height, width) @ np.linalg.inv(left_to_right)


@dataclass
class Layered(Source):
    """Needs no download.

    Attributes:
        photos: a folder of them. Null for a few built-in ones.
        scenes: how many there are for training, validation and testing.
        disparity: the least and the greatest, in pixels.
        window_travel_px: typical motion in the 50 ms of a window.
        misalignment_px: deviation of the rows' offset between the cameras, at either side.
        scene, sensor, noise: as for reconstruction. Each camera has its own draw of the last two.
    """

    photos: Path | None = None
    scenes: tuple[int, int, int] = (100_000, 48, 200)
    height: int = 64
    width: int = 256
    disparity: Range = (1.0, 62.0)
    window_travel_px: Range = (0.3, 6.0)
    misalignment_px: float = 0.5
    scene: SceneSettings = _SCENE
    sensor: SensorSettings = _SENSOR
    noise: NoiseSettings = field(default_factory=lambda: NoiseSettings(rate_hz=(0.02, 2.0)))

    def samples(self, part: str, inputs: Inputs | None) -> _Scenes:
        training, held_out = photo_split(self.photos, None, "data.source.photos")
        return _Scenes(
            self, (training if part == "train" else held_out).day, PARTS.index(part), inputs
        )


@dataclass
class _Scenes:
    settings: Layered
    photos: Sequence[Path]
    part: int
    inputs: Inputs | None

    def __len__(self) -> int:
        return self.settings.scenes[self.part]

    def __getitem__(self, index: int) -> Sample:
        rng, settings = np.random.default_rng([self.part, index]), self.settings
        left = random_scene(rng, self.photos, settings.height, settings.width, settings.scene)
        planes = _planes(rng, len(left.layers), settings)
        first, last = rng.normal(0, settings.misalignment_px, 2)
        rows_off = np.array([(last - first) / settings.width, 0, first])
        pairs = zip(left.layers, planes, strict=True)
        shifted = [_SeenFromTheRight(a.texture, a.opacity, a.motion, b, rows_off) for a, b in pairs]
        views, now = (left, replace(left, layers=shifted)), np.zeros(1)
        speed = log_uniform(rng, settings.window_travel_px) / WINDOW_US
        images = [view.render(now)[0] * rng.uniform(0.85, 1) for view in views]
        seen = []
        if self.inputs:
            history_us = self.inputs.history_us + WINDOW_US  # a new sensor is slow to start
            for view in views:
                events = simulate_events(
                    rng, view, speed, history_us, settings.sensor, settings.noise
                )
                seen.append(planes_of(events, history_us, view.width, view.height, self.inputs))
        return Sample.of(seen, images, _disparity(left, planes))


def simulate_events(
    rng: np.random.Generator,
    scene: Scene,
    speed_px_per_us: float,
    duration_us: int,
    sensor: SensorSettings,
    noise: NoiseSettings,
) -> Events:
    """Events from time 0 to `duration_us`, when the scene reaches travel 0."""
    speed, travel = 1e6 * speed_px_per_us, -speed_px_per_us * duration_us
    return Camera(rng, scene, speed, sensor, noise, travel=travel).record(duration_us)[0]


def _planes(rng: np.random.Generator, layers: int, settings: Layered) -> np.ndarray:
    """(layers, 3), from far to near, each within the range over the whole sensor."""
    low, high = settings.disparity
    # The background fills most pixels. Were it always far, every doubt would be settled as far.
    farthest = low + 0.85 * (high - low) * rng.random() ** 1.3
    nearest = rng.uniform(farthest + 0.1 * (high - low), high)
    centres = np.sort([farthest, *rng.uniform(farthest, nearest, layers - 1)])
    half_sides = np.array([settings.width, settings.height]) / 2
    slopes = rng.normal(0, (0.02, 0.06), (layers, 2))
    room = np.minimum(centres - low, high - centres)
    slopes *= np.minimum(1, room / (abs(slopes) @ half_sides))[:, None]
    return np.column_stack([slopes, centres - slopes @ half_sides])


def _disparity(scene: Scene, planes: np.ndarray) -> np.ndarray:
    y, x = np.mgrid[: scene.height, : scene.width]
    disparity = np.zeros(x.shape)
    for layer, (across, down, origin) in zip(scene.layers, planes, strict=True):
        shown = layer.coverage(0.0, scene.height, scene.width) > 0.5
        disparity = np.where(shown, across * x + down * y + origin, disparity)
    return disparity
