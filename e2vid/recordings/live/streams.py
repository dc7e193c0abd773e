"""Pipes and growing files. A format's own reader judges their first bytes, and decodes the rest."""

import itertools
import os
import struct
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from e2vid.events import Events
from e2vid.recordings.containers.compression import MAX_BLOCK_BYTES
from e2vid.recordings.formats.aedat import aedat4
from e2vid.recordings.formats.prophesee.evt import TIME_HIGH
from e2vid.recordings.formats.prophesee.files import DatReader, RawReader
from e2vid.recordings.formats.text.files import MAX_LINE_CHARACTERS, TextReader
from e2vid.recordings.live.blocks import (
    BLOCK_BYTES,
    MAX_UNREAD_BYTES,
    POLL_S,
    Block,
    bytes_after,
    growing,
    piped,
)
from e2vid.recordings.reader import Batch, Options, Reader
from e2vid.recordings.strays import LONGEST_LIVE_RUN

HEAD_BYTES = 4096  # a header, and enough rows of text to judge their layout
MAX_STREAM_NUMBER = 63


def open_pipe(descriptor: int, name: str, options: Options) -> Reader:
    head = b""
    while len(head) < HEAD_BYTES and (data := os.read(descriptor, BLOCK_BYTES)):
        head += data
    if not head:
        raise ValueError(f"{name}: is empty")
    is_raw = head.startswith(b"%") and not head[:HEAD_BYTES].isascii()
    kind = _RawStream if is_raw else _TextStream
    if not is_raw and b"\0" in head:
        raise ValueError(f"{name}: is neither Prophesee RAW with its header nor text")
    blocks = itertools.chain([(0, head)], piped(descriptor, len(head)))
    return kind(Path(name), options, head, blocks)


def open_growing(path: Path, options: Options) -> Reader:
    if not path.is_file():
        raise FileNotFoundError(f"{path}: no such file")
    if not (kind := _BY_SUFFIX.get(path.suffix.lower())):
        raise ValueError(f"{path}: only {', '.join(_BY_SUFFIX)} files are read while they grow")
    while path.stat().st_size < HEAD_BYTES:
        time.sleep(POLL_S)
    with path.open("rb") as file:
        return kind(path, options, file.read(BLOCK_BYTES), growing(path))


class _Stream(Reader):
    longest_stray_run = LONGEST_LIVE_RUN
    _place = Reader._place  # finding a line would take a second reading

    def __init__(self, path: Path, options: Options, head: bytes, blocks: Iterator[Block]) -> None:
        self._head, self._blocks = head, blocks
        self._events = self._read_bytes = self._skipped_bytes = 0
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

    @property
    def skipped_events(self) -> int:
        """Those that were jumped over to keep up, estimated from their bytes."""
        return self._skipped_bytes * self._events // max(1, self._read_bytes)

    def chunks(self) -> Iterator[Events]:
        for events in super().chunks():
            self._events += len(events)
            yield events

    def _marked_blocks(self) -> Iterator[tuple[int, bytes, bool]]:
        """Each with whether it goes on from the one before."""
        expected = None
        for place, data in self._blocks:
            self._skipped_bytes += 0 if expected is None else place - expected
            self._read_bytes += len(data)
            yield place, data, place == expected
            expected = place + len(data)

    def _records(self, start: int, dtype: np.dtype) -> Iterator[np.ndarray]:
        spare, is_timed = b"", False
        for place, data, goes_on in self._marked_blocks():
            first_whole = max(start - place, (start - place) % dtype.itemsize)
            joined = spare + data if goes_on else data[first_whole:]
            records = np.frombuffer(joined, dtype, len(joined) // dtype.itemsize)
            spare = joined[records.nbytes :]
            if not (goes_on and is_timed):
                records = self._from_first_time(records)
            if is_timed := len(records) > 0 or (goes_on and is_timed):
                yield records

    def _from_first_time(self, records: np.ndarray) -> np.ndarray:
        return records


class _RawStream(_Stream, RawReader):
    def _batches(self) -> Iterator[Batch]:
        return self._decode()  # and gather no triggers, which would have no end

    def _from_first_time(self, records: np.ndarray) -> np.ndarray:
        """After a jump, the words before the next time word would get a stale time."""
        words = records if records.ndim == 1 else records[:, 1 - self._mask_half]
        times = np.flatnonzero(words >> (8 * words.itemsize - 4) == TIME_HIGH)
        return records[times.min(initial=len(records)) :]


class _DatStream(_Stream, DatReader):
    pass


class _TextStream(_Stream, TextReader):
    def _open(self) -> tuple[int, int] | None:
        self._head = self._head[: self._head.rfind(b"\n") + 1] or self._head
        return super()._open()

    def _batches(self) -> Iterator[Batch]:
        line = self._layout.first_line
        start = sum(map(len, self._head.splitlines(keepends=True)[: line - 1]))
        spare = b""
        for place, data, goes_on in self._marked_blocks():
            if goes_on:
                joined = spare + data
            else:
                joined = data[start - place :] if place <= start else data.partition(b"\n")[2]
            end = joined.rfind(b"\n") + 1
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
        unread = bytes_after(self.path, self._start)
        with self.path.open("rb") as file:
            while unread >= 8:
                file.seek(self._start)
                stream, length = struct.unpack("<II", file.read(8))
                self._closed = stream > MAX_STREAM_NUMBER  # this is the index, which comes last
                if self._closed or (unread := unread - 8 - length) < 0:
                    return
                if stream == self._streams[kind] and unread <= self._kept_bytes:
                    data = file.read(min(length, MAX_BLOCK_BYTES))
                    self._read_bytes += length
                    yield aedat4._Table(self._unpacked(data, self._start), 4)
                elif stream == self._streams[kind] and self._read_bytes:
                    self._skipped_bytes += length
                self._start += 8 + length


_BY_SUFFIX: dict[str, type[_Stream]] = {
    ".raw": _RawStream,
    ".dat": _DatStream,
    ".aedat4": _Aedat4Stream,
    **dict.fromkeys((".txt", ".csv", ".tsv"), _TextStream),
}
