"""The small text files that come with a recording: lists of times, and of pixels."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from e2vid.events import MAX_TIME_US
from e2vid.recordings.recording import Recording
from e2vid.recordings.time_units import NANOSECONDS, date_unit, named_unit

_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d{1,2})?"
# EVREAL writes a frame's number before its time, and the Event-Camera Dataset its file after it.
_TIME = re.compile(rf"(?:(\d+)\s+)?({_NUMBER})(?:[\s,;]+((?!\d+\s)[^\s,;][^,;]*\.[A-Za-z]+))?")
_PIXEL = re.compile(rf"({_NUMBER})[\s,;]+({_NUMBER})")
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A).*")  # a spreadsheet's #REF! is no comment
_NO_TITLE = re.compile(r".*\d|\W*(n\W?a|nan|inf|none|null|missing|unknown)\b|\W*$|#", re.IGNORECASE)
_UNIT_IN_TITLE = re.compile(
    r"\b(?:\w*_)?(?:time\w*|stamps?|ts?|t_\w+|[mun]?sec\w*)\b(?: *[(\[]\w+| in \w+)?", re.IGNORECASE
)
_DAY_US = 86_400 * 10**6


class Stamp(NamedTuple):
    value: Decimal
    file: str | None


def read_times_us(
    path: str | Path,
    recording: Recording | None = None,
    unit: str | None = None,
    clock_offset_us: int = 0,
) -> np.ndarray:
    """(F,) int64 from a file with one time a line, ascending.

    With no `unit`, here or in a header such as `t_us`, fractions are seconds. Whole numbers are
    in the unit that lays them over the `recording`, with `clock_offset_us` added to its clock.
    """
    lines = _lines(path)
    values = [stamp.value for stamp in parse_times(lines, str(path))]
    if not values:
        raise ValueError(f"{path}: holds no times")
    heading = takewhile(lambda line: not re.match(r'[\s"]*[-+.\d]', line), lines)
    named = map(named_unit, _UNIT_IN_TITLE.findall("\n".join(heading)))
    unit = unit or next(filter(None, named), None)
    if not unit and any(value != value.to_integral_value() for value in values):
        unit = "s"
    if not unit:
        times = np.array(values, np.float64)
        fitting = _units_over(times, recording, clock_offset_us) if recording else []
        fitting = fitting or _usual_units(times)
        if len(fitting) != 1:
            raise ValueError(
                f"{path}: times such as {values[-1]} may be in {' or '.join(fitting)}; "
                f"name the unit in a first line, as in t_{fitting[-1]}"
            )
        (unit,) = fitting
    return in_microseconds(values, unit, str(path))


def parse_times(lines: Iterable[str], source: str) -> list[Stamp]:
    stamps: list[Stamp] = []
    counted = None
    expected = "one time, with a decimal point if it has a fraction"
    for place, (count, value, file) in _rows(lines, source, _TIME, expected):
        number = int(count) if count else None
        if stamps and number != (None if counted is None else counted + 1):
            raise ValueError(f"{place}: expected one time, or a running number and a time")
        if stamps and Decimal(value) < stamps[-1].value:
            raise ValueError(f"{place}: {value} is earlier than the time before it; sort the file")
        counted = number
        stamps.append(Stamp(Decimal(value), file))
    return stamps


def in_microseconds(values: Iterable[Decimal], unit: str, source: str) -> np.ndarray:
    times_us = [round(value * NANOSECONDS[unit] / 1000) for value in values]
    if any(abs(t_us) >= MAX_TIME_US for t_us in times_us):
        raise ValueError(f"{source}: its numbers are too large to be times in {unit}")
    return np.array(times_us, np.int64)


def _units_over(times: np.ndarray, recording: Recording, offset_us: int) -> list[str]:
    """The units in which the times and the recording cover much the same span."""
    chunks = recording.chunks()
    start, end = next(chunks).t[[0, -1]]
    readings = {unit: times * ns / 1000 - offset_us for unit, ns in NANOSECONDS.items()}
    readings = {u: t for u, t in readings.items() if t[-1] >= start and t[0] < start + _DAY_US}
    if len(readings) <= 1:
        return list(readings)
    for events in chunks:
        end = events.t[-1]
    overlaps = {
        unit: (min(t[-1], end) - max(t[0], start)) / (max(t[-1], end) - min(t[0], start) + 1)
        for unit, t in readings.items()
        if np.count_nonzero((t >= start) & (t <= end)) >= min(2, len(t) - 1) and t[0] <= end
    }
    best = max(overlaps.values(), default=0)
    close = [unit for unit, overlap in overlaps.items() if overlap >= best / 10]
    return close if best else close[:1]


def _usual_units(times: np.ndarray) -> list[str]:
    if (date := date_unit(times[-1])) in ("us", "ns"):
        return [str(date)]
    are_seconds = np.ptp(times) <= 10 * (len(times) - 1) and (date == "s" or times[-1] < 10**5)
    return ["s"] if are_seconds else ["s", "ms", "ns", "us"]


def read_pixel_mask(path: str | Path, width: int, height: int) -> np.ndarray:
    """(H, W) bool, true at the pixels that the file lists as one `x,y` a line."""
    mask = np.zeros((height, width), bool)
    lines = _lines(path)
    for number, line in enumerate(lines, 1):
        if re.match(r"\W*(y\W+x|rows?\W+col\w*)\W*$", line, re.IGNORECASE):
            raise ValueError(f"{path}, line {number}: the columns must be x first, then y")
    for place, fields in _rows(lines, str(path), _PIXEL, "a pixel as x,y"):
        x, y = map(float, fields)
        if not (x.is_integer() and y.is_integer() and 0 <= x < width and 0 <= y < height):
            raise ValueError(f"{place}: {x:g},{y:g} is no pixel of the {width}x{height} sensor")
        mask[int(y), int(x)] = True
    return mask


def _lines(path: str | Path) -> list[str]:
    return Path(path).read_text(encoding="utf-8-sig", errors="replace").splitlines()


def _rows(
    lines: Iterable[str], source: str, row: re.Pattern[str], expected: str
) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each row's place and fields, past comments, blank lines and titles."""
    started = False
    for number, line in enumerate(lines, 1):
        text = _COMMENT.sub("", line).strip()
        if text != '""':  # which is how CSV writes a row whose only value is lost
            text = text.replace('"', "").strip().rstrip(",;")
        if match := row.fullmatch(text):
            started = True
            yield f"{source}, line {number}", match.groups()
        elif text and (started or _NO_TITLE.match(text)):
            raise ValueError(f"{source}, line {number}: expected {expected}, not {text[:40]!r}")
