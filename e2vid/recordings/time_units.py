"""The unit of time stamps that a file does not name."""

import math
import re
from collections.abc import Callable, Sequence

import numpy as np

from e2vid.events import MAX_SENSOR_SIDE, MAX_TIME_US
from e2vid.recordings.recording import OptionNeeded

NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
SPELLINGS = {
    "s": r"s|secs?|seconds?",
    "ms": r"ms|msecs?|milliseconds?",
    "us": r"[uµμ]s|[uµμ]secs?|microsec(?:ond)?s?",
    "ns": r"ns|nsecs?|nanosec(?:ond)?s?",
}
_EPOCH_S = (6e8, 4.2e9)  # 1989 to 2103
_FEWEST_FOR_A_RATE, _FEW, _ENOUGH_FOR_A_RATE, _PACE_SAMPLE = 20, 200, 2000, 1 << 15  # events
_FASTEST_RATE = 10**9  # events a second, of any sensor
_SMALLEST_SENSOR = 128  # a side, for events that keep to one corner
_SHORTEST_RECORDING_US = 5000
_COARSEST_FLOAT_US = 10_000
# A rate is unusual below both or above both: events a second, in all and for each pixel. Those for
# a pixel are a unit apart, and real recordings from 0.07 to 27 lie between them.
_QUIET, _BUSY = (30_000, 0.05), (5_000_000, 50)
# How soon a pixel fires again, at the lower quartile. Real recordings have 0.4 to 19 ms, but for
# one of sparks. The range is under a unit wide, so no two units both fit it.
_USUAL_PACE_US = (100, 50_000)


def named_unit(name: str) -> str | None:
    """The unit in a column's name, such as `t_us`, `nsecs` or `Time [s]`."""
    last = ["", *re.findall(r"[^\W_]+", name.lower())][-1]
    return next((unit for unit, spelt in SPELLINGS.items() if re.fullmatch(spelt, last)), None)


def date_unit(stamp: float) -> str | None:
    """The unit in which this is a date of our time."""
    low, high = _EPOCH_S
    return next((unit for unit, ns in NANOSECONDS.items() if low < stamp * ns / 1e9 < high), None)


def judged_unit(
    columns: Sequence[np.ndarray],
    size: tuple[int, int] | None,
    is_all: bool,
    notice: Callable[[str], None],
) -> str:
    """The unit of t in a stream's first x, y and t, or else `OptionNeeded`.

    It is the one that makes the stamps a date, or the customary one: seconds for fractions, and
    microseconds for whole numbers. Either must give a rate and a pace that are usual for a camera.
    """
    x, y, t = columns[:3]
    if not len(t):
        return "us"
    deciles = np.percentile(t.astype(np.float64), range(10, 100, 10))  # deaf to strays
    date = date_unit(deciles[4])
    check_precision(t, date or "ns")
    is_float = t.dtype.kind == "f"
    customary = "s" if is_float and (len(t) < _FEWEST_FOR_A_RATE or _has_fractions(t)) else "us"
    if date == "ns" or len(t) < _FEWEST_FOR_A_RATE:
        return date if date in ("ns", "us") or (date and is_float) else customary

    step = np.median(np.diff(deciles)) or np.ptp(deciles) / 8  # and to pauses
    per_unit = len(t) / 10 / step if step else np.inf
    rates = {unit: per_unit * 1e9 / ns for unit, ns in NANOSECONDS.items()}
    sides = size or [int(np.percentile(column, 99)) + 1 for column in (x, y)]
    pixels = math.prod(size or (max(_SMALLEST_SENSOR, side) for side in sides))
    pace = _pace(x, y, t, max(1, math.prod(sides)))

    def is_usual(unit: str) -> bool:
        doubt = 10 if ticks_in_milliseconds(t, unit) else 1
        is_quiet = rates[unit] < doubt * min(_QUIET[0], _QUIET[1] * pixels)
        if unit == "s" and step:  # no larger unit would explain a busy stream
            return not is_quiet
        low, high = (pace_us * 1000 / NANOSECONDS[unit] for pace_us in _USUAL_PACE_US)
        is_paced = pace is None or low <= pace <= high
        return is_paced and not (is_quiet or rates[unit] > _busy_rate(pixels))

    usual = [unit for unit in {customary, date} if unit and is_usual(unit)]
    if len(usual) == 1 and (date != "ms" or usual == [date]):  # few cameras run for a week
        return usual[0]
    shown = [u for u, rate in rates.items() if 10 <= rate <= _FASTEST_RATE or u == customary]
    readings = " or ".join(f"{unit} ({rates[unit]:,.0f} events a second)" for unit in shown)
    doubt = f"time stamps such as {t[len(t) // 2]} may be in {readings}"
    # A quiet snippet would be over in an instant in any smaller unit.
    lasting_us = np.ptp(deciles) / 0.8 * NANOSECONDS[customary] / 1000
    is_slow = rates[customary] < _BUSY[0] and (
        customary == "s" or pace is None or pace > _USUAL_PACE_US[0]
    )
    is_snippet = is_all and lasting_us < 1000 * _SHORTEST_RECORDING_US and is_slow
    if date != "ms" and (is_snippet or len(t) < _FEW) and not ticks_in_milliseconds(t, customary):
        notice(f"{doubt}; reading them in {customary} (--time-unit sets the unit)")
        return customary
    raise OptionNeeded(f"{doubt}; pass --time-unit")


def _busy_rate(pixels: int) -> int:
    return max(_BUSY[0], _BUSY[1] * pixels)


def _pace(x: np.ndarray, y: np.ndarray, t: np.ndarray, pixels: int) -> float | None:
    """The lower quartile of a pixel's intervals. None if events are spread as evenly as chance."""
    x, y = (column[:_PACE_SAMPLE].astype(np.int64) for column in (x, y))
    keys = np.sort((y * MAX_SENSOR_SIDE + x) * _PACE_SAMPLE + np.arange(len(x)))
    pixel, order = np.divmod(keys, _PACE_SAMPLE)  # faster than a stable argsort
    intervals = np.diff(t[order].astype(np.float64))[np.diff(pixel) == 0]
    by_chance = len(x) + pixels * math.expm1(-len(x) / pixels)  # events at a pixel seen before
    excess = len(intervals) - by_chance - _FEWEST_FOR_A_RATE
    is_even = excess < min(0.5 * by_chance, 0.2 * (len(x) - by_chance))
    intervals = intervals[intervals > 0]  # some simulators stamp a whole step alike
    if is_even or len(intervals) < _FEWEST_FOR_A_RATE:
        return None
    return float(np.percentile(intervals, 25))


class MicrosecondsCheck:
    """Refuses a stream of fractional stamps whose start is too busy to be in microseconds.

    It counts across calls, since a packet may hold a single event.
    """

    def __init__(self, pixels: int) -> None:
        self._pixels, self._count, self._bounds = pixels, 0, (np.inf, -np.inf)
        self._has_fractions = False

    def check(self, t: np.ndarray) -> None:
        """A refusal leaves it unchanged."""
        if t.dtype.kind != "f" or not len(t) or self._count >= _ENOUGH_FOR_A_RATE:
            return
        count, has_fractions = self._count + len(t), self._has_fractions or _has_fractions(t)
        first, last = min(self._bounds[0], float(t.min())), max(self._bounds[1], float(t.max()))
        limit = _busy_rate(self._pixels) if count >= _ENOUGH_FOR_A_RATE else _FASTEST_RATE
        if has_fractions and count >= _FEWEST_FOR_A_RATE and 0 < last - first < 1e6 * count / limit:
            raise ValueError(
                f"t runs from {first} to {last} over {count} events, which looks like seconds or"
                " milliseconds; it must be in microseconds, and whole ones are never doubted"
            )
        self._count, self._bounds, self._has_fractions = count, (first, last), has_fractions


def _has_fractions(t: np.ndarray) -> bool:
    return bool(np.mean(np.abs(t - np.rint(t)) > 2 * np.spacing(np.abs(t))) > 0.01)


def ticks_in_milliseconds(t: np.ndarray, unit: str) -> bool:
    """Which is how a camera's microsecond clock looks in too large a unit. Even steps do not."""
    scale = NANOSECONDS[unit] / 1000
    steps_us = np.diff(t.astype(np.float64)) * scale
    moving = steps_us[steps_us > 0]
    rounding = 2 + (float(np.spacing(np.abs(t[-1:])).sum()) * scale if t.dtype.kind == "f" else 0)
    on_grid = (moving > 500) & ((moving + rounding) % 1000 <= 2 * rounding)
    return bool(np.count_nonzero(on_grid) > 0.9 * len(moving) and np.ptp(steps_us) > 500)


def check_precision(t: np.ndarray, unit: str) -> None:
    if t.dtype.kind == "f" and t.dtype.itemsize < 8 and len(t):
        stamp = np.sort(t)[len(t) // 2]
        step_us = float(np.spacing(abs(stamp))) * NANOSECONDS[unit] / 1000
        if step_us > _COARSEST_FLOAT_US:
            raise ValueError(
                f"time stamps such as {stamp} are {t.dtype}, which rounds them to steps of "
                f"{step_us / 1e6:.3g} s; save them again from their source, as float64 or int64"
            )


def to_microseconds(t: np.ndarray, unit: str) -> np.ndarray:
    """Stamps to the nearest microsecond. Floats stay floats, so that a check can refuse NaN."""
    if unit == "us" or not t.size:
        return t
    if unit == "ns" and t.dtype.kind in "iu":
        whole, rest = np.divmod(t.astype(np.uint64 if t.dtype.kind == "u" else np.int64), 1000)
        return whole + (rest >= 500)
    scale = NANOSECONDS[unit] / 1000
    t = t.astype(np.float64, copy=False)
    # Until 2041 (2**51 µs), stamp and product together err by under half a microsecond.
    with np.errstate(over="ignore"):
        return np.rint(t * scale)


def whole_microseconds(t: np.ndarray, unit: str, what: str) -> np.ndarray:
    """Flat int64 microseconds, for stamps that no later check will see."""
    t_us = to_microseconds(np.ravel(t), unit)
    if not (np.abs(t_us) <= MAX_TIME_US).all():
        raise ValueError(f"one of the {what} has no valid time")
    return np.rint(t_us).astype(np.int64) if t_us.dtype.kind == "f" else t_us.astype(np.int64)
