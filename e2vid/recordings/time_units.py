"""The unit of time stamps that a file does not name."""

import re
from collections.abc import Callable

import numpy as np

from e2vid.events import MAX_TIME_US
from e2vid.recordings.recording import OptionNeeded

NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
SPELLINGS = {
    "s": r"s|secs?|seconds?",
    "ms": r"ms|msecs?|milliseconds?",
    "us": r"[uµμ]s|[uµμ]secs?|microsec(?:ond)?s?",
    "ns": r"ns|nsecs?|nanosec(?:ond)?s?",
}
_EPOCH_S = (6e8, 4.2e9)  # 1989 to 2103
_FEWEST_FOR_A_RATE, _FEW = 20, 200  # events
_SHORTEST_RECORDING_US = 5000
_COARSEST_FLOAT_US = 10_000
# A rate is unusual below both or above both: events a second, in all and for each pixel. Those for
# a pixel are a unit apart, and real recordings from 0.07 to 27 lie between them.
_QUIET, _BUSY = (30_000, 0.05), (5_000_000, 50)


def named_unit(name: str) -> str | None:
    """The unit in a column's name, such as `t_us`, `nsecs` or `Time [s]`."""
    last = ["", *re.findall(r"[^\W_]+", name.lower())][-1]
    return next((unit for unit, spelt in SPELLINGS.items() if re.fullmatch(spelt, last)), None)


def date_unit(stamp: float) -> str | None:
    """The unit in which this is a date of our time."""
    low, high = _EPOCH_S
    return next((unit for unit, ns in NANOSECONDS.items() if low < stamp * ns / 1e9 < high), None)


def judged_unit(t: np.ndarray, pixels: int, is_all: bool, notice: Callable[[str], None]) -> str:
    """The unit of a stream's first stamps, or else `OptionNeeded`.

    It is the one that makes them a date, or the customary one: seconds for fractions, and
    microseconds for whole numbers. Either must give an event rate that is usual for a camera.
    """
    if not len(t):
        return "us"
    deciles = np.percentile(t.astype(np.float64), range(10, 100, 10))  # deaf to strays
    date = date_unit(deciles[4])
    check_precision(t, date or "ns")
    is_float = t.dtype.kind == "f"
    has_fractions = is_float and np.mean(np.abs(t - np.rint(t)) > 2 * np.spacing(np.abs(t))) > 0.01
    customary = "s" if has_fractions or (is_float and len(t) < _FEWEST_FOR_A_RATE) else "us"
    if date == "ns" or len(t) < _FEWEST_FOR_A_RATE:
        return date if date in ("ns", "us") or (date and is_float) else customary

    step = np.median(np.diff(deciles)) or np.ptp(deciles) / 8  # and to pauses
    per_unit = len(t) / 10 / step if step else np.inf
    rates = {unit: per_unit * 1e9 / ns for unit, ns in NANOSECONDS.items()}

    def is_usual(unit: str) -> bool:
        doubt = 10 if ticks_in_milliseconds(t, unit) else 1
        is_quiet = rates[unit] < doubt * min(_QUIET[0], _QUIET[1] * pixels)
        is_busy = rates[unit] > max(_BUSY[0], _BUSY[1] * pixels) and (unit != "s" or not step)
        return not (is_quiet or is_busy)

    usual = [unit for unit in {customary, date} if unit and is_usual(unit)]
    if len(usual) == 1:
        return usual[0]
    shown = [u for u, rate in rates.items() if 1e3 <= rate <= 1e9 or u == customary]
    readings = " or ".join(f"{unit} ({rates[unit]:,.0f} events a second)" for unit in shown)
    doubt = f"time stamps such as {t[len(t) // 2]} may be in {readings}"
    # A quiet snippet would be over in an instant in any smaller unit.
    lasting_us = np.ptp(deciles) / 0.8 * NANOSECONDS[customary] / 1000
    is_snippet = (
        is_all and lasting_us < 1000 * _SHORTEST_RECORDING_US and rates[customary] < _BUSY[0]
    )
    if date != "ms" and (is_snippet or len(t) < _FEW) and not ticks_in_milliseconds(t, customary):
        notice(f"{doubt}; reading them in {customary} (--time-unit sets the unit)")
        return customary
    raise OptionNeeded(f"{doubt}; pass --time-unit")


def ticks_in_milliseconds(t: np.ndarray, unit: str) -> bool:
    """Which is how a camera's microsecond clock looks in too large a unit. Even steps do not."""
    scale = NANOSECONDS[unit] / 1000
    steps_us = np.diff(t.astype(np.float64)) * scale
    moving = steps_us[steps_us > 0]
    rounding = 2 + (float(np.spacing(np.abs(t[-1:])).sum()) * scale if t.dtype.kind == "f" else 0)
    on_grid = (moving > 500) & ((moving + rounding) % 1000 <= 2 * rounding)
    return bool(np.count_nonzero(on_grid) > 0.9 * len(moving) and np.ptp(steps_us) > 500)


def check_precision(t: np.ndarray, unit: str) -> None:
    if t.dtype.kind == "f" and len(t):
        stamp = np.sort(t)[len(t) // 2]
        step_us = float(np.spacing(abs(stamp))) * NANOSECONDS[unit] / 1000
        if step_us > _COARSEST_FLOAT_US and t.dtype.itemsize < 8:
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
