"""Zip archives, even those that were cut off before their directory, which comes last."""

import io
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, BinaryIO

from e2vid.recordings.containers.written_part import WrittenPart

Openers = dict[str, Callable[[], IO[bytes]]]  # by the member's name

_MEMBER_MAGIC = b"PK\3\4"
_HEADER = struct.Struct("<4s2xHH8xI4xHH")  # magic, flags, method, packed size, name's, extra's
_SIZE_FOLLOWS_DATA, _UTF8_NAME = 0x8, 0x800
_SIZE_IN_EXTRA, _ZIP64_EXTRA = 0xFFFFFFFF, b"\1\0\x10\0"
_LONGEST_DESCRIPTOR = 24
_STEP_BYTES = 1 << 16


class Archive:
    """Opens a zip file, as often as needed. If it was `cut`, its last member may stop short."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.cut: str | None = None  # where
        if not zipfile.is_zipfile(path):
            with WrittenPart(path) as file:
                self._found: Openers = {
                    name: partial(_open_member, path, *place)
                    for name, place in _members(file, file.size)
                }
            if not self._found:
                raise ValueError("is no zip archive")
            self.cut = f"after byte {file.size}"

    @contextmanager
    def open(self) -> Iterator[Openers]:
        if self.cut:
            yield self._found
        else:
            with zipfile.ZipFile(self._path) as archive:
                yield {name: partial(archive.open, name) for name in archive.namelist()}


def _open_member(path: Path, start: int, end: int, method: int) -> IO[bytes]:
    if method not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"is compressed with zip method {method}, which is read only when whole")
    return io.BufferedReader(_Member(path, start, end, method == zipfile.ZIP_DEFLATED))


class _Member(io.RawIOBase):
    """As much as unpacks from the bytes between `start` and `end`."""

    def __init__(self, path: Path, start: int, end: int, deflated: bool) -> None:
        self._file, self._start, self._end, self._deflated = path.open("rb"), start, end, deflated
        self._rewind()

    def _rewind(self) -> None:
        self._file.seek(self._start)
        self._stream, self._position = zlib.decompressobj(-zlib.MAX_WBITS), 0

    def _packed(self, count: int) -> bytes:
        return self._file.read(min(count, self._end - self._file.tell()))

    def readinto(self, buffer: Any) -> int:
        data = b"" if self._deflated else self._packed(len(buffer))
        while self._deflated and not data and not self._stream.eof:
            packed = self._stream.unconsumed_tail or self._packed(_STEP_BYTES)
            data = self._stream.decompress(packed, len(buffer))
            if not packed:
                break
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        target = offset + self._position * (whence == io.SEEK_CUR)
        if target < self._position:
            self._rewind()
        while self._position < target and self.read(min(_STEP_BYTES, target - self._position)):
            pass
        return self._position

    def readable(self) -> bool:
        return True

    seekable = readable

    def close(self) -> None:
        self._file.close()
        super().close()


def _members(file: BinaryIO, size: int) -> Iterator[tuple[str, tuple[int, int, int]]]:
    """Each member's name, with where its data start and end and how they are compressed."""
    while len(header := file.read(_HEADER.size)) == _HEADER.size:
        magic, flags, method, packed, name_length, extra_length = _HEADER.unpack(header)
        name, extra = file.read(name_length), file.read(extra_length)
        if magic != _MEMBER_MAGIC or (start := file.tell()) >= size:
            return
        if packed == _SIZE_IN_EXTRA:
            packed = int.from_bytes(extra.partition(_ZIP64_EXTRA)[2][8:16], "little")
        if flags & _SIZE_FOLLOWS_DATA and method == zipfile.ZIP_DEFLATED:
            packed = _deflated_length(file)
        # A member that was still being written has a size of 0, and no other follows it.
        file.seek(start + packed)
        following = file.read(_LONGEST_DESCRIPTOR * bool(flags & _SIZE_FOLLOWS_DATA) + 4)
        gap = following.find(_MEMBER_MAGIC)
        end = min(start + packed, size) if packed or gap >= 0 else size
        yield name.decode("utf-8" if flags & _UTF8_NAME else "cp437"), (start, end, method)
        if gap < 0:
            return
        file.seek(start + packed + gap)


def _deflated_length(file: BinaryIO) -> int:
    stream, length = zlib.decompressobj(-zlib.MAX_WBITS), 0
    while not stream.eof and (data := file.read(_STEP_BYTES)):
        stream.decompress(data)
        length += len(data)
    return length - len(stream.unused_data)
