"""Event Stream 2 (`.es`): events of five bytes, and between them single bytes that pass time."""

import struct
from collections.abc import Iterator

import numpy as np

from e2vid.recordings import reader
from e2vid.recordings.reader import Batch, Reader

_HEADER = struct.Struct("<12sB2xBHH")  # magic, version, type of events, width, height
_DVS, _ATIS = 1, 2
_EVENT = np.dtype([("step", "u1"), ("x", "<u2"), ("y", "<u2")])


def _markers(data: np.ndarray, lowest: int) -> np.ndarray:
    """Where the single bytes are. Within an event, a byte as high is part of a coordinate."""
    found: list[int] = []
    for at in np.flatnonzero(data >= lowest).tolist():
        if (at - len(found)) % _EVENT.itemsize == 0:
            found.append(at)
    return np.array(found, np.int64)


class EventStreamReader(Reader):
    format = "Event Stream"

    def _open(self) -> tuple[int, int] | None:
        with self.path.open("rb") as file:
            magic, version, kind, width, height = _HEADER.unpack(file.read(_HEADER.size))
        if (magic, version) != (b"Event Stream", 2):
            raise ValueError("is no Event Stream file of version 2")
        if kind not in (_DVS, _ATIS):
            raise ValueError(f"holds events of type {kind}, not brightness changes")
        self._is_atis = kind == _ATIS
        return width, height

    def _blocks(self) -> Iterator[bytes]:
        with self._written_part() as file:
            file.seek(_HEADER.size)
            while block := file.read(reader.CHUNK_EVENTS * _EVENT.itemsize):
                yield block

    def _batches(self) -> Iterator[Batch]:
        flags = 2 if self._is_atis else 1  # bits below an event's step in time
        now, rest = 0, np.empty(0, np.uint8)
        for block in self._blocks():
            data = np.concatenate([rest, np.frombuffer(block, np.uint8)])
            markers = _markers(data, 0xFC if self._is_atis else 0xFE)
            waits = (data[markers] & (1 << flags) - 1).astype(np.int64) * (0xFF >> flags)
            data = np.delete(data, markers) if len(markers) else data
            count = len(data) // _EVENT.itemsize
            whole, rest = np.split(data, [count * _EVENT.itemsize])
            events = whole.view(_EVENT)
            first_bytes = events["step"].copy()
            steps = np.zeros(count + 1, np.int64)  # the last is the wait after them
            steps[:-1] = first_bytes >> flags
            steps[0] += now
            np.add.at(steps, (markers - np.arange(len(markers))) // _EVENT.itemsize, waits)
            t = np.cumsum(steps, out=steps)
            now = t[-1]
            y = np.uint16(self.height - 1) - events["y"]  # the format counts rows from the bottom
            columns = events["x"].copy(), y, t[:-1], first_bytes >> flags - 1 & 1
            if self._is_atis:  # the others mark an exposure measurement
                yield Batch(*(column[first_bytes & 1 == 0] for column in columns))
            else:
                yield Batch(*columns)
        if len(rest) and not self.is_cut:
            self._notice_cut("the last event is incomplete and was left out")
