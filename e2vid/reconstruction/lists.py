"""The small text files that steer a reconstruction: frame times and hot pixels."""

import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

import numpy as np

from e2vid.events import MAX_TIME_US

_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d{1,3})?"
# A file name may follow, as in the Event-Camera Dataset's images.txt.
_TIME = re.compile(rf"({_NUMBER})(?:[\s,;]+\S+\.[A-Za-z]+)?")
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A).*")  # a spreadsheet's #REF! is no comment
_PIXEL = re.compile(rf"({_NUMBER})[\s,;]+({_NUMBER})")


def read_times_us(path: str | Path) -> np.ndarray:
    """(F,) int64 from a file with one time a line, in seconds and ascending."""
    times_us: list[int] = []
    for place, (seconds,) in _rows(path, _TIME, "one time in seconds, with a decimal point"):
        t_us = round(Decimal(seconds) * 1_000_000)
        if abs(t_us) >= MAX_TIME_US:
            raise ValueError(f"{place}: {seconds} is too large to be a time in seconds")
        if times_us and t_us < times_us[-1]:
            raise ValueError(
                f"{place}: {seconds} is earlier than the time before it; sort the file"
            )
        times_us.append(t_us)
    if not times_us:
        raise ValueError(f"{path}: holds no times")
    return np.array(times_us, np.int64)


def read_pixel_mask(path: str | Path, width: int, height: int) -> np.ndarray:
    """(H, W) bool, true at the pixels that the file lists as one `x,y` a line."""
    mask = np.zeros((height, width), bool)
    for place, fields in _rows(path, _PIXEL, "a pixel as x,y"):
        x, y = map(float, fields)
        if not (x.is_integer() and y.is_integer() and 0 <= x < width and 0 <= y < height):
            raise ValueError(f"{place}: {x:g},{y:g} is no pixel of the {width}x{height} sensor")
        mask[int(y), int(x)] = True
    return mask


def _rows(
    path: str | Path, row: re.Pattern[str], expected: str
) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each row's place and fields, past comments, blank lines and a header."""
    started = False
    with Path(path).open(encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            if not started and re.match(r"\W*(y\W+x|rows?\W+col\w*)\W*$", line, re.IGNORECASE):
                raise ValueError(f"{path}, line {number}: the columns must be x first, then y")
            text = _COMMENT.sub("", line).replace('"', "").strip().rstrip(",;")
            if match := row.fullmatch(text):
                started = True
                yield f"{path}, line {number}", match.groups()
            elif text and (started or not _is_header(text)):
                raise ValueError(f"{path}, line {number}: expected {expected}, not {text[:40]!r}")


def _is_header(text: str) -> bool:
    return not re.search(r"\d|^(nan|inf|#)", text, re.IGNORECASE)
