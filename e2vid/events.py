"""Event arrays, their clock, and the rules that cut a stream into windows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

MAX_SENSOR_SIDE = 8192
MAX_STEP_BACK_US = 100_000
MAX_TIME_US = 2**61  # differences of two stamps still fit in int64


class BadEvent(ValueError):
    """The first event of some arrays that cannot be right."""

    def __init__(self, index: int, fault: str, message: str = "") -> None:
        super().__init__(index, fault, message)
        self.index, self.fault, self._message = index, fault, message

    def __str__(self) -> str:
        return self._message or self.fault


def check_sensor_size(width: int, height: int) -> None:
    whole = all(isinstance(side, int | np.integer) for side in (width, height))
    if not (whole and 1 <= width <= MAX_SENSOR_SIDE and 1 <= height <= MAX_SENSOR_SIDE):
        raise ValueError(
            f"sensor size {width}x{height}: "
            f"each side must be a whole number from 1 to {MAX_SENSOR_SIDE}"
        )


@dataclass(frozen=True)
class Events:
    """N events: `x`, `y` uint16; `t` int64 microseconds; `p` uint8, 1 for brighter, else 0."""

    x: np.ndarray
    y: np.ndarray
    t: np.ndarray
    p: np.ndarray

    @classmethod
    def checked(
        cls, x: ArrayLike, y: ArrayLike, t: ArrayLike, p: ArrayLike, width: int, height: int
    ) -> Self:
        """Events from numbers of any type, all on the sensor. Polarity is 0/1 or -1/+1."""
        x, y, t, p = (np.asarray(column) for column in (x, y, t, p))
        if x.ndim != 1 or not x.shape == y.shape == t.shape == p.shape:
            shapes = ", ".join(str(column.shape) for column in (x, y, t, p))
            raise ValueError(f"x, y, t and p must be flat arrays of one length, not {shapes}")
        x, y, t = (np.rint(column) if column.dtype.kind == "f" else column for column in (x, y, t))
        for name, values, low, high, complaint in _limits(x, y, t, p, width, height):
            if values.dtype.kind not in "biuf":
                raise ValueError(f"{name} must hold numbers, not {values.dtype}")
            # NaN fails both comparisons.
            signed = values.dtype.kind in "if"
            if len(values) and not (
                values.max().item() <= high and (not signed or low <= values.min().item())
            ):
                index = int(np.argmin(_within(values, low, high)))
                fault = f"{name} = {values[index]:.15g}, {complaint}"
                raise BadEvent(index, fault, f"event {index} has {fault}")
        return cls(
            np.ascontiguousarray(x, np.uint16),
            np.ascontiguousarray(y, np.uint16),
            np.ascontiguousarray(t, np.int64),
            (p > 0).view(np.uint8),
        )

    @classmethod
    def empty(cls, length: int = 0) -> Self:
        """Room for `length` events, uninitialised."""
        return cls(*(np.empty(length, kind) for kind in (np.uint16, np.uint16, np.int64, np.uint8)))

    @classmethod
    def concatenate(cls, parts: Sequence[Events]) -> Self:
        columns = zip(*(part.columns for part in parts), strict=True)
        return cls(*map(np.concatenate, columns)) if parts else cls.empty()

    @property
    def columns(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        return self.x, self.y, self.t, self.p

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, index: slice | np.ndarray) -> Events:
        return Events(self.x[index], self.y[index], self.t[index], self.p[index])

    def sorted_by_time(self) -> Events:
        return self[np.argsort(self.t, kind="stable")]

    def count_until(self, t_us: int) -> int:
        """How many of these time-ordered events are at or before `t_us`."""
        return int(np.searchsorted(self.t, t_us, side="right"))


def are_valid(
    x: np.ndarray, y: np.ndarray, t: np.ndarray, p: np.ndarray, width: int, height: int
) -> np.ndarray:
    """(N,) bool: the events that `Events.checked` accepts."""
    limits = _limits(np.rint(x), np.rint(y), t, p, width, height)
    return np.all([_within(values, low, high) for _, values, low, high, _ in limits], axis=0)


def _limits(
    x: np.ndarray, y: np.ndarray, t: np.ndarray, p: np.ndarray, width: int, height: int
) -> Iterator[tuple[str, np.ndarray, int, int, str]]:
    yield "x", x, 0, width - 1, f"outside the {width}x{height} sensor"
    yield "y", y, 0, height - 1, f"outside the {width}x{height} sensor"
    yield "p", p, -1, 1, "but polarity is 0/1 or -1/+1"
    yield "t", t, -MAX_TIME_US, MAX_TIME_US, "which is no time in microseconds"


def _within(values: np.ndarray, low: int, high: int) -> np.ndarray:
    return (values >= np.float64(low)) & (values <= np.float64(high))


def step_back(before_us: int, after_us: int) -> str:
    return f"time steps back from {before_us / 1e6:.6f} s to {after_us / 1e6:.6f} s"


class Clock:
    """Keeps a stream's time from running backwards, across chunks."""

    def __init__(self) -> None:
        self.now_us: int | None = None
        self.late_events = 0

    def in_order(self, events: Events) -> Events:
        """Raise late stamps to the running maximum. An error leaves the clock unchanged."""
        if not len(events):
            return events
        t = events.t
        now = int(t[0]) if self.now_us is None else self.now_us
        if t[0] < now or (t[1:] < t[:-1]).any():
            t = np.maximum(np.maximum.accumulate(t), now)
            lateness = t - events.t
            if lateness.max() > MAX_STEP_BACK_US:
                index = int(np.argmax(lateness > MAX_STEP_BACK_US))
                raise BadEvent(
                    index,
                    f"{step_back(t[index], events.t[index])}, more than the "
                    f"{MAX_STEP_BACK_US / 1e6} s allowed: was the clock reset?",
                )
            self.late_events += int(np.count_nonzero(lateness))
        self.now_us = int(t[-1])
        return Events(events.x, events.y, t, events.p)


@dataclass(frozen=True)
class CountRule:
    """A window holds `events_per_pixel` times as many events as the sensor has pixels.

    A busy stream's windows grow until they last `min_duration_us` or hold `max_events_per_pixel`.
    """

    events_per_pixel: float
    min_duration_us: int = 0
    max_events_per_pixel: float = 1.0

    def __post_init__(self) -> None:
        if not 0 < self.events_per_pixel < math.inf:
            raise ValueError(f"events per pixel must be above 0, not {self.events_per_pixel}")

    def window_length(self, t: np.ndarray, pixels: int, origin_us: int) -> int | None:
        """Events in the window that starts at `t[0]`, or None while it is unfinished."""
        least = max(1, round(self.events_per_pixel * pixels))
        most = max(least, round(self.max_events_per_pixel * pixels))
        long_enough = int(np.searchsorted(t, t[0] + self.min_duration_us)) + 1
        length = min(max(least, long_enough), most)
        return length if length <= len(t) else None


@dataclass(frozen=True)
class DurationRule:
    """Windows end every `duration_us`, counted from the stream's first event."""

    duration_us: int

    def __post_init__(self) -> None:
        if self.duration_us < 1:
            raise ValueError(f"a window must last at least 1 µs, not {self.duration_us}")

    def window_length(self, t: np.ndarray, pixels: int, origin_us: int) -> int | None:
        end = t[0] + self.duration_us - (t[0] - origin_us) % self.duration_us
        return int(np.searchsorted(t, end)) if t[-1] >= end else None


@dataclass(frozen=True, eq=False)
class TimesRule:
    """A window ends at each of the ascending `times_us`, and includes events at that time."""

    times_us: np.ndarray

    def window_length(self, t: np.ndarray, pixels: int, origin_us: int) -> int | None:
        upcoming = self.times_us[np.searchsorted(self.times_us, t[0]) :]
        if not len(upcoming) or t[-1] <= upcoming[0]:
            return None
        return int(np.searchsorted(t, upcoming[0], side="right"))


WindowRule = CountRule | DurationRule | TimesRule


class Windower:
    """Cuts a time-ordered stream into non-empty windows that do not depend on its chunks."""

    def __init__(self, rule: WindowRule, pixels: int) -> None:
        self._rule = rule
        self._pixels = pixels
        self._origin_us: int | None = None
        self._buffer = Events.empty()
        self._start = self._stop = 0

    @property
    def unfinished(self) -> Events:
        return self._buffer[self._start : self._stop]

    def push(self, events: Events) -> Iterator[Events]:
        """Yield the windows that these events finish. The next push overwrites them."""
        self._append(events)
        while self._start < self._stop:
            t = self._buffer.t[self._start : self._stop]
            if self._origin_us is None:
                self._origin_us = int(t[0])
            length = self._rule.window_length(t, self._pixels, self._origin_us)
            if length is None:
                return
            self._start += length
            yield self._buffer[self._start - length : self._start]

    def finish(self) -> Events:
        """End the unfinished window and return it, as `push` would. The rule starts afresh."""
        window, self._start, self._origin_us = self.unfinished, self._stop, None
        return window

    def _append(self, events: Events) -> None:
        if self._stop + len(events) > len(self._buffer):
            kept = self.unfinished
            if 2 * len(kept) + len(events) > len(self._buffer):  # new memory is slow to touch
                self._buffer = Events.empty(3 * len(kept) + 2 * len(events))
            self._start = self._stop = 0
            self._append(kept)
        for column, values in zip(self._buffer.columns, events.columns, strict=True):
            column[self._stop : self._stop + len(events)] = values
        self._stop += len(events)
