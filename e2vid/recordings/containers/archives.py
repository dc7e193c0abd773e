"""Zip archives, even those that were cut off before their directory, which comes last."""

import struct
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from e2vid.recordings.containers.written_part import WrittenPart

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
        self._members: list[zipfile.ZipInfo] = []
        self.cut: str | None = None  # where
        if not zipfile.is_zipfile(path):
            with WrittenPart(path) as file:
                self._members = list(_members(file, file.size))
            if not self._members:
                raise ValueError("is no zip archive")
            self.cut = f"after byte {file.size}"

    def open(self) -> zipfile.ZipFile:
        members = self._members

        class WithoutDirectory(zipfile.ZipFile):
            def _RealGetContents(self) -> None:
                self.filelist, self.NameToInfo = list(members), {m.filename: m for m in members}

        return (WithoutDirectory if self.cut else zipfile.ZipFile)(self._path)


def _members(file: BinaryIO, size: int) -> Iterator[zipfile.ZipInfo]:
    offset = 0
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
        member = zipfile.ZipInfo(name.decode("utf-8" if flags & _UTF8_NAME else "cp437"))
        member.header_offset, member.flag_bits, member.compress_type = offset, flags, method
        member.compress_size = min(packed if packed or gap >= 0 else size, size - start)
        # With no CRC and no limit, zipfile unpacks whatever is there.
        member.CRC = None  # type: ignore[assignment]
        member.file_size = member.compress_size if method == zipfile.ZIP_STORED else 1 << 62
        yield member
        if gap < 0:
            return
        offset = file.seek(start + packed + gap)


def _deflated_length(file: BinaryIO) -> int:
    stream, length = zlib.decompressobj(-zlib.MAX_WBITS), 0
    while not stream.eof and (data := file.read(_STEP_BYTES)):
        stream.decompress(data)
        length += len(data)
    return length - len(stream.unused_data)
