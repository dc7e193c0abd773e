"""A sensor that watches frames: ESIM, with the ways in which real pixels fall short of it."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import cv2
import numpy as np

from e2vid.compiled import kernel
from e2vid.events import Events
from e2vid.simulation.esim import MIN_THRESHOLD, Esim
from e2vid.simulation.sampling import Range, log_uniform
from e2vid.simulation.scenes import in_bytes


@dataclass(frozen=True)
class SensorSettings:
    """Ranges that each sensor is drawn from.

    Attributes:
        simulator: esim_py, if installed, takes only the thresholds, refractory time and eps.
        threshold: the step in log brightness for one event.
        imbalance: deviation of the log ratio between the ON and OFF thresholds.
        mismatch: deviation of the log threshold between pixels.
        refractory_us: how long a pixel is blind after an event.
        log_eps: added to brightness in [0, 1] before its log, as a dark current is.
        highlights: log brightness added at white, where photos compress what a sensor sees.
            A draw below 0 adds none.
        bandwidth_hz: of a white pixel; a black one has a tenth of it. None for no lag.
        flicker: deviation of a log gain that shakes all pixels alike, as mains lighting and a
            frame camera's shutter do. A draw below 0 adds none.
        missed: the share of events that are lost at random, so that their sum is only roughly
            the change in brightness, as a real pixel's is. A draw below 0 loses none.
        burst_share: sensors whose read-out stamps events only every millisecond or so.
        dropout_share: sensors that lose all events for a moment, several times a second, as one
            does while it reads a frame out or its link is full.
    """

    simulator: Literal["builtin", "esim_py"] = "builtin"
    threshold: Range = (0.1, 0.7)
    imbalance: float = 0.1
    mismatch: Range = (0.0, 0.0)
    refractory_us: Range = (0.0, 1000.0)
    log_eps: Range = (0.001, 0.05)
    highlights: Range | None = None
    bandwidth_hz: Range | None = None
    flicker: Range | None = None
    missed: Range | None = None
    burst_share: float = 0.0
    dropout_share: float = 0.0


class Sensor:
    """One draw from the settings. Frames are float32 brightness in [0, 1]."""

    def __init__(
        self, rng: np.random.Generator, settings: SensorSettings, frame: np.ndarray, t_us: float = 0
    ) -> None:
        self._settings, self._frame, self._t_us = settings, frame, t_us
        ratio = np.exp(rng.normal(0, settings.imbalance) / 2)
        self._on_off = log_uniform(rng, settings.threshold) * np.array([ratio, 1 / ratio])
        self._refractory_us = log_uniform(rng, settings.refractory_us)
        self._log_eps = log_uniform(rng, settings.log_eps)
        self._bandwidth_hz = settings.bandwidth_hz and log_uniform(rng, settings.bandwidth_hz)
        self._burst_us = rng.integers(200, 1500) if rng.random() < settings.burst_share else 0
        self._highlights = rng.uniform(*settings.highlights) if settings.highlights else 0
        self._rng, self._flicker = rng, rng.uniform(*settings.flicker) if settings.flicker else 0
        self._missed = rng.uniform(*settings.missed) if settings.missed else 0
        self._level = self._levels(frame)

        on, off = self._on_off
        mismatch = log_uniform(rng, settings.mismatch)
        if mismatch:
            spread = np.exp(mismatch * rng.standard_normal((2, *frame.shape), np.float32))
            on, off = np.maximum(self._on_off[:, None, None] * spread, MIN_THRESHOLD)
        self._dropout_us = None
        if settings.dropout_share and rng.random() < settings.dropout_share:
            period_us = log_uniform(rng, (20_000, 200_000))
            self._dropout_us = round(period_us), round(period_us * rng.uniform(0.03, 0.2))
        self._esim = Esim(self._level, t_us, on, off, self._refractory_us)
        if mismatch:  # a real pixel is also somewhere between its thresholds when recording starts
            self._esim.reference += rng.uniform(-0.5, 0.5, frame.shape) * np.minimum(on, off)

    def watch(self, frames: np.ndarray, times_us: np.ndarray) -> Events:
        """Events in time order, from the previous frame to the last of `frames` (T, H, W)."""
        if self._settings.simulator == "esim_py":
            events = self._watch_with_esim_py(frames, times_us)
        else:
            levels = self._levels(frames)
            if self._flicker > 0:
                levels += self._flicker * self._rng.standard_normal((len(levels), 1, 1), np.float32)
            if self._bandwidth_hz:
                seconds = np.diff(times_us, prepend=self._t_us) / 1e6
                _lag(levels, frames, self._level, 2 * np.pi * self._bandwidth_hz * seconds)
            events = self._esim.watch(levels, times_us)
            if self._missed > 0:
                events = events[self._rng.random(len(events)) >= self._missed]
            if self._dropout_us:
                period_us, blind_us = self._dropout_us
                events = events[events.t % period_us < period_us - blind_us]
            if self._burst_us:
                np.minimum(events.t + -events.t % self._burst_us, int(times_us[-1]), out=events.t)
        self._frame, self._t_us = frames[-1], times_us[-1]
        return events

    def _levels(self, frames: np.ndarray) -> np.ndarray:
        levels = np.log(frames + np.float32(self._log_eps))
        if self._highlights > 0:
            levels += np.float32(self._highlights) * np.square(np.square(np.minimum(frames, 1)))
        return levels

    def _watch_with_esim_py(self, frames: np.ndarray, times_us: np.ndarray) -> Events:
        """esim_py reads only 8-bit files, and takes a new reference at each call."""
        try:
            import esim_py
        except ImportError as error:
            raise ImportError(
                "simulator: esim_py is not installed; build it from uzh-rpg/rpg_vid2e"
            ) from error
        simulator = esim_py.EventSimulator(
            *self._on_off, self._refractory_us / 1e6, self._log_eps, True
        )
        # It mistimes its first interval, so that one shows no change.
        stills = [self._frame, self._frame, *frames]
        seconds = [0, 1, *(1 + (times_us - self._t_us) / 1e6)]
        with TemporaryDirectory() as folder:
            paths = [str(Path(folder, f"{index}.bmp")) for index in range(len(stills))]
            for path, still in zip(paths, stills, strict=True):
                cv2.imwrite(path, in_bytes(still))
            x, y, t, p = simulator.generateFromStampedImageSequence(paths, seconds).T
        t_us = np.clip(self._t_us + (t - 1) * 1e6, self._t_us + 1, times_us[-1])
        return Events.checked(x, y, t_us, p, *self._frame.shape[::-1])


@kernel
def _lag(levels: np.ndarray, frames: np.ndarray, held: np.ndarray, rates: np.ndarray) -> None:
    """Low-pass `levels` in place, more slowly where it is dark."""
    one = np.float32(1)
    for index in range(len(levels)):
        for y in range(len(held)):
            level, light, state = levels[index, y], frames[index, y], held[y]
            for x in range(len(state)):
                rate = np.float32(rates[index]) * (np.float32(0.1) + np.float32(0.9) * light[x])
                level[x] = state[x] = state[x] + (level[x] - state[x]) * (rate / (one + rate))
