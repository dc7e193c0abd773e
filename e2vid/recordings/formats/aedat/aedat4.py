"""AEDAT 4, from iniVation's DV software: compressed packets, each a FlatBuffers table.

faery is not used here because it turns a clock reset into one endless instant without a word,
and refuses a file that is cut off inside its index.
"""

import struct
from collections.abc import Iterator
from xml.etree import ElementTree

import numpy as np

from e2vid.recordings.containers.compression import MAX_BLOCK_BYTES, unpacked
from e2vid.recordings.containers.written_part import WrittenPart
from e2vid.recordings.reader import Batch, Reader, joined
from e2vid.recordings.recording import TRIGGER, Frame, pack_imu

MAGIC = b"#!AER-DAT4.0\r\n"
_COMPRESSIONS = ("none", "lz4", "lz4", "zstd", "zstd")
EVENT = np.dtype({"names": list("txyp"), "formats": ["<i8", "<i2", "<i2", "u1"], "itemsize": 16})
RISING, FALLING, PULSE = 1, 2, 3  # of the external input
_PIXELS = {0: ("u1", 1), 2: ("<u2", 1), 16: ("u1", 3), 24: ("u1", 4)}  # by OpenCV's type number


class _Table:
    """A FlatBuffers table. Its fields are numbered in the order of the schema."""

    def __init__(self, data: bytes, pointer: int) -> None:
        self._data = data
        self._at = pointer + self._read("I", pointer)
        self._index = self._at - self._read("i", self._at)

    def _read(self, kind: str, position: int) -> int:
        return struct.unpack_from("<" + kind, self._data, position)[0]

    def _offset(self, field: int) -> int:
        entry = 4 + 2 * field
        return self._read("H", self._index + entry) if entry < self._read("H", self._index) else 0

    def number(self, field: int, kind: str, default: int = 0) -> int:
        offset = self._offset(field)
        return self._read(kind, self._at + offset) if offset else default

    def _vector(self, field: int) -> tuple[int, int]:
        if not (offset := self._offset(field)):
            return 0, 0
        start = self._at + offset + self.number(field, "I")
        return self._read("I", start), start + 4

    def array(self, field: int, dtype: np.dtype | str) -> np.ndarray:
        return np.frombuffer(self._data, dtype, *self._vector(field))

    def tables(self, field: int) -> Iterator[_Table]:
        count, start = self._vector(field)
        return (_Table(self._data, start + 4 * index) for index in range(count))


class Aedat4Reader(Reader):
    format = "AEDAT 4"

    def _open(self) -> tuple[int, int] | None:
        with self.path.open("rb") as file:
            if file.read(len(MAGIC)) != MAGIC:
                raise ValueError("is no AEDAT 4 file: it does not start with #!AER-DAT4.0")
            header = _Table(file.read(min(int.from_bytes(file.read(4), "little"), 1 << 24)), 0)
            self._start = file.tell()
        self._compression = _COMPRESSIONS[header.number(0, "i")]
        self._end = header.number(1, "q", default=-1)  # where the index starts, once it is written
        streams = {
            int(node.attrib["name"]): {item.get("key"): item.text for item in node.iter("attr")}
            for node in ElementTree.fromstring(header.array(2, "u1").tobytes()).iterfind(
                "node/node"
            )
        }
        events = {key: info for key, info in streams.items() if info["typeIdentifier"] == "EVTS"}
        if not events:
            raise ValueError("holds no events")
        names = {
            f"{info.get('source') or 'camera'}:{info.get('originalOutputName') or 'events'}": key
            for key, info in events.items()
        }
        if len(names) < len(events):
            names = {f"{info.get('source') or 'stream'}:{key}": key for key, info in events.items()}
        chosen = names[self._choose_camera(list(names))]
        self._streams = {
            info["typeIdentifier"]: key
            for key, info in sorted(streams.items(), reverse=True)
            if len(events) == 1 or info.get("source") == events[chosen].get("source")
        } | {"EVTS": chosen}
        # jAER counts rows from the bottom, and leaves its frames' 10 bits unscaled.
        self._from_jaer = (events[chosen].get("originalModuleName") or "").lower() == "jaer"
        return int(events[chosen]["sizeX"] or 0), int(events[chosen]["sizeY"] or 0)

    def _packets(self, kind: str) -> Iterator[_Table]:
        if kind not in self._streams:
            return
        with WrittenPart(self.path) as file:
            position, size = self._start, file.size
            while position < (size if self._end < 0 else self._end):
                file.seek(position)
                stream, length = struct.unpack("<iI", file.read(8).ljust(8, b"\xff"))
                if not length or position + 8 + length > size:
                    if 0 <= self._end <= size:
                        raise ValueError(f"the packet at byte {position} is damaged")
                    self._notice_cut(f"all from byte {position} on was lost")
                    return
                if stream == self._streams[kind]:
                    yield _Table(
                        self._unpacked(file.read(min(length, MAX_BLOCK_BYTES)), position), 4
                    )
                position += 8 + length

    def _unpacked(self, data: bytes, position: int) -> bytes:
        try:
            return unpacked(data, self._compression)
        except ValueError as error:
            raise ValueError(f"the packet at byte {position} {error}") from None

    def _batches(self) -> Iterator[Batch]:
        packets = (table.array(0, "V16").view(np.uint8).data for table in self._packets("EVTS"))
        for events in joined(packets, EVENT):
            y = self.height - 1 - events["y"] if self._from_jaer else events["y"].copy()
            yield Batch(events["x"].copy(), y, events["t"].copy(), events["p"].copy())

    def _frame_tables(self) -> Iterator[tuple[int, int, _Table]]:
        """Each frame's time, exposure and table."""
        for table in self._packets("FRME"):
            start, end, exposure = (table.number(field, "q") for field in (3, 4, 11))
            if end:
                yield (start + end) // 2, exposure or end - start, table
            else:  # newer files stamp the exposure's start and give its length
                yield table.number(0, "q") + exposure // 2, exposure, table

    def _frame_times_us(self) -> list[int]:
        return [t_us for t_us, _, _ in self._frame_tables()]

    def _exposures_us(self) -> list[int]:
        return [exposure for _, exposure, _ in self._frame_tables()]

    def _frames(self) -> Iterator[Frame]:
        for t_us, _, table in self._frame_tables():
            dtype, channels = _PIXELS[table.number(5, "b")]
            shape = table.number(7, "h"), table.number(6, "h"), channels
            image = table.array(10, "u1").view(dtype).reshape(shape)
            if self._from_jaer:
                is_unscaled = image.itemsize == 2 and image.max() < 1 << 10
                image = image[::-1] << (6 if is_unscaled else 0)
            yield Frame(t_us, image.copy())

    def _imu(self) -> Iterator[np.ndarray]:
        for table in self._packets("IMUS"):
            samples = list(table.tables(0))
            t_us = np.array([sample.number(0, "q") for sample in samples])
            axes = np.array([[s.number(field, "f") for field in range(2, 8)] for s in samples])
            yield pack_imu(t_us, *np.hsplit(axes.reshape(-1, 6), 2))

    def _read_triggers(self) -> np.ndarray:
        signals = [
            (trigger.number(0, "q"), trigger.number(1, "b"))
            for table in self._packets("TRIG")
            for trigger in table.tables(0)
        ]
        external = [(t, source) for t, source in signals if source in (RISING, FALLING, PULSE)]
        return np.array([(t, 0, source != FALLING) for t, source in external], TRIGGER)
