"""AEDAT 3.1, from cAER and in DVS Gesture: packets, each of one type of libcaer's records."""

import re
import struct
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

import numpy as np

from e2vid.recordings.containers.compression import MAX_BLOCK_BYTES
from e2vid.recordings.formats.aedat import chip_size, read_header
from e2vid.recordings.reader import Batch, Reader, joined
from e2vid.recordings.recording import TRIGGER, Frame, pack_imu, pack_triggers

# Type, source, bytes in a record, the clock's overflows, room for records, and their number.
_PACKET = struct.Struct("<HHI4xIII4x")
_SPECIAL, _POLARITY, _FRAME, _IMU = range(4)
# The lowest bit of each record says whether it is valid.
_PAIR = np.dtype([("info", "<u4"), ("t", "<i4")])
_IMU_SAMPLE = np.dtype([*_PAIR.descr, ("g", "<f4", 3), ("rates", "<f4", 3), ("celsius", "<f4")])
_FRAME_START = struct.Struct("<I8x4i8x")  # flags, the exposure's start and end, width, height
_RISING, _FALLING, _PULSE = 2, 3, 4  # of the external input


class Aedat3Reader(Reader):
    format = "AEDAT 3.1"

    def _open(self) -> tuple[int, int] | None:
        with self.path.open("rb") as file:
            header = read_header(file)
            self._start = file.tell()
        if (form := re.search(r"#Format: *(\S+)", header)) and form[1].upper() != "RAW":
            raise ValueError(f"is compressed as {form[1]}; of AEDAT 3.1, only RAW is read")
        sources = re.findall(r"#Source (\d+): *(.*\S)", header)
        names = {f"{chip}:{number}": int(number) for number, chip in sources}
        self._source = names[self._choose_camera(list(names))] if names else None
        # A file that was recorded from a file lists the camera as an earlier source.
        return chip_size(self.camera or "") or chip_size(header)

    def _packets(self, wanted: int) -> Iterator[tuple[int, int, bytes]]:
        """Each packet's time base, the bytes in a record, and its whole records."""
        with self._written_part() as file:
            position = self._start
            while position < file.size:
                file.seek(position)
                start = file.read(_PACKET.size).ljust(_PACKET.size, b"\0")
                kind, source, size, overflows, room, count = _PACKET.unpack(start)
                end = position + _PACKET.size + size * room
                if end > file.size and not file.zeros:
                    self._notice_cut(f"the end of the packet at byte {position} was lost")
                elif end <= file.size and not (size and count <= room):
                    raise ValueError(f"the packet at byte {position} is damaged")
                if kind == wanted and size and self._source in (source, None):
                    data = file.read(min(size * count, MAX_BLOCK_BYTES))
                    yield overflows << 31, size, data[: len(data) // size * size]
                position = end

    def _valid_records(self, kind: int, dtype: np.dtype) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Runs of records, with their times."""
        for base, packets in groupby(self._packets(kind), itemgetter(0)):
            for records in joined((data for _, _, data in packets), dtype):
                valid = records["info"] & 1 > 0
                records = records if valid.all() else records[valid]
                yield records, records["t"] + np.int64(base)

    def _batches(self) -> Iterator[Batch]:
        for records, t in self._valid_records(_POLARITY, _PAIR):
            address = records["info"].copy()
            yield Batch(address >> 17, address >> 2 & 0x7FFF, t, address >> 1 & 1)

    def _read_triggers(self) -> np.ndarray:
        found = [np.empty(0, TRIGGER)]
        for records, t in self._valid_records(_SPECIAL, _PAIR):
            kinds = records["info"] >> 1 & 0x7F
            edges = np.isin(kinds, (_RISING, _FALLING, _PULSE))
            found.append(pack_triggers(t[edges], np.zeros(1, np.uint8), kinds[edges] != _FALLING))
        return np.concatenate(found)

    def _imu(self) -> Iterator[np.ndarray]:
        for samples, t in self._valid_records(_IMU, _IMU_SAMPLE):
            yield pack_imu(t, samples["g"], samples["rates"])

    def _exposed_frames(self) -> Iterator[tuple[Frame, int]]:
        for base, size, data in self._packets(_FRAME):
            for at in range(0, len(data), size):
                flags, start, end, width, height = _FRAME_START.unpack_from(data, at)
                if flags & 1:
                    count = height * width * (flags >> 1 & 7)
                    pixels = np.frombuffer(data, "<u2", count, at + _FRAME_START.size)
                    bgr = pixels.reshape(height, width, -1)[..., 2::-1]
                    yield Frame(base + (start + end) // 2, bgr), end - start

    def _frames(self) -> Iterator[Frame]:
        return (frame for frame, _ in self._exposed_frames())

    def _exposures_us(self) -> list[int]:
        return [exposure for _, exposure in self._exposed_frames()]
