"""Events as text: plain, gzipped or zipped, or with frames as in the Event-Camera Dataset."""

import gzip
import io
import itertools
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from decimal import Decimal
from functools import partial
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, Any, TextIO

import numpy as np

from e2vid.recordings import columns, lists, time_units
from e2vid.recordings.containers.archives import Archive
from e2vid.recordings.formats.tables import Columns, TableReader
from e2vid.recordings.formats.text.layout import find_layout
from e2vid.recordings.recording import Frame, OptionNeeded

BLOCK_CHARACTERS = 1 << 19
MAX_LINE_CHARACTERS = 1 << 16


class _UntilCut(io.RawIOBase):
    """A gzip stream that ends where it was cut off, so that the lines before are kept."""

    def __init__(self, file: gzip.GzipFile, on_cut: Callable[[], None]) -> None:
        self._file = file
        self._on_cut = on_cut

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._file.read1(len(buffer))  # `readinto1` would lose what it had copied
        except EOFError:
            self._on_cut()
            return 0
        buffer[: len(data)] = data
        return len(data)


class TextReader(TableReader):
    format = "text"

    @contextmanager
    def _folder(self) -> Iterator[Callable[[str], IO[bytes]]]:
        """What opens a file by its path from the folder that holds the events."""
        if not self._archive:
            yield lambda name: Path(self._file.parent, name).open("rb")  # noqa: SIM115
            return
        with self._archive.open() as members:

            def open_member(name: str) -> IO[bytes]:
                if (path := (self._file.parent / name).as_posix()) not in members:
                    raise FileNotFoundError(path)
                return members[path]()

            yield open_member

    def _events_file(self) -> PurePath:
        if not self._archive:
            return self.path / "events.txt" if self.path.is_dir() else self.path
        with self._archive.open() as members:
            paths = [PurePosixPath(name) for name in members if not name.endswith("/")]
        paths = [path for path in paths if not path.name.startswith(".")]
        texts = [path for path in paths if path.suffix.lower() in (".txt", ".csv", ".tsv", "")]
        names = [str(path) for path in texts if path.stem == "events"] or list(map(str, texts))
        if not names:
            raise ValueError("holds no text file; unzip it and name the recording inside")
        return PurePosixPath(names[0] if len(names) == 1 else self._choose_camera(names))

    @contextmanager
    def _text(self) -> Iterator[TextIO]:
        with self._folder() as open_file, ExitStack() as closing:
            is_plain = self._file is self.path and self.path.suffix.lower() != ".gz"
            file: Any = closing.enter_context(
                self._written_part() if is_plain else open_file(self._file.name)
            )
            if self.path.suffix.lower() == ".gz":
                on_cut = partial(self._notice_cut, "the stream's end was lost")
                file = io.BufferedReader(_UntilCut(gzip.GzipFile(fileobj=file), on_cut))
            with io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace") as text:
                yield text

    def _open(self) -> tuple[int, int] | None:
        is_zip = self.path.is_file() and self.path.suffix.lower() == ".zip"
        self._archive = Archive(self.path) if is_zip else None
        with self._salvaging(self._archive.cut if self._archive else None):
            return self._open_text()

    def _open_text(self) -> tuple[int, int] | None:
        self._file = self._events_file()
        with self._text() as text:
            layout = self._layout = find_layout(_lines(text))
        names = layout.names or []
        if self.options.columns:
            given = self.options.columns.split(",")
            names = given if any(map(time_units.named_unit, given)) else names
            layout.positions = columns.given_columns(self.options.columns)
        elif layout.names:
            layout.positions = columns.named_columns(layout.names) or []
        elif layout.width != 4:
            problem = f"line {layout.first_line} has {layout.width} values, not t, x, y and p"
            if layout.width < 4:
                raise ValueError(problem)
            raise OptionNeeded(f"{problem}; pass --columns, as in --columns _,t,x,y,p")
        else:
            layout.positions = [0, 1, 2, 3]
            for values in itertools.islice(self._columns(), 1):
                layout.positions = columns.guess_columns(np.stack(values, axis=1))
        layout.settled = True
        size = layout.size or self._frame_size()
        self._judge_values([names[at] if at < len(names) else "" for at in layout.times], size)
        return size

    def _layout_unit(self, t: np.ndarray) -> str | None:
        # Six decimals below a size line are rpg_e2vid's seconds, and ours.
        if self._layout.size and re.fullmatch(r"-?\d+\.\d{6}( \d+){3}", self._layout.first_row):
            return (
                None if time_units.ticks_in_milliseconds(t, "s") or t.max(initial=0) > 5e9 else "s"
            )
        return None

    def _columns(self) -> Iterator[Columns]:
        return (values for values, _, _ in self._parsed_blocks())

    def _parsed_blocks(self) -> Iterator[tuple[Columns, str, int]]:
        """Each block's columns, its text and the number of its first line."""
        layout = self._layout
        line, latest = layout.first_line, -np.inf
        with self._text() as text:
            for _ in itertools.islice(_lines(text), line - 1):
                pass
            while block := text.read(BLOCK_CHARACTERS):
                block += next(_lines(text), "")
                end = block.rfind("\n") + 1
                values, last = layout.parse(block[:end], line), block[end:]
                latest = values[2][-1] if len(values[2]) else latest
                following = line + block.count("\n")
                if last and self._is_cut(last, latest):
                    self._notice_cut(f"line {following} is incomplete and was left out")
                elif last:
                    values = layout.parse(block + "\n", line)
                yield values, block, line
                line = following

    def _is_cut(self, last_line: str, latest: float) -> bool:
        """Whether a last line with no line end stops short."""
        fields = self._layout.fields(last_line)
        if not fields:
            return False
        if "\0" in last_line or len(fields) <= max(self._layout.positions):
            return True
        if fields[-1][-1] in "+-eE":
            return True
        ends_in_time = self._layout.settled and self._layout.positions[2] == len(fields) - 1
        return (
            ends_in_time
            and fields[-1].replace(".", "", 1).isdecimal()
            and float(fields[-1]) < latest
        )

    def _place(self, event: int) -> str:
        for values, block, first_line in self._parsed_blocks():
            if event < len(values[0]):
                rows = self._layout.rows(block, first_line)
                return f"line {next(itertools.islice(rows, event, None))[0]}"
            event -= len(values[0])
        return "its end"

    def _listed_frames(self) -> list[lists.Stamp]:
        if self._file.name != "events.txt":
            return []
        with suppress(FileNotFoundError), self._folder() as open_file:
            with open_file("images.txt") as listing:
                lines = listing.read().decode("utf-8-sig").splitlines()
            return lists.parse_times(lines, "images.txt")
        return []

    def _pictures(self) -> Iterator[tuple[Decimal, np.ndarray]]:
        with self._folder() as open_file:
            for stamp, name in self._listed_frames():
                from e2vid.recordings.pictures import picture_in  # OpenCV is slow to import

                image = None
                with suppress(FileNotFoundError, IsADirectoryError), open_file(name or "") as file:
                    image = picture_in(file.read())
                if image is not None:
                    yield stamp, image
                elif not self.is_cut:
                    raise ValueError(f"{name or 'a frame'} is missing, or is not a picture")

    def _frame_size(self) -> tuple[int, int] | None:
        return next(((image.shape[1], image.shape[0]) for _, image in self._pictures()), None)

    def _frame_times_us(self) -> np.ndarray:
        frames = self._pictures() if self.is_cut else self._listed_frames()
        return lists.in_microseconds((stamp for stamp, _ in frames), self._unit, "images.txt")

    def _frames(self) -> Iterator[Frame]:
        for stamp, image in self._pictures():
            yield Frame(lists.in_microseconds([stamp], self._unit, "images.txt")[0], image)


def _lines(text: TextIO) -> Iterator[str]:
    while line := text.readline(MAX_LINE_CHARACTERS):
        if len(line) == MAX_LINE_CHARACTERS:
            raise ValueError(f"has a line of over {MAX_LINE_CHARACTERS} characters; is it text?")
        yield line
