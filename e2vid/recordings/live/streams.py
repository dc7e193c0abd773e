"""Pipes and growing files. A format's own reader judges their first bytes, and decodes the rest."""

import itertools
import logging
import os
import struct
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from e2vid.recordings.containers.compression import MAX_BLOCK_BYTES
from e2vid.recordings.formats.aedat import aedat4
from e2vid.recordings.formats.prophesee.files import DatReader, RawReader
from e2vid.recordings.formats.text.files import MAX_LINE_CHARACTERS, TextReader
from e2vid.recordings.reader import Batch, Options, Reader
from e2vid.recordings.strays import LONGEST_LIVE_RUN

HEAD_BYTES = 4096  # a header, and enough rows of text to judge their layout
BLOCK_BYTES = 1 << 18
SMALL_BLOCK_BYTES = 1 << 14
MAX_UNREAD_BYTES = 1 << 24
MAX_STREAM_NUMBER = 63
POLL_S = 0.004

Block = tuple[int, bytes]  # with its place in the stream, which shows where some was skipped

logger = logging.getLogger(__name__)


def open_pipe(descriptor: int, name: str, options: Options) -> Reader:
    blocks, head = _piped(descriptor), b""
    while len(head) < HEAD_BYTES and (block := next(blocks, None)):
        head += block[1]
    if not head:
        raise ValueError(f"{name}: is empty")
    is_raw = head.startswith(b"%") and not head[:HEAD_BYTES].isascii()
    kind = _RawStream if is_raw else _TextStream
    if not is_raw and b"\0" in head:
        raise ValueError(f"{name}: is neither Prophesee RAW with its header nor text")
    return kind(Path(name), options, head, itertools.chain([(0, head)], blocks))


def open_growing(path: Path, options: Options) -> Reader:
    if not path.is_file():
        raise FileNotFoundError(f"{path}: no such file")
    if not (kind := _BY_SUFFIX.get(path.suffix.lower())):
        raise ValueError(f"{path}: only {', '.join(_BY_SUFFIX)} files are read while they grow")
    while path.stat().st_size < HEAD_BYTES:
        time.sleep(POLL_S)
    with path.open("rb") as file:
        return kind(path, options, file.read(BLOCK_BYTES), _growing(path))


def _piped(descriptor: int) -> Iterator[Block]:
    place = 0
    # Not sys.stdin, whose lock a thread that waits here would hold at exit.
    while data := os.read(descriptor, BLOCK_BYTES):
        yield place, data
        place += len(data)
        if len(data) < SMALL_BLOCK_BYTES:
            time.sleep(POLL_S)  # decoding costs nearly as much for a small block as for a large one


def _unread(path: Path, place: int) -> int:
    if (count := path.stat().st_size - place) < 0:
        raise ValueError("became shorter; was it replaced?")
    return count


def _growing(path: Path) -> Iterator[Block]:
    """From just before its present end, for ever."""
    with path.open("rb", buffering=0) as file:
        file.seek(max(0, _unread(path, 0) - BLOCK_BYTES))
        while True:
            if (unread := _unread(path, file.tell())) > MAX_UNREAD_BYTES:
                logger.warning("%s: grows faster than it is read; skipped %d bytes", path, unread)
                file.seek(unread, os.SEEK_CUR)
            place, data = file.tell(), file.read(BLOCK_BYTES)
            if data:
                yield place, data
            if len(data) < BLOCK_BYTES:
                time.sleep(POLL_S)


class _Stream(Reader):
    longest_stray_run = LONGEST_LIVE_RUN
    _place = Reader._place  # finding a line would take a second reading

    def __init__(self, path: Path, options: Options, head: bytes, blocks: Iterator[Block]) -> None:
        self._head, self._blocks = head, blocks
        super().__init__(path, options)

    def _open(self) -> tuple[int, int] | None:
        name = self.path
        with TemporaryDirectory() as folder:
            self.path = Path(folder) / name.name
            self.path.write_bytes(self._head)
            try:
                size = super()._open()
            finally:
                self.path = name
        if not (size or self.options.width):
            raise ValueError("states no sensor size; pass --width and --height")
        return size

    def _records(self, start: int, dtype: np.dtype) -> Iterator[np.ndarray]:
        expected, spare = None, b""
        for place, data in self._blocks:
            first_whole = max(start - place, (start - place) % dtype.itemsize)
            joined = spare + data if place == expected else data[first_whole:]
            count = len(joined) // dtype.itemsize
            if joined:
                expected, spare = place + len(data), joined[count * dtype.itemsize :]
            if count:
                yield np.frombuffer(joined, dtype, count)


class _RawStream(_Stream, RawReader):
    def _batches(self) -> Iterator[Batch]:
        return self._decode()  # and gather no triggers, which would have no end


class _DatStream(_Stream, DatReader):
    pass


class _TextStream(_Stream, TextReader):
    def _open(self) -> tuple[int, int] | None:
        self._head = self._head[: self._head.rfind(b"\n") + 1] or self._head
        return super()._open()

    def _batches(self) -> Iterator[Batch]:
        line = self._layout.first_line
        start = sum(map(len, self._head.splitlines(keepends=True)[: line - 1]))
        expected, spare = None, b""
        for place, data in self._blocks:
            if place == expected:
                joined = spare + data
            else:
                joined = data[start - place :] if place <= start else data.partition(b"\n")[2]
            expected, end = place + len(data), joined.rfind(b"\n") + 1
            if len(spare := joined[end:]) > MAX_LINE_CHARACTERS:
                raise ValueError(f"line {line} has over {MAX_LINE_CHARACTERS} characters")
            text = joined[:end].replace(b"\r", b"").decode("utf-8-sig", errors="replace")
            yield self._batch(self._layout.parse(text, line))
            line += text.count("\n")


class _Aedat4Stream(_Stream, aedat4.Aedat4Reader):
    _closed = False

    def _batches(self) -> Iterator[Batch]:
        self._kept_bytes = BLOCK_BYTES
        while not self._closed:
            yield from super()._batches()
            self._kept_bytes = MAX_UNREAD_BYTES
            time.sleep(POLL_S)

    def _packets(self, kind: str) -> Iterator[aedat4._Table]:
        """Those written since the last call. Only their lengths lead from one to the next."""
        unread = _unread(self.path, self._start)
        with self.path.open("rb") as file:
            while unread >= 8:
                file.seek(self._start)
                stream, length = struct.unpack("<II", file.read(8))
                self._closed = stream > MAX_STREAM_NUMBER  # this is the index, which comes last
                if self._closed or (unread := unread - 8 - length) < 0:
                    return
                if stream == self._streams[kind] and unread <= self._kept_bytes:
                    data = file.read(min(length, MAX_BLOCK_BYTES))
                    yield aedat4._Table(self._unpacked(data, self._start), 4)
                self._start += 8 + length


_BY_SUFFIX: dict[str, type[_Stream]] = {
    ".raw": _RawStream,
    ".dat": _DatStream,
    ".aedat4": _Aedat4Stream,
    **dict.fromkeys((".txt", ".csv", ".tsv"), _TextStream),
}
