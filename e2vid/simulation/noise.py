"""Events that no change in the scene caused: recorded from a real camera, or drawn at random."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

import numpy as np

from e2vid.events import Events
from e2vid.recordings import open_recording
from e2vid.simulation.sampling import Range, log_uniform, pick


@dataclass(frozen=True)
class NoiseSettings:
    """Which noise joins the simulated events.

    Attributes:
        recorded: "stretched" is the paper's Algorithm 1, which fits a whole recording into each
            sequence and so changes its rate. "true_rate" plays it at its own speed.
        synthetic_share: scenes that get synthetic noise, besides any recorded noise.
        rate_hz: synthetic events for each pixel and second.
        light_dependence: shot noise falls with this power of brightness. A DAVIS346 in a dim
            room has about 2.5. A draw below 0 makes it even.
        hot_pixel_share: pixels that fire at 5 to 500 Hz.
    """

    recorded: Literal["none", "stretched", "true_rate"] = "none"
    synthetic_share: float = 1.0
    rate_hz: Range = (0.02, 3.0)
    light_dependence: Range = (-0.5, 1.0)
    hot_pixel_share: Range = (0.0, 0.001)


class Noise(Protocol):
    rate_hz: float
    """Events for each pixel and second, or 0 if that depends on the sequence's length."""

    def during(self, start_us: int, end_us: int, frame: np.ndarray) -> Events:
        """Events with times in (start, end], in any order, while the sensor sees `frame`."""


class SyntheticNoise:
    """Shot noise that grows in the dark, ON leak events that grow with light, and hot pixels."""

    def __init__(
        self, rng: np.random.Generator, settings: NoiseSettings, height: int, width: int
    ) -> None:
        self._rng, self._width = rng, width
        self.rate_hz = log_uniform(rng, settings.rate_hz)
        pixels = height * width
        self._unevenness = np.exp(rng.uniform(0, 1) * rng.standard_normal(pixels, np.float32))
        self._leak_share = rng.random() ** 2
        self._light_dependence = max(0.0, rng.uniform(*settings.light_dependence))
        self._on_share = rng.uniform(0.35, 0.65)
        hot_count = rng.binomial(pixels, log_uniform(rng, settings.hot_pixel_share))
        self._hot = rng.integers(pixels, size=hot_count)
        self._hot_rates_hz = 5 * 100 ** rng.random(hot_count)
        self._hot_on_shares = rng.uniform(-0.5, 2, hot_count).clip(0, 1)

    def during(self, start_us: int, end_us: int, frame: np.ndarray) -> Events:
        rng, seconds = self._rng, (end_us - start_us) / 1e6
        light, power = frame.reshape(-1) + np.float32(0.05), np.float32(self._light_dependence)
        expected = self.rate_hz * seconds * frame.size
        shot = self._scattered(self._unevenness / light**power, expected * (1 - self._leak_share))
        leak = self._scattered(
            self._unevenness * light ** min(power, 1), expected * self._leak_share
        )
        hot_counts = rng.poisson(self._hot_rates_hz * seconds)
        pixels = np.concatenate([shot, leak, self._hot.repeat(hot_counts)])
        steady_shares = np.repeat([self._on_share, 1], [len(shot), len(leak)])
        on_shares = np.concatenate([steady_shares, self._hot_on_shares.repeat(hot_counts)])
        y, x = np.divmod(pixels, self._width)
        t = rng.integers(start_us, end_us, len(pixels)) + 1
        on = rng.random(len(pixels)) < on_shares
        return Events(x.astype(np.uint16), y.astype(np.uint16), t, on.view(np.uint8))

    def _scattered(self, weights: np.ndarray, expected: float) -> np.ndarray:
        bounds = weights.cumsum(dtype=np.float64)
        draws = np.sort(self._rng.uniform(0, bounds[-1], self._rng.poisson(expected)))
        return bounds.searchsorted(draws)


class NoiseClip:
    """A recording of a covered or still camera, sorted by row so that crops are quick to take."""

    def __init__(self, path: Path) -> None:
        recording = open_recording(path)
        events = recording.read()
        if len(events) < 2 or events.t[0] == events.t[-1]:
            raise ValueError(f"{path}: too few events to serve as noise")
        self.height, self.width = recording.height, recording.width
        self.duration_us = int(events.t[-1] - events.t[0]) + 1
        self.rate_hz = len(events) / (self.height * self.width * self.duration_us / 1e6)
        from_zero = Events(events.x, events.y, events.t - events.t[0], events.p)
        self._events = from_zero[np.argsort(events.y, kind="stable")]

    def crop(self, rng: np.random.Generator, height: int, width: int) -> Events:
        """A random, randomly flipped part with times from 0. A smaller sensor is tiled."""
        tiles = []
        for y0 in range(0, height, self.height):
            for x0 in range(0, width, self.width):
                tile = self._tile(rng, min(self.height, height - y0), min(self.width, width - x0))
                tiles.append(Events(tile.x + x0, tile.y + y0, tile.t, tile.p))
        return Events.concatenate(tiles)

    def _tile(self, rng: np.random.Generator, height: int, width: int) -> Events:
        top, left = rng.integers([self.height - height + 1, self.width - width + 1]).tolist()
        start, stop = self._events.y.searchsorted(np.array([top, top + height], np.uint16))
        rows = self._events[start:stop]
        tile = rows[np.flatnonzero((rows.x >= left) & (rows.x < left + width))]
        x = tile.x - left if rng.random() < 0.5 else left + width - 1 - tile.x
        y = tile.y - top if rng.random() < 0.5 else top + height - 1 - tile.y
        return Events(x, y, tile.t, tile.p)


class StretchedNoise:
    """Algorithm 1 of the paper: the whole recording, its times scaled to span the sequence."""

    rate_hz = 0.0

    def __init__(self, rng: np.random.Generator, clip: NoiseClip) -> None:
        self._rng, self._clip = rng, clip

    def during(self, start_us: int, end_us: int, frame: np.ndarray) -> Events:
        crop = self._clip.crop(self._rng, *frame.shape)
        t = start_us + 1 + (crop.t / self._clip.duration_us * (end_us - start_us)).astype(np.int64)
        return Events(crop.x, crop.y, t, crop.p)


class LoopedNoise:
    """One crop of the recording, played round and round at its own speed."""

    def __init__(self, rng: np.random.Generator, clip: NoiseClip, height: int, width: int) -> None:
        self.rate_hz, self._period_us = clip.rate_hz, clip.duration_us
        self._crop = clip.crop(rng, height, width).sorted_by_time()
        self._phase_us = int(rng.integers(clip.duration_us))

    def during(self, start_us: int, end_us: int, frame: np.ndarray) -> Events:
        crop, laps = self._crop, []
        first_origin = start_us - (start_us + self._phase_us) % self._period_us
        for origin in range(first_origin, end_us + 1, self._period_us):
            lap = crop[crop.count_until(start_us - origin) : crop.count_until(end_us - origin)]
            laps.append(Events(lap.x, lap.y, lap.t + origin, lap.p))
        return Events.concatenate(laps)


def random_noises(
    rng: np.random.Generator,
    settings: NoiseSettings,
    clips: Sequence[NoiseClip],
    height: int,
    width: int,
) -> list[Noise]:
    noises: list[Noise] = []
    if rng.random() < settings.synthetic_share:
        noises.append(SyntheticNoise(rng, settings, height, width))
    if settings.recorded != "none":
        clip = pick(rng, clips)
        stretched = settings.recorded == "stretched"
        noises.append(
            StretchedNoise(rng, clip) if stretched else LoopedNoise(rng, clip, height, width)
        )
    return noises


def with_noise(
    events: Events, noises: Sequence[Noise], start_us: int, end_us: int, frame: np.ndarray
) -> Events:
    """`events`, which lie in (start, end], joined by the noise of that time."""
    if not noises:
        return events
    added = [noise.during(start_us, end_us, frame) for noise in noises]
    return Events.concatenate([events, *added]).sorted_by_time()
