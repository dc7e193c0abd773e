"""How a text file lays out its events, learnt from its first lines."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import pyarrow
from pyarrow import csv as arrow_csv

from e2vid.recordings import columns
from e2vid.recordings.time_units import named_unit

MAX_PREAMBLE_LINES = 10_000

# A spreadsheet's #N/A or #DIV/0! is a lost value, not a comment.
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])|//|^[\s\"]*(%|```)")
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE | re.ASCII)
_GROUPED = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+")
_SIZES = (
    r"^[\s\",;|]*(?P<w>\d+)(\.0+)?[\s\",;|x×]+(?P<h>\d+)(\.0+)?[\s\",;|]*$",
    r"^[\s\"]*#\s*(?P<w>\d+) ?[x×] ?(?P<h>\d+)[\s\",;|]*$",
    # Two bare numbers in a comment may be anything, so only a camera's size is believed.
    r"^[\s\"]*#\s*(?=(?:128\D+128|240\D+180|304\D+240|320\D+(?:240|320)|346\D+260|640\D+480"
    r"|1280\D+(?:720|800|960))[\s\",;|]*$)(?P<w>\d+)\D+(?P<h>\d+)",
    r"\b(size|resolution)\W*(?P<w>\d+) ?[x×] ?(?P<h>\d+)",
    r"\bgeometry\W*(?P<w>\d+)[x, ]+(?P<h>\d+)",
    r"(?=.*\bwidth\W*(?P<w>\d+))(?=.*\bheight\W*(?P<h>\d+))^",
)


def _delimiter(line: str) -> str | None:
    """What separates the fields of a line; None for white space."""
    for mark in ";|":
        if mark in line:
            return mark
    words = line.split()
    decimal_commas = len(words) >= 4 and not any(word.strip(",") != word for word in words)
    if "," in line and not decimal_commas:
        return ","
    return None


def _split(line: str, delimiter: str | None) -> list[str]:
    quoted = delimiter and '"' in line
    parts = next(csv.reader([line], delimiter=delimiter or "")) if quoted else line.split(delimiter)
    fields = [part.strip().strip("\"'").strip() for part in parts]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def _header_names(line: str) -> list[str] | None:
    """The names in a line such as `t,x,y,p` or `# Time [s]  X  Y  Polarity`, if it is one."""
    line = re.sub(r"^[\s#%/]+(\w+:\s)?", "", line)
    delimiter = next((mark for mark in ";|\t," if line.count(mark) >= 3), None)
    names = _split(re.sub(r" +(?=[(\[])", "", line), delimiter)
    roles = [columns.column_role(name) for name in names]
    missing = set("xytp") - set(roles)
    if len(names) == 4 and len(missing) == 1 and None in roles:
        names[roles.index(None)] = f"{missing.pop()} ({names[roles.index(None)]})"
    return None if missing else names


@dataclass
class Layout:
    delimiter: str | None
    first_row: str
    first_line: int  # counted from 1
    names: list[str] | None
    size: tuple[int, int] | None
    positions: list[int] = field(default_factory=list)  # of the columns to read
    settled: bool = False  # whether those are known to be x, y, t and p

    @property
    def times(self) -> list[int]:
        """The position of the time, and of its fraction of a second if that is apart."""
        return self.positions[2::2]

    @cached_property
    def width(self) -> int:
        """Columns in a row."""
        named = len(self.names or ())
        return max(len(self.fields(self.first_row)), named)

    def normalised(self, text: str) -> str:
        if self.delimiter != "," and "," in text:
            text = text.replace(",", ".")
        if re.search("true|false", self.first_row, re.IGNORECASE):
            text = text.lower().replace("true", "1").replace("false", "0")
        return text

    def fields(self, line: str) -> list[str]:
        """A line's fields; none for a comment, a blank line or the header again."""
        fields = _split(self.normalised(_COMMENT.split(line, 1)[0]), self.delimiter)
        if fields and self.names and not _NUMBER.fullmatch(fields[-1]):
            return [] if _header_names(line) == self.names else fields
        return fields

    def parse(self, text: str, first_line: int) -> list[np.ndarray]:
        """The columns at `positions` of some whole lines."""
        if self._looks_plain(text):
            plain = self.normalised(text)
            with suppress(ValueError):
                return self._load(plain, self.delimiter or " ", self._slots, self.positions)
            if not self.delimiter:
                with suppress(ValueError):
                    return self._load(_single_spaced(plain), " ", self._slots, self.positions)
        # Something other than rows of numbers is among them, so go line by line.
        rows = [
            " ".join(self._numbers(fields, number))
            for number, fields in self.rows(text, first_line)
        ]
        count = len(self.positions)
        return self._load("\n".join(rows), " ", count, list(range(count)))

    def rows(self, text: str, first_line: int) -> Iterator[tuple[int, list[str]]]:
        """The number and the fields of each line that holds an event."""
        for number, line in enumerate(text.split("\n"), first_line):
            if fields := self.fields(line):
                yield number, fields

    @cached_property
    def _slots(self) -> int:
        """Columns in a row, with the empty ones that a spreadsheet leaves at the end."""
        ending = self.first_row[len(self.first_row.rstrip(" \t,;|")) :]
        spare = ending.count(self.delimiter) if self.delimiter else 0
        return max(self.width, len(self.fields(self.first_row)) + spare)

    def _looks_plain(self, text: str) -> bool:
        ending = (self.delimiter or "") * (self._slots - self.width) + "\n"
        ends_alike = self._slots == self.width or text.count(ending) == text.count("\n")
        return ends_alike and "#" not in text and "%" not in text

    def _numbers(self, fields: list[str], line: int) -> list[str]:
        if not max(self.positions) < len(fields) <= self.width:
            raise ValueError(
                f"line {line}: {' '.join(fields)[:60]!r} has {len(fields)} values, not {self.width}"
            )
        numbers = [fields[position].replace("−", "-") for position in self.positions]
        # A quoted decimal comma, unless it may as well group thousands.
        numbers = [n if _GROUPED.fullmatch(n) else n.replace(",", ".") for n in numbers]
        for number in numbers:
            if not _NUMBER.fullmatch(number):
                raise ValueError(f"line {line}: {number[:40]!r} is not a number")
        return numbers

    def _load(
        self, text: str, delimiter: str, slots: int, positions: list[int]
    ) -> list[np.ndarray]:
        if not text or text.isspace():
            return [np.empty(0, np.int64) for _ in positions]
        table = partial(_read_table, text, delimiter, slots, positions)
        if self.settled:
            # Integers keep every digit of a stamp in nanoseconds.
            time = "f8" if any(mark in text for mark in ".eEnN") else "i8"
            for kind in ("i8", "f8") if self.first_row.count(".") < 2 else ("f8",):
                with suppress(ValueError):
                    return table([kind, kind, time, kind, time][: len(positions)])
        return table(["f8"] * len(positions))


def _single_spaced(text: str) -> str:
    characters = np.frombuffer(text.replace("\t", " ").encode(), np.uint8)
    is_space = characters == ord(" ")
    follows_a_gap = np.r_[True, characters[:-1] <= ord(" ")]
    return characters[~(is_space & follows_a_gap)].tobytes().replace(b" \n", b"\n").decode()


def _read_table(
    text: str, delimiter: str, slots: int, positions: list[int], kinds: list[str]
) -> list[np.ndarray]:
    names = [str(slot) for slot in range(slots)]
    types = {names[position]: kind for position, kind in zip(positions, kinds, strict=True)}
    table = arrow_csv.read_csv(
        pyarrow.BufferReader(text.encode()),
        arrow_csv.ReadOptions(use_threads=False, column_names=names),
        arrow_csv.ParseOptions(delimiter=delimiter),
        arrow_csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=[]),
    )
    # Not `to_numpy`, which imports pandas.
    return [np.concatenate([np.from_dlpack(c) for c in column.chunks]) for column in table.columns]


def _is_row(fields: list[str], after_header: bool) -> bool:
    """Whether this is meant as an event, if a damaged one, rather than as a title."""
    numeric = [bool(_NUMBER.fullmatch(part.replace(",", "."))) for part in fields]
    if len(fields) < 3 or sum(numeric) < 2:
        return False
    return after_header or numeric[0] or sum(numeric) >= max(3, len(fields) - 1)


def _refuse_grouped_stamps(names: list[str], fields: list[str], line: int) -> None:
    """Spreadsheets that separate by semicolons may write 3811 as 3.811, or as 3,811."""
    for name, value in zip(names, fields, strict=False):
        if named_unit(name) in ("us", "ns") and _GROUPED.fullmatch(value.replace(".", ",")):
            raise ValueError(
                f"line {line}: {value!r} may be a fraction or have a thousands mark;"
                f" save {name} as whole numbers with no such marks"
            )


def find_layout(lines: Iterable[str]) -> Layout:
    """Read up to the first row of events, past a title, comments, a size line and a header."""
    names = size = None
    for number, line in enumerate(lines, 1):
        line = line.rstrip("\n")
        if "\0" in line:
            raise ValueError("is binary or UTF-16; events as text must be saved as UTF-8")
        if number > MAX_PREAMBLE_LINES:
            break
        content = _COMMENT.split(line, 1)[0]
        delimiter = _delimiter(content)
        fields = _split(content, delimiter)
        if _is_row(fields, after_header=names is not None):
            if names and delimiter is None and content.count("\t") >= len(names) - 1:
                delimiter = "\t"  # so that a cell may be empty
            if names and delimiter == ";":
                _refuse_grouped_stamps(names, fields, number)
            return Layout(delimiter, content, number, names, size)
        names = _header_names(line[:1000]) or names
        for pattern in _SIZES:
            if found := re.search(pattern, line[:1000], re.IGNORECASE):
                size = int(found["w"]), int(found["h"])
    raise ValueError("holds no events: no line near the top has the numbers t, x, y and p")
