"""The built-in test set: simulated clips that are fixed by seed and need no download.

Its sensors are set like real cameras, apart from any training config, and its photos are
scikit-image's, but none that training uses by default or that a shipped model has seen.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from e2vid.events import Events
from e2vid.recordings import Frame, Recording
from e2vid.simulation.noise import NoiseSettings
from e2vid.simulation.photos import Photos, sample_photo
from e2vid.simulation.scenes import Scene, SceneSettings, in_bytes
from e2vid.simulation.sensor import SensorSettings
from e2vid.simulation.simulator import Simulator, SimulatorSettings

_SCENE = SceneSettings(
    night_share=0,
    drawn_share=0,
    still_camera_share=0,
    objects=(0, 0),
    zoom=(0.6, 0.6),
    gamma=(1, 1),
    gain=(1, 1),
    blur_px=(0.6, 0.6),
)
_SENSOR = SensorSettings(
    threshold=(0.25, 0.25),
    imbalance=0.1,
    mismatch=(0.1, 0.1),
    refractory_us=(500, 500),
    log_eps=(0.02, 0.02),
    bandwidth_hz=(3000, 3000),
    burst_share=0,
)
_NOISE = NoiseSettings(synthetic_share=1, rate_hz=(0.2, 0.2), hot_pixel_share=(1e-4, 1e-4))
STILL_FRAME_US = 500_000


@dataclass(frozen=True)
class Clip:
    """`speed` is in pixels a second. The first `warm_up` frames are not scored."""

    seed: int
    photos: tuple[str, ...]
    speed: float
    frame_us: int = 40_000
    moving_frames: int = 40
    still_frames: int = 0
    warm_up: int = 10
    size: tuple[int, int] = (240, 180)
    scene: SceneSettings = _SCENE
    sensor: SensorSettings = _SENSOR
    noise: NoiseSettings = _NOISE


CLIPS = {
    "day": Clip(1, ("motorcycle_left.png",), speed=60),
    "night": Clip(
        2,
        ("coffee.png",),
        speed=60,
        scene=replace(_SCENE, gamma=(1.6, 1.6), gain=(0.5, 0.5)),
        sensor=replace(_SENSOR, mismatch=(0.2, 0.2), bandwidth_hz=(300, 300)),
        noise=replace(_NOISE, rate_hz=(5, 5), hot_pixel_share=(1e-3, 1e-3)),
    ),
    "slow": Clip(19, ("camera.png",), speed=8, moving_frames=80, warm_up=40),
    "fast": Clip(4, ("astronaut.png",), speed=800, frame_us=10_000),
    "occlusion": Clip(
        8,
        ("chelsea.png", "coins.png", "brick.png", "rocket.jpg"),
        speed=80,
        scene=replace(_SCENE, objects=(5, 5)),
    ),
    "stop": Clip(6, ("astronaut.png",), speed=60, moving_frames=25, still_frames=40, warm_up=26),
    "hd": Clip(
        7,
        ("motorcycle_left.png", "coffee.png"),
        speed=150,
        moving_frames=10,
        warm_up=5,
        size=(1280, 720),
        scene=replace(_SCENE, zoom=(1.5, 1.5), objects=(1, 1)),
        sensor=replace(_SENSOR, refractory_us=(100, 100)),
        noise=replace(_NOISE, rate_hz=(0.1, 0.1), hot_pixel_share=(1e-5, 1e-5)),
    ),
}


class _Simulated(NamedTuple):
    scene: Scene
    windows: list[Events]
    pictures: list[np.ndarray]
    travels: list[float]


class SuiteClip(Recording):
    """One of `CLIPS`, or another `clip`, simulated when it is first read."""

    def __init__(self, name: str, clip: Clip | None = None) -> None:
        if not clip and name not in CLIPS:
            raise ValueError(f"the suite has no clip {name!r}; choose from {', '.join(CLIPS)}")
        self.path, self._clip = Path(f"suite:{name}"), clip or CLIPS[name]
        self.width, self.height = self._clip.size
        moving = [self._clip.frame_us] * self._clip.moving_frames
        self._times_us = np.cumsum([0, *moving, *[STILL_FRAME_US] * self._clip.still_frames])
        self.cut_s = int(self._times_us[self._clip.warm_up]) / 1e6, int(self._times_us[-1]) / 1e6

    def chunks(self) -> Iterator[Events]:
        return filter(len, self._simulated.windows)

    def frames(self) -> Iterator[Frame]:
        return map(Frame, self._times_us.tolist(), self._simulated.pictures, strict=True)

    def flow(self, number: int) -> np.ndarray:
        """(2, H, W): the exact motion in x and y from this frame to the next."""
        scene, _, _, travels = self._simulated
        return scene.flow(*travels[number : number + 2]).transpose(2, 0, 1)

    @cached_property
    def _simulated(self) -> _Simulated:
        clip = self._clip
        settings = SimulatorSettings(
            height=self.height,
            width=self.width,
            speed=(clip.speed, clip.speed),
            scene=clip.scene,
            sensor=clip.sensor,
            noise=clip.noise,
        )
        photos = Photos([sample_photo(name) for name in clip.photos])
        camera = Simulator(np.random.default_rng(clip.seed), photos, settings)
        simulated = _Simulated(
            camera.scene, [], [in_bytes(camera.scene.render(np.zeros(1))[0])], [0.0]
        )
        for number, duration_us in enumerate(np.diff(self._times_us).tolist()):
            events, frame = camera.record(duration_us, moving=number < clip.moving_frames)
            simulated.windows.append(events)
            simulated.pictures.append(in_bytes(frame))
            simulated.travels.append(camera.travel)
        return simulated
