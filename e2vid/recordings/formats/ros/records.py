"""Walking a bag's records from its start.

rosbags refuses a bag that is cut off, and keeps a ROS 1 bag's whole index in memory.
"""

import io
import os
import shutil
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from e2vid.recordings.containers.compression import MAX_BLOCK_BYTES, unpacked
from e2vid.recordings.containers.written_part import WrittenPart

Stored = tuple[str, str, bytes]  # topic, message type, message
Connections = dict[bytes, tuple[str, str]]  # topic and message type, by number

_BAG_MAGIC, _MCAP_MAGIC, _SQLITE_MAGIC = b"#ROSBAG V2.0\n", b"\x89MCAP0\r\n", b"SQLite format 3"
_BAG_MESSAGE, _BAG_CHUNK, _BAG_CONNECTION = b"\x02", b"\x05", b"\x07"
_MCAP_SCHEMA, _MCAP_CHANNEL, _MCAP_MESSAGE, _MCAP_CHUNK = b"\x03", b"\x04", b"\x05", b"\x06"


def can_salvage(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(16).startswith((_BAG_MAGIC, _MCAP_MAGIC, _SQLITE_MAGIC))


def ros1_topics(path: Path) -> dict[str, str]:
    """Each topic's message type, from the index. Raises `EOFError` if that is not whole."""
    with path.open("rb") as file:
        if file.read(len(_BAG_MAGIC)) != _BAG_MAGIC:
            raise ValueError("is no ROS bag: it does not start with #ROSBAG V2.0")
        header = _fields(_sized(file))
        index, count = (int.from_bytes(header[k], "little") for k in (b"index_pos", b"conn_count"))
        if not index:
            raise EOFError
        file.seek(index)
        return dict(_connection(_fields(_sized(file)), _sized(file)) for _ in range(count))


def ros1_messages(path: Path, topic: str) -> Iterator[bytes]:
    """A topic's messages, from a bag that has its index."""
    with path.open("rb") as file:
        file.seek(len(_BAG_MAGIC))
        index = int.from_bytes(_fields(_sized(file))[b"index_pos"], "little")
        _sized(file)  # the header's padding
        connections: Connections = {}
        while (start := file.tell()) < index:
            try:
                yield from (data for _, _, data in _bag_record(file, connections, topic))
            except EOFError, KeyError, ValueError:
                raise ValueError(f"the record at byte {start} is damaged") from None


def whole_messages(path: Path) -> Iterator[Stored]:
    """Every message before the cut."""
    with WrittenPart(path) as file, suppress(EOFError, sqlite3.DatabaseError):
        magic = file.read(16)
        if magic.startswith(_BAG_MAGIC):
            file.seek(len(_BAG_MAGIC))
            yield from _bag(file, {})
        elif magic.startswith(_MCAP_MAGIC):
            file.seek(len(_MCAP_MAGIC))
            yield from _mcap(file, {}, {})
        else:
            with _in_whole_pages(path, file.size, page_code=file.read(2)) as whole:
                yield from _database(whole)


@contextmanager
def _in_whole_pages(path: Path, size: int, page_code: bytes) -> Iterator[Path]:
    """SQLite fills a page that was cut with zeros, which would pass for the end of a message."""
    page = max(int.from_bytes(page_code), 1)
    if not (spare := size % (1 << 16 if page == 1 else page)):
        yield path
        return
    with TemporaryDirectory() as folder:
        os.truncate(copy := Path(shutil.copyfile(path, Path(folder, path.name))), size - spare)
        yield copy


def _database(path: Path) -> Iterator[Stored]:
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as database:
        database.execute("PRAGMA writable_schema = ON")  # or SQLite refuses a file that is short
        topics = {row[0]: row[1:] for row in database.execute("SELECT id, name, type FROM topics")}
        for topic, data in database.execute("SELECT topic_id, data FROM messages ORDER BY id"):
            if topic not in topics:  # a row that a power cut left as zeros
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


@lru_cache(maxsize=256)
def _fields(header: bytes) -> dict[bytes, bytes]:
    fields, end = {}, 0
    while end < len(header):
        start = end + 4
        end = start + int.from_bytes(header[end:start], "little")
        name, _, value = header[start:end].partition(b"=")
        if not name:
            raise EOFError
        fields[name] = value
    return fields


def _connection(header: dict[bytes, bytes], data: bytes) -> tuple[str, str]:
    return header[b"topic"].decode(), _fields(data)[b"type"].decode()


def _bag(file: BinaryIO, connections: Connections, topic: str | None = None) -> Iterator[Stored]:
    while _records_left(file):
        yield from _bag_record(file, connections, topic)


def _bag_record(file: BinaryIO, connections: Connections, topic: str | None) -> Iterator[Stored]:
    """The messages in the next record that are of `topic`, or of any."""
    stored = _sized(file)
    # Without its time, which comes last, a message's header is one that was parsed before.
    header = _fields(stored[:-8] if stored[-13:-8] == b"time=" else stored)
    if b"op" not in header:
        raise EOFError
    if header[b"op"] == _BAG_MESSAGE and topic in (None, connections[header[b"conn"]][0]):
        yield *connections[header[b"conn"]], _sized(file)
    elif header[b"op"] == _BAG_CONNECTION:
        connections[header[b"conn"]] = _connection(header, _sized(file))
    elif header[b"op"] != _BAG_CHUNK:
        file.seek(int.from_bytes(file.read(4), "little"), io.SEEK_CUR)
    elif header[b"compression"] == b"none":
        file.read(4)  # its records follow in the clear, even if its length was never written
    elif data := _sized(file):
        records = unpacked(data, header[b"compression"].decode())
        yield from _bag(io.BytesIO(records), connections, topic)
    else:
        raise EOFError


def _mcap(file: BinaryIO, schemas: dict[bytes, str], channels: Connections) -> Iterator[Stored]:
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
