"""A simulated event camera before a moving scene. Everything that simulates a scene uses it."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from e2vid.events import Events
from e2vid.simulation.lights import FLICKER_FRAME_US, Light
from e2vid.simulation.noise import NoiseClip, NoiseSettings, random_noises, with_noise
from e2vid.simulation.scenes import Scene
from e2vid.simulation.sensor import Sensor, SensorSettings

TRAVEL_PER_FRAME_PX = 0.6  # ESIM's straight line between frames holds below about a pixel


class Sample(NamedTuple):
    """T windows of events, and the true picture at the end of each."""

    windows: list[Events]
    frames: np.ndarray  # (T, H, W) float32 in [0, 1]


class Camera:
    """`speed` is the scene's travel in a second, and `travel` where it stands at time 0."""

    def __init__(
        self,
        rng: np.random.Generator,
        scene: Scene,
        speed: float,
        sensor: SensorSettings,
        noise: NoiseSettings,
        noise_clips: Sequence[NoiseClip] = (),
        travel: float = 0.0,
    ) -> None:
        self.scene, self.speed, self.t_us, self.travel = scene, speed, 0, travel
        self.light = Light()
        self._sensor = Sensor(rng, sensor, scene.render(np.array([travel]))[0])
        self._noises = random_noises(rng, noise, noise_clips, scene.height, scene.width)

    def record(self, duration_us: int, moving: bool = True) -> tuple[Events, np.ndarray]:
        """One more window, and the true picture at its end."""
        (events,), (frame,) = self.simulate(np.array([duration_us]), np.array([moving]))
        return events, frame

    def simulate(self, durations_us: np.ndarray, moving: np.ndarray) -> Sample:
        """Go on for windows of these whole durations, during each of which it moves or not."""
        distances = durations_us * moving * (self.speed / 1e6)
        frame_counts = np.ceil(distances / TRAVEL_PER_FRAME_PX).clip(1).astype(int)
        if self.light.flicker:
            frame_counts = np.maximum(frame_counts, durations_us // FLICKER_FRAME_US)
        last_frames = frame_counts.cumsum() - 1
        ends_us = self.t_us + durations_us.cumsum()
        times_us = self.t_us + (durations_us / frame_counts).repeat(frame_counts).cumsum()
        times_us[last_frames] = ends_us
        travel = self.travel + (distances / frame_counts).repeat(frame_counts).cumsum()

        frames = self.scene.render(travel)
        events = self._sensor.watch(self.light.on(frames, times_us), times_us)
        seen = frames[len(frames) // 2]
        events = with_noise(events, self._noises, self.t_us, int(ends_us[-1]), seen)
        self.t_us, self.travel = int(ends_us[-1]), float(travel[-1])
        cuts = [0, *events.t.searchsorted(ends_us[:-1], side="right"), len(events)]
        return Sample([events[start:stop] for start, stop in pairwise(cuts)], frames[last_frames])
