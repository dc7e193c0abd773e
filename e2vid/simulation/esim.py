"""The ideal event sensor of ESIM (Rebecq et al., 2018), as esim_py implements it."""

import numpy as np
from numba import float32, uint64
from numpy.typing import ArrayLike

from e2vid.compiled import inlined, kernel
from e2vid.events import Events

MIN_THRESHOLD = 0.005
MAX_INTERVAL_US = 2**31 - 1  # between frames: an event's time within it is packed in 31 bits
_TIME_SHIFT = 33  # above the 32 bits of the pixel and the polarity's one
_DIGIT_BITS = 11


class Esim:
    """Turns levels, usually log brightness, into events. Levels are linear between frames.

    A pixel fires each time its level moves a threshold away from its reference, which then
    follows. A crossing within the refractory period moves the reference but emits nothing.

    Args:
        level: (H, W) at `t_us`. It is also the first reference.
        threshold_on, threshold_off: one number, or one for each pixel.
    """

    def __init__(
        self,
        level: np.ndarray,
        t_us: float,
        threshold_on: ArrayLike,
        threshold_off: ArrayLike,
        refractory_us: float = 0.0,
    ) -> None:
        self._level = np.array(level, np.float32, order="C")
        self.reference = self._level.copy()
        self._thresholds = np.empty((2, *level.shape), np.float32)
        self._thresholds[0], self._thresholds[1] = threshold_off, threshold_on
        if not self._thresholds.min() >= MIN_THRESHOLD:
            raise ValueError(f"a contrast threshold must be at least {MIN_THRESHOLD}")
        self._last_event_us = np.full(level.size, -np.inf)
        self._t_us, self._refractory_us = float(t_us), float(refractory_us)

    def watch(self, levels: np.ndarray, times_us: np.ndarray) -> Events:
        """Events in time order up to the last of `levels` (T, H, W), rounded up to whole µs."""
        times_us = np.concatenate([[self._t_us], times_us])
        if levels.shape != (len(times_us) - 1, *self._level.shape):
            raise ValueError(f"frames of shape {levels.shape} do not fit the sensor or their times")
        intervals = np.diff(times_us)
        if not ((intervals > 0) & (intervals < MAX_INTERVAL_US)).all():
            raise ValueError("frame times must increase, by less than 35 minutes each")
        if not np.isfinite(levels).all():
            raise ValueError("levels must be finite: add a little to the brightness before its log")
        packed, ends = _cross_thresholds(
            np.ascontiguousarray(levels, np.float32).reshape(len(levels), self._level.size),
            times_us,
            self._level.reshape(-1),
            self.reference.reshape(-1),
            self._thresholds.reshape(2, -1),
            self._last_event_us,
            self._refractory_us,
        )
        self._t_us = times_us[-1]
        events = Events.empty(len(packed))
        _unpack(packed, ends, times_us, self._level.shape[1], *events.columns)
        return events


@kernel
def _cross_thresholds(
    levels: np.ndarray,
    times_us: np.ndarray,
    previous: np.ndarray,
    reference: np.ndarray,
    thresholds: np.ndarray,
    last_event_us: np.ndarray,
    refractory_us: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Packed events, and where each interval's end."""
    packed, ends, count = np.empty(0, np.uint64), np.empty(len(levels), np.int64), 0
    steps, busy = np.empty(len(previous), np.float32), np.empty(len(previous), np.uint32)
    off, on = thresholds[0], thresholds[1]
    for frame in range(len(levels)):
        level, start = levels[frame], times_us[frame]
        duration, origin = times_us[frame + 1] - start, np.floor(start)
        for pixel in range(len(level)):
            change = level[pixel] - reference[pixel]
            steps[pixel] = max(change / on[pixel], -change / off[pixel])
        busy_count, room = uint64(0), 0
        for pixel in range(len(level)):
            busy[busy_count] = pixel
            crossings = int(steps[pixel] + float32(0.01))
            busy_count += uint64(crossings > 0)
            room += 2 * crossings  # rounding can add a crossing to the estimate
        if count + room > len(packed):
            larger = np.empty(2 * count + room, np.uint64)
            larger[:count] = packed[:count]
            packed = larger

        first = count
        for pixel in busy[:busy_count]:
            old, new = previous[pixel], level[pixel]
            if abs(new - old) <= 1e-6:
                continue
            brighter = new > old
            sign = float32(1 if brighter else -1)
            step = sign * thresholds[uint64(brighter), pixel]
            for _ in range(2 * int(steps[pixel] + float32(0.01))):
                crossing = reference[pixel] + step
                if not sign * old < sign * crossing <= sign * new:
                    break
                reference[pixel] = crossing
                t_us = start + duration * ((crossing - old) / (new - old))
                if t_us - last_event_us[pixel] >= refractory_us:
                    last_event_us[pixel] = t_us
                    ticks = uint64(np.ceil(t_us) - origin) << uint64(_TIME_SHIFT)
                    packed[uint64(count)] = ticks | uint64(pixel) << uint64(1) | uint64(brighter)
                    count += 1
        _sort_by_time(packed[first:count], int(duration) + 2)
        ends[frame] = count
        for pixel in range(len(level)):
            previous[pixel] = level[pixel]
    return packed[:count], ends


@inlined
def _digit(value: int, shift: int) -> int:
    return value >> uint64(shift) & uint64(2**_DIGIT_BITS - 1)


@kernel
def _sort_by_time(packed: np.ndarray, latest: int) -> None:
    """A radix sort, since a comparison sort would take most of the simulator's time."""
    shift = _TIME_SHIFT
    while latest and len(packed) > 1:
        places, source = np.zeros(2**_DIGIT_BITS + 1, np.uint32), packed.copy()
        for value in source:
            places[_digit(value, shift) + uint64(1)] += 1
        for digit in range(min(latest, 2**_DIGIT_BITS - 1)):
            places[digit + 1] += places[digit]
        for value in source:
            packed[places[_digit(value, shift)]] = value
            places[_digit(value, shift)] += 1
        shift, latest = shift + _DIGIT_BITS, latest >> _DIGIT_BITS


@kernel
def _unpack(
    packed: np.ndarray,
    ends: np.ndarray,
    times_us: np.ndarray,
    width: int,
    x: np.ndarray,
    y: np.ndarray,
    t: np.ndarray,
    p: np.ndarray,
) -> None:
    for frame in range(len(ends)):
        origin = np.int64(np.floor(times_us[frame]))
        for event in range(uint64(ends[frame - 1] if frame else 0), uint64(ends[frame])):
            pixel = np.uint32(packed[event] >> uint64(1))
            y[event], x[event] = divmod(pixel, np.uint32(width))
            t[event] = origin + np.int64(packed[event] >> uint64(_TIME_SHIFT))
            p[event] = packed[event] & uint64(1)
