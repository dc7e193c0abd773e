"""Events as text: plain, gzipped or zipped, or with frames as in the Event-Camera Dataset."""

import gzip
import io
import itertools
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import PurePosixPath
from typing import Any, TextIO

import numpy as np

from e2vid.recordings import columns
from e2vid.recordings.containers.archives import Archive
from e2vid.recordings.formats.text.layout import find_layout
from e2vid.recordings.reader import Batch, Reader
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
            return self._file.readinto1(buffer)
        except EOFError:
            self._on_cut()
            return 0


class TextReader(Reader):
    format = "text"

    @contextmanager
    def _events_file(self) -> Iterator[Any]:
        """A `Path` or a `zipfile.Path`."""
        if self.path.is_dir():
            yield self.path / "events.txt"
        elif self._archive:
            with self._archive.open() as archive:
                yield zipfile.Path(archive, self._member(archive))
        else:
            yield self.path

    def _member(self, archive: zipfile.ZipFile) -> str:
        paths = [PurePosixPath(name) for name in archive.namelist() if not name.endswith("/")]
        paths = [path for path in paths if not path.name.startswith(".")]
        texts = [path for path in paths if path.suffix.lower() in (".txt", ".csv", ".tsv", "")]
        names = [str(path) for path in texts if path.stem == "events"] or list(map(str, texts))
        if not names:
            raise ValueError("holds no text file; unzip it and name the recording inside")
        return names[0] if len(names) == 1 else self._choose_camera(names)

    @contextmanager
    def _text(self) -> Iterator[TextIO]:
        with ExitStack() as closing:
            source = closing.enter_context(self._events_file())
            is_plain = source is self.path and self.path.suffix.lower() != ".gz"
            file: Any = closing.enter_context(
                self._written_part() if is_plain else source.open("rb")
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
        with self._text() as text:
            layout = self._layout = find_layout(_lines(text))
        time_name = ""
        if self.options.columns:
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
            for values, _ in itertools.islice(self._tables(), 1):
                layout.positions = columns.guess_columns(np.stack(values, axis=1))
        layout.settled = True
        if layout.names and layout.positions[2] < len(layout.names):
            time_name = layout.names[layout.positions[2]]
        self._unit = self._time_unit(time_name, (values[2] for values, _ in self._tables()))
        if layout.size is None:
            for _, image in self._frames():
                return image.shape[1], image.shape[0]
        return layout.size

    def _tables(self) -> Iterator[tuple[list[np.ndarray], Callable[[int], int]]]:
        """Each block's columns, and what finds the line of one of its rows."""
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
                yield values, partial(self._line_of, block, line)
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

    def _line_of(self, block: str, first_line: int, row: int) -> int:
        return next(itertools.islice(self._layout.rows(block, first_line), row, None))[0]

    def _batches(self) -> Iterator[Batch]:
        for (x, y, t, p), line_of in self._tables():
            yield Batch(x, y, columns.to_microseconds(t, self._unit), p, line_of=line_of)

    def _listed_frames(self, events: Any) -> Iterator[tuple[int, str]]:
        listing = events.parent / "images.txt"
        if events.name != "events.txt" or not listing.exists():
            return
        for number, line in enumerate(listing.read_text(encoding="utf-8-sig").splitlines(), 1):
            if line.strip() and not line.startswith("#"):
                try:
                    stamp, name = line.strip().split(maxsplit=1)
                    t = np.array(int(stamp) if stamp.isdecimal() else float(stamp))
                    yield int(columns.whole_microseconds(t, self._unit, "frames")[0]), name
                except ValueError:
                    raise ValueError(f"images.txt, line {number}: not a time and a file") from None

    def _frame_times_us(self) -> list[int]:
        with self._events_file() as events:
            frames = self._frames() if self.is_cut else self._listed_frames(events)
            return [t_us for t_us, _ in frames]

    def _frames(self) -> Iterator[Frame]:
        with self._events_file() as events:
            for t_us, name in self._listed_frames(events):
                from e2vid.recordings.pictures import decode_picture  # OpenCV is slow to import

                file = events.parent / name
                if file.exists() and (image := decode_picture(file)) is not None:
                    yield Frame(t_us, image)
                elif not self.is_cut:
                    raise ValueError(f"{name} is missing, or is not a picture")


def _lines(text: TextIO) -> Iterator[str]:
    while line := text.readline(MAX_LINE_CHARACTERS):
        if len(line) == MAX_LINE_CHARACTERS:
            raise ValueError(f"has a line of over {MAX_LINE_CHARACTERS} characters; is it text?")
        yield line
