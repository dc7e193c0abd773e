"""Random scenes and cameras, and the sequences that training draws from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from e2vid.events import check_sensor_size
from e2vid.simulation.camera import Camera, Sample
from e2vid.simulation.lights import Light, LightSettings
from e2vid.simulation.noise import NoiseClip, NoiseSettings
from e2vid.simulation.photos import Photos
from e2vid.simulation.sampling import Range, log_uniform
from e2vid.simulation.scenes import SceneSettings, random_scene
from e2vid.simulation.sensor import SensorSettings

MAX_WINDOW_US = 500_000
FLICKER_WINDOW_US = (10_000, 35_000)  # flicker fills windows as fast as their rule allows


@dataclass(frozen=True)
class SimulatorSettings:
    """Ranges that each scene and its camera are drawn from.

    Attributes:
        speed: typical motion, in pixels a second.
        head_start_px: motion before the first window, since most recordings start in mid-motion.
        window_travel_px: typical motion in a window. It sets how many events windows hold.
        window_noise: noise events for each pixel after which a window ends regardless.
        short_window_share: windows cut short at random, as a frame between windows cuts them.
        stop_probability: that a sequence has a stop, during which only noise arrives.
        stop_windows: how long a stop lasts. It may run on into later sequences.
    """

    height: int = 128
    width: int = 128
    speed: Range = (15.0, 800.0)
    head_start_px: float = 0.0
    window_travel_px: Range = (0.2, 2.5)
    window_noise: Range = (0.02, 0.12)
    short_window_share: float = 0.08
    stop_probability: float = 0.8
    stop_windows: Range = (2.0, 10.0)
    scene: SceneSettings = field(default_factory=SceneSettings)
    light: LightSettings = field(default_factory=LightSettings)
    sensor: SensorSettings = field(default_factory=SensorSettings)
    noise: NoiseSettings = field(default_factory=NoiseSettings)

    def scaled(self, scale: float) -> Self:
        """For a sensor so many times as wide and as high, on which a window holds more motion."""
        low, high = (scale**0.5 * travel for travel in self.window_travel_px)
        height, width = round(scale * self.height), round(scale * self.width)
        return replace(self, height=height, width=width, window_travel_px=(low, high))


class Simulator(Camera):
    """A camera whose scene, light, sensor and noise are drawn at random."""

    def __init__(
        self,
        rng: np.random.Generator,
        photos: Photos,
        settings: SimulatorSettings,
        noise_clips: Sequence[NoiseClip] = (),
    ) -> None:
        check_sensor_size(settings.width, settings.height)
        self._rng, self._settings = rng, settings
        chosen = photos.choose(rng, settings.scene.night_share)
        scene = random_scene(rng, chosen, settings.height, settings.width, settings.scene)
        speed = log_uniform(rng, settings.speed)
        super().__init__(rng, scene, speed, settings.sensor, settings.noise, noise_clips)

        noise_hz = sum(noise.rate_hz for noise in self._noises)
        noisy_us = 1e6 * log_uniform(rng, settings.window_noise) / noise_hz if noise_hz else np.inf
        travel_us = 1e6 * log_uniform(rng, settings.window_travel_px) / self.speed
        self._still_window_us = min(noisy_us, MAX_WINDOW_US)
        self._moving_window_us = min(travel_us, 2 * noisy_us, MAX_WINDOW_US)
        self.light = Light.random(rng, settings.light, self.speed)
        if self.light.flicker:
            self._still_window_us = self._moving_window_us = log_uniform(rng, FLICKER_WINDOW_US)
        self._stop_windows_left = 0
        if settings.head_start_px:
            self.record(math.ceil(1e6 * settings.head_start_px / speed))
        self._start_us = self.t_us

    def sequence(self, windows: int) -> Sample:
        """Go on for windows of random lengths, perhaps with a stop."""
        rng, settings = self._rng, self._settings
        stop_start = 0
        if not self._stop_windows_left and rng.random() < settings.stop_probability:
            # Something has to be seen before it can be held.
            earliest = 0 if self.t_us > self._start_us else windows // 3
            stop_start = int(rng.integers(earliest, windows))
            self._stop_windows_left = round(log_uniform(rng, settings.stop_windows))
        moving = np.ones(windows, bool)
        moving[stop_start : stop_start + self._stop_windows_left] = False
        self._stop_windows_left -= int((~moving).sum())

        durations = np.where(moving, self._moving_window_us, self._still_window_us)
        durations = durations * np.exp(rng.uniform(-0.5, 0.5, windows))
        short = rng.random(windows) < settings.short_window_share
        durations = np.where(short, durations * rng.random(windows) ** 2, durations)
        return self.simulate(np.ceil(durations).astype(np.int64), moving)
