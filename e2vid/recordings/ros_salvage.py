"""Walking a bag from its start, where a cut has left it in a state that rosbags refuses."""

import io
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import BinaryIO

from e2vid.recordings.compression import MAX_BLOCK_BYTES, unpacked

Stored = tuple[str, str, bytes]  # topic, message type, message

_BAG_MAGIC, _MCAP_MAGIC, _SQLITE_MAGIC = b"#ROSBAG V2.0\n", b"\x89MCAP0\r\n", b"SQLite format 3"
_BAG_MESSAGE, _BAG_CHUNK, _BAG_CONNECTION = b"\x02", b"\x05", b"\x07"
_MCAP_SCHEMA, _MCAP_CHANNEL, _MCAP_MESSAGE, _MCAP_CHUNK = b"\x03", b"\x04", b"\x05", b"\x06"


def can_salvage(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(16).startswith((_BAG_MAGIC, _MCAP_MAGIC, _SQLITE_MAGIC))


def whole_messages(path: Path) -> Iterator[Stored]:
    with path.open("rb") as file, suppress(EOFError, sqlite3.DatabaseError):
        magic = file.read(16)
        if magic.startswith(_BAG_MAGIC):
            file.seek(len(_BAG_MAGIC))
            yield from _bag(file, {})
        elif magic.startswith(_MCAP_MAGIC):
            file.seek(len(_MCAP_MAGIC))
            yield from _mcap(file, {}, {})
        else:
            yield from _database(path)


def _database(path: Path) -> Iterator[Stored]:
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as database:
        database.execute("PRAGMA writable_schema = ON")  # or SQLite refuses a file that is short
        topics = {row[0]: row[1:] for row in database.execute("SELECT id, name, type FROM topics")}
        for topic, data in database.execute("SELECT topic_id, data FROM messages ORDER BY id"):
            if topic not in topics:  # the rest of a page that was cut reads as zeros
                return
            yield *topics[topic], data


def _sized(file: BinaryIO, length_bytes: int = 4) -> bytes:
    """A block that follows its length."""
    prefix = file.read(length_bytes)
    length = int.from_bytes(prefix, "little")
    data = file.read(min(length, MAX_BLOCK_BYTES))
    if len(prefix) < length_bytes or len(data) < length:
        raise EOFError
    return data


def _records_left(file: BinaryIO) -> bool:
    more = bool(file.read(1))
    file.seek(-more, io.SEEK_CUR)
    return more


def _fields(header: bytes) -> dict[bytes, bytes]:
    file, fields = io.BytesIO(header), {}
    while _records_left(file):
        name, _, value = _sized(file).partition(b"=")
        fields[name] = value
    return fields


def _bag(file: BinaryIO, connections: dict[bytes, tuple[str, str]]) -> Iterator[Stored]:
    while _records_left(file):
        header = _fields(_sized(file))
        if b"op" not in header:
            raise EOFError
        if header[b"op"] == _BAG_CHUNK and header[b"compression"] == b"none":
            file.read(4)  # its records follow in the clear, even if its length was never written
            continue
        data = _sized(file)
        if header[b"op"] == _BAG_CHUNK:
            if not data:
                raise EOFError
            yield from _bag(
                io.BytesIO(unpacked(data, header[b"compression"].decode())), connections
            )
        elif header[b"op"] == _BAG_CONNECTION:
            connections[header[b"conn"]] = (
                header[b"topic"].decode(),
                _fields(data)[b"type"].decode(),
            )
        elif header[b"op"] == _BAG_MESSAGE:
            yield *connections[header[b"conn"]], data


def _mcap(
    file: BinaryIO, schemas: dict[bytes, str], channels: dict[bytes, tuple[str, str]]
) -> Iterator[Stored]:
    while kind := file.read(1):
        if kind == _MCAP_CHUNK:
            file.read(struct.calcsize("<QQQQI"))  # lengths, times and a checksum
            if method := _sized(file).decode():
                yield from _mcap(io.BytesIO(unpacked(_sized(file, 8), method)), schemas, channels)
            else:
                file.read(8)  # its records follow in the clear
            continue
        record = io.BytesIO(_sized(file, 8))
        key = record.read(2)
        if kind == _MCAP_SCHEMA:
            schemas[key] = _sized(record).decode()
        elif kind == _MCAP_CHANNEL:
            schema = schemas.get(record.read(2), "")
            channels[key] = _sized(record).decode(), schema
        elif kind == _MCAP_MESSAGE:
            yield *channels[key], record.getvalue()[struct.calcsize("<HIQQ") :]
