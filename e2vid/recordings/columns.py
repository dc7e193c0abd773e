"""Which column of a table is which, and how it spells polarity."""

import re
from collections.abc import Sequence

import numpy as np

from e2vid.recordings.recording import OptionNeeded
from e2vid.recordings.time_units import SPELLINGS, named_unit

ENOUGH_TO_JUDGE = 20  # rows

_NAMES = {
    "x": r"xs?|x_?(coord(inate)?s?|pos|addr)|(pos|pixel)_?x|col(umn)?",
    "y": r"ys?|y_?(coord(inate)?s?|pos|addr)|(pos|pixel)_?y|row",
    "t": r"ts?|times?|(time_?)?stamps?|(m|milli|u|micro|n|nano)?sec(ond)?s?",
    "p": r"ps?|pols?|polarity|polarities|on|sign",
}
_UNSIGNED_MINUS_ONE = tuple(2.0**bits - 1 for bits in (8, 16, 32, 64))
# Darker and brighter: as MATLAB counts, as pictures are, and -1 cast to an unsigned type.
_POLARITIES = ((1.0, 2.0), (0.0, 255.0), *((minus_one, 1.0) for minus_one in _UNSIGNED_MINUS_ONE))


def _words(name: str) -> str:
    return re.sub(r"^(field_)?(events?_)?", "", re.sub(r"[\W_]+", "_", name.lower()).strip("_"))


def column_role(name: str) -> str | None:
    """Which of x, y, t and p a column of this name holds, if any."""
    name = re.sub(r"[(\[].*", "", name)
    units = "|".join([*SPELLINGS.values(), "px", "pixels?"])
    for role, spelt in _NAMES.items():
        if re.fullmatch(f"({spelt})(_(in_)?({units}))?", _words(name)):
            return role
    return None


def named_columns(names: Sequence[str]) -> list[int] | None:
    """The positions of x, y, t and p among `names`, if each is there.

    Where the time is split as ROS splits it, a fifth position holds the fraction of a second.
    """
    roles = [column_role(name) for name in names]
    if not set("xytp") <= set(roles):
        return None
    times = {named_unit(names[at]): at for at, role in enumerate(roles) if role == "t"}
    fraction = [times[unit] for unit in ("ns", "us") if unit in times and "s" in times][:1]
    if fraction:
        roles = [
            None if role == "t" and at != times["s"] else role for at, role in enumerate(roles)
        ]
    if twins := [
        name for name, role in zip(names, roles, strict=True) if role and roles.count(role) > 1
    ]:
        raise OptionNeeded(f"columns {' and '.join(twins)} mean the same; pass --columns to choose")
    return [roles.index(role) for role in "xytp"] + fraction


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
    small = np.abs(rows) < 1 << 16
    pixel = (
        np.mean(small & ((rows == np.rint(rows)) | (len(rows) >= ENOUGH_TO_JUDGE)), axis=0) >= 0.5
    )
    binary = np.mean(np.isin(rows, (-1, 0, 1)), axis=0) >= (
        0.9 if len(rows) >= ENOUGH_TO_JUDGE else 0.5
    )
    if not binary[2:].any():
        binary = np.array([odd_polarities(column) is not None for column in rows.T])
    spaced = rows[:: max(1, len(rows) // 100)]
    rising = np.count_nonzero(spaced[1:] < spaced[:-1], axis=0) <= len(spaced) // 10
    orders = [given_columns(order) for order in ("txyp", "xypt", "xytp")]
    possible = [[x, y, t, p] for x, y, t, p in orders if pixel[x] and pixel[y] and binary[p]]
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


def odd_polarities(p: np.ndarray) -> tuple[float, float] | None:
    """The values for darker and brighter, if they are not 0/1 or -1/+1."""
    for pair in _POLARITIES if p.max(initial=0) > 1 else ():
        darker, brighter = (np.count_nonzero(p == np.float64(value)) for value in pair)
        if min(darker, brighter) > max(1, len(p) / 200) and darker + brighter > 0.99 * len(p):
            return pair
    return None
