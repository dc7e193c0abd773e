"""A take: one scene, watched by one noisy sensor for as long as anyone asks."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from e2vid.events import Events, check_sensor_size
from e2vid.simulation.chance import Range, log_uniform
from e2vid.simulation.lights import FLICKER_FRAME_US, Light, LightSettings
from e2vid.simulation.noise import NoiseClip, NoiseSettings, random_noises, with_noise
from e2vid.simulation.photos import Album
from e2vid.simulation.scenes import SceneSettings, random_scene
from e2vid.simulation.sensor import Sensor, SensorSettings

TRAVEL_PER_FRAME_PX = 0.6  # ESIM's straight line between frames holds below about a pixel
MAX_WINDOW_US = 500_000
FLICKER_WINDOW_US = (8_000, 25_000)  # flicker fills windows as fast as their rule allows


@dataclass(frozen=True)
class TakeSettings:
    """Ranges that each take is drawn from.

    Attributes:
        speed: typical motion, in pixels a second.
        head_start_px: motion before the take starts, since most recordings start in mid-motion.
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


class Footage(NamedTuple):
    """T windows of events, and the true picture at the end of each."""

    windows: list[Events]
    frames: np.ndarray  # (T, H, W) float32 in [0, 1]


class Take:
    def __init__(
        self,
        rng: np.random.Generator,
        album: Album,
        settings: TakeSettings,
        noise_clips: Sequence[NoiseClip] = (),
    ) -> None:
        check_sensor_size(settings.width, settings.height)
        self._rng, self._settings = rng, settings
        size = settings.height, settings.width
        photos = album.choose(rng, settings.scene.night_share)
        self.scene = random_scene(rng, photos, *size, settings.scene)
        self.speed = log_uniform(rng, settings.speed)
        self.t_us, self.travel = 0, 0.0
        self._sensor = Sensor(rng, settings.sensor, self.scene.render(np.zeros(1))[0])
        self._noises = random_noises(rng, settings.noise, noise_clips, *size)

        noise_hz = sum(noise.rate_hz for noise in self._noises)
        noisy_us = 1e6 * log_uniform(rng, settings.window_noise) / noise_hz if noise_hz else np.inf
        travel_us = 1e6 * log_uniform(rng, settings.window_travel_px) / self.speed
        self._still_window_us = min(noisy_us, MAX_WINDOW_US)
        self._moving_window_us = min(travel_us, 2 * noisy_us, MAX_WINDOW_US)
        self._light = Light.random(rng, settings.light, self.speed)
        if self._light.flicker:
            self._still_window_us = self._moving_window_us = log_uniform(rng, FLICKER_WINDOW_US)
        self._stop_windows_left = 0
        if settings.head_start_px:
            head_start_us = np.ceil([1e6 * settings.head_start_px / self.speed]).astype(np.int64)
            self.film(head_start_us, np.array([True]))
        self._start_us = self.t_us

    def film(self, durations_us: np.ndarray, moving: np.ndarray) -> Footage:
        """Go on for windows of these whole durations, during each of which it moves or not."""
        distances = durations_us * moving * (self.speed / 1e6)
        frame_counts = np.ceil(distances / TRAVEL_PER_FRAME_PX).clip(1).astype(int)
        if self._light.flicker:
            frame_counts = np.maximum(frame_counts, durations_us // FLICKER_FRAME_US)
        last_frames = frame_counts.cumsum() - 1
        ends_us = self.t_us + durations_us.cumsum()
        times_us = self.t_us + (durations_us / frame_counts).repeat(frame_counts).cumsum()
        times_us[last_frames] = ends_us
        travel = self.travel + (distances / frame_counts).repeat(frame_counts).cumsum()

        frames = self.scene.render(travel)
        events = self._sensor.watch(self._light.on(frames, times_us), times_us)
        seen = frames[len(frames) // 2]
        events = with_noise(events, self._noises, self.t_us, int(ends_us[-1]), seen)
        self.t_us, self.travel = int(ends_us[-1]), float(travel[-1])
        cuts = [0, *events.t.searchsorted(ends_us[:-1], side="right"), len(events)]
        return Footage([events[start:stop] for start, stop in pairwise(cuts)], frames[last_frames])

    def sequence(self, windows: int) -> Footage:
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
        return self.film(np.ceil(durations).astype(np.int64), moving)
