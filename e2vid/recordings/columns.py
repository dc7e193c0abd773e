"""Which column of a table is which, and the unit of its time stamps."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from e2vid.events import MAX_TIME_US
from e2vid.recordings.recording import OptionNeeded

NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
ENOUGH_TO_JUDGE = 20  # rows, or distinct stamps

_NAMES = {
    "x": r"xs?|x_?(coord(inate)?s?|pos|addr)|(pos|pixel)_?x|col(umn)?",
    "y": r"ys?|y_?(coord(inate)?s?|pos|addr)|(pos|pixel)_?y|row",
    "t": r"ts?|times?|(time_?)?stamps?|sec(ond)?s?",
    "p": r"ps?|pols?|polarity|polarities|on|sign",
}
_UNITS = {
    "s": r"s|secs?|seconds?",
    "ms": r"ms|msecs?|milliseconds?",
    "us": r"[uµμ]s|[uµμ]secs?|microseconds?",
    "ns": r"ns|nsecs?|nanoseconds?",
}
_EPOCH_S = (6e8, 4.2e9)  # 1989 to 2103
_QUIET_GAP_US = 20  # between events; a thousandth of it is the gap of a fast HD stream


def _words(name: str) -> str:
    return re.sub(r"^events?_", "", re.sub(r"[\W_]+", "_", name.lower()).strip("_"))


def named_unit(name: str) -> str | None:
    """The unit in a column's name, such as `t_us` or `Time [s]`."""
    last = _words(name).partition("_")[2].rpartition("_")[2]
    return next((unit for unit, spelt in _UNITS.items() if re.fullmatch(spelt, last)), None)


def column_role(name: str) -> str | None:
    """Which of x, y, t and p a column of this name holds, if any."""
    name = re.sub(r"[(\[].*", "", name)
    units = "|".join([*_UNITS.values(), "px", "pixels?"])
    for role, spelt in _NAMES.items():
        if re.fullmatch(f"({spelt})(_(in_)?({units}))?", _words(name)):
            return role
    return None


def named_columns(names: Sequence[str]) -> list[int] | None:
    """The positions of x, y, t and p among `names`, if each is there."""
    roles = [column_role(name) for name in names]
    if not set("xytp") <= set(roles):
        return None
    if twins := [
        name for name, role in zip(names, roles, strict=True) if role and roles.count(role) > 1
    ]:
        raise OptionNeeded(f"columns {' and '.join(twins)} mean the same; pass --columns to choose")
    return [roles.index(role) for role in "xytp"]


def given_columns(order: str) -> list[int]:
    """The positions of x, y, t and p in `txyp` or `t,x,y,p`. Other names mark unused columns."""
    positions = named_columns(order.split(",") if "," in order else list(order))
    if positions is None:
        raise ValueError(f"--columns {order} must name each of t, x, y and p, as in t,x,y,p")
    return positions


def guess_columns(rows: np.ndarray) -> list[int]:
    """The positions of x, y, t and p in (N, 4) unnamed rows, judged from their values."""
    advice = "pass --columns, as in --columns t,x,y,p"
    if rows.shape[1] != 4:
        raise OptionNeeded(f"has {rows.shape[1]} unnamed columns, where events have 4; {advice}")
    # By majority, so that one bad row is later reported as such.
    whole = np.mean((rows == np.rint(rows)) & (np.abs(rows) < 1 << 16), axis=0) >= 0.5
    binary = np.mean(np.isin(rows, (-1, 0, 1)), axis=0) >= (
        0.9 if len(rows) >= ENOUGH_TO_JUDGE else 0.5
    )
    spaced = rows[:: max(1, len(rows) // 100)]
    rising = np.count_nonzero(spaced[1:] < spaced[:-1], axis=0) <= len(spaced) // 10
    orders = [given_columns(order) for order in ("txyp", "xypt", "xytp")]
    possible = [[x, y, t, p] for x, y, t, p in orders if whole[x] and whole[y] and binary[p]]
    likely = [order for order in possible if rising[order[2]]]
    if likely and (likely[0] == possible[0] or len(rows) >= ENOUGH_TO_JUDGE):
        return likely[0]
    if (
        len(possible) == 1
        or (not likely and rising[0])
        or (not likely and len(rows) < ENOUGH_TO_JUDGE)
    ):
        return (possible or orders)[0]
    raise OptionNeeded(f"cannot tell which column is the time, since none is named; {advice}")


def first_stamps(runs: Iterable[np.ndarray]) -> np.ndarray:
    """Enough stamps from the start of a stream to judge their unit."""
    sample = np.empty(0, np.uint8)
    for run in runs:
        sample = np.concatenate([sample, run[np.isfinite(run)]])
        if np.count_nonzero(np.diff(sample)) >= ENOUGH_TO_JUDGE or len(sample) > 1 << 21:
            break
    return sample


def guess_unit(t: np.ndarray, whole_numbers_are_us: bool = False) -> tuple[str, str | None]:
    """The unit of the stamps `t`: the one that gives a date, or else a camera's event rate.

    With it comes the doubt, if another unit is possible. If that is as likely, this raises.
    """
    if not len(t):
        return "us", None
    middle = float(np.median(t))
    for unit in ("ns", "us"):
        if _is_date(middle, unit):
            return unit, None
    stamps = np.unique(t)
    # The middle half, so that one wild stamp does not decide.
    low, high = np.percentile(t, (25, 75))
    gap = 2 * (high - low) / len(t)
    few = len(stamps) < ENOUGH_TO_JUDGE

    def doubt(*units: str) -> str:
        rates = (1e9 / NANOSECONDS[unit] / max(gap, 1e-9) for unit in units)
        readings = (f"{u} ({r:,.0f} events a second)" for u, r in zip(units, rates, strict=True))
        return f"time stamps such as {stamps[len(stamps) // 2]} may be in {' or '.join(readings)}"

    def refusal(*units: str) -> ValueError:
        return OptionNeeded(f"{doubt(*units)}; pass --time-unit")

    if t.dtype.kind == "f" and ((stamps % 1).any() or few):
        if len(t) >= 1000 and gap >= 0.05:
            raise refusal("s", "us")
        if gap < _QUIET_GAP_US / 1e6 or not _on_grid(stamps * 1e6):
            return "s", None
        if len(t) >= 5000 and gap >= 2e-4:
            raise refusal("s", "ms")
        return "s", None if _is_date(middle, "s") else doubt("s", "ms")
    if whole_numbers_are_us:
        return "us", None
    if not few and _is_date(middle, "ms") and gap < 1:
        raise refusal("us", "ms")
    if not few and _on_grid(stamps):  # a microsecond clock in nanoseconds, or a simulator's steps
        if gap >= 100 and len(np.unique(np.rint(np.diff(stamps) / 1000))) > 2:
            return "ns", doubt("us", "ns")
        if 10 <= gap < 900:
            raise refusal("us", "ns")
    elif not few and ((len(t) >= 5000 and gap >= 500) or (len(t) >= 1000 and gap >= 20_000)):
        raise refusal("us", "ns")
    if gap >= _QUIET_GAP_US:
        return "us", doubt("us", "ns")
    return "us", doubt("us", "ms") if 0 < gap < _QUIET_GAP_US / 1000 else None


def _is_date(stamp: float, unit: str) -> bool:
    return _EPOCH_S[0] < stamp * NANOSECONDS[unit] / 1e9 < _EPOCH_S[1]


def _on_grid(stamps: np.ndarray) -> bool:
    """Whether all are multiples of 1000, but for the last digit's rounding."""
    return bool(((stamps.astype(np.float64) + 2) % 1000 <= 4).all())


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
