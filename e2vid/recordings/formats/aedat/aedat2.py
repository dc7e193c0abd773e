"""AEDAT 2, from jAER: pairs of a big-endian address and time, of a DAVIS or a DVS128."""

import re
from collections.abc import Iterator

import numpy as np

from e2vid.recordings.reader import Batch, InterleavedReader
from e2vid.recordings.recording import Frame, pack_imu, pack_triggers
from e2vid.recordings.wrapping import WrappingClock

_HEADER_LINE = re.compile(rb"#[^\0-\x08\x0e-\x1f]*\n")
_SENSORS = {
    "davis240": (240, 180),
    "sbret": (240, 180),
    "davis346": (346, 260),
    "davis640": (640, 480),
    "davis208": (208, 192),
    "davis128": (128, 128),
    "dvs640": (640, 480),
    "dvs128": (128, 128),
    "tmpdiff128": (128, 128),
}
_NOT_A_CHANGE, _NOT_A_PIXEL, _EXTERNAL = 1 << 31, 1 << 11, 1 << 10
_FALLING_EDGE = 2
_RESET_READ, _SIGNAL_READ = 0, 1
_IMU_READING = _NOT_A_CHANGE | _NOT_A_PIXEL | _EXTERNAL
_IMU_RANGE = re.compile(rb'value="(?:Imu)?(Accel|Gyro)(?:ScaleG|FullScaleDegPerSec)(\d+)"')


class Aedat2Reader(InterleavedReader):
    format = "AEDAT 2"

    def _open(self) -> tuple[int, int] | None:
        chip = ""
        self._imu_ranges: dict[bytes, int] = {}  # in g and in degrees a second
        with self.path.open("rb") as file:
            version = file.readline(16).strip()
            if not version.startswith(b"#!AER-DAT2"):
                raise ValueError(f"starts with {version!r}; AEDAT 2 and AEDAT 4 are read")
            self._start = file.tell()
            while _HEADER_LINE.fullmatch(line := file.readline(1 << 20)):
                self._start = file.tell()
                if named := re.match(rb"# *AEChip: *(\S+)", line):
                    chip = named[1].decode(errors="replace").lower().rpartition(".")[2]
                if setting := _IMU_RANGE.search(line):
                    self._imu_ranges[setting[1]] = int(setting[2])
                if line.startswith((b"#End Of ASCII Header", b"#!END-HEADER")):
                    break
        self._is_dvs128 = chip.startswith(("dvs128", "tmpdiff128"))
        stated = next((size for name, size in _SENSORS.items() if name in chip), None)
        # Addresses count from the bottom right, so the size is needed to turn them round.
        if stated:
            self._corner = stated[0] - 1, stated[1] - 1
        elif self.options.width and self.options.height:
            self._corner = self.options.width - 1, self.options.height - 1
        else:
            self._corner = 0, 0
            lows = [(batch.x.min(initial=0), batch.y.min(initial=0)) for batch in self._decode()]
            right, bottom = -np.min([(0, 0), *lows], axis=0)
            self._corner = int(right), int(bottom)
        return stated

    def _pairs(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        clock = WrappingClock(31)  # writers go on past 2**31 from -2**31 or from 0
        for records in self._records(self._start, np.dtype((">u4", 2))):
            yield records[:, 0].astype(np.uint32), clock.unwrap(records[:, 1] & 0x7FFFFFFF)

    def _decode(self) -> Iterator[Batch]:
        right, bottom = self._corner
        for address, t in self._pairs():
            if self._is_dvs128:
                is_edge = address & 0x8000 != 0
                changes = np.flatnonzero(~is_edge)
                word = address.take(changes).view(np.int32)
                x, y, p = word >> 1 & 0x7F, word >> 8 & 0x7F, ~word & 1
            else:
                kind = address & (_NOT_A_CHANGE | _EXTERNAL)
                is_edge, changes = kind == _EXTERNAL, np.flatnonzero(kind == 0)
                word = address.take(changes).view(np.int32)
                x, y, p = word >> 12 & 0x3FF, word >> 22 & 0x1FF, word >> 11 & 1
            rising = (address[is_edge] & 7 != _FALLING_EDGE) | self._is_dvs128
            triggers = pack_triggers(t[is_edge], np.zeros(1, np.uint8), rising)
            yield Batch(right - x, bottom - y, t.take(changes), p, triggers)

    def _imu(self) -> Iterator[np.ndarray]:
        """A sample is 7 numbered readings in a row: 3 accelerations, the temperature, 3 rates."""
        full_scale = {b"Accel": 8, b"Gyro": 1000} | self._imu_ranges
        readings = np.empty((2, 0), np.int64)
        for address, t in self._pairs():
            found = address & _IMU_READING == _IMU_READING
            readings = np.c_[readings[:, -6:], np.stack([address[found], t[found]])]
            words, times = readings
            rows = np.flatnonzero(words[:-6] >> 28 & 7 == 0)[:, None] + np.arange(7)
            rows = rows[(words[rows] >> 28 & 7 == np.arange(7)).all(axis=1)]
            if len(rows) and len(self._imu_ranges) < 2:
                self._notice("states no range for its IMU; using jAER's default, 8 g and 1000°/s")
            axes = (words[rows] >> 12).astype(np.int16) / 2**15
            g, rates = axes[:, :3] * full_scale[b"Accel"], axes[:, 4:] * full_scale[b"Gyro"]
            yield pack_imu(times[rows[:, 0]], g, rates)

    def _frames(self) -> Iterator[Frame]:
        return (frame for frame, _ in self._exposed_frames())

    def _exposures_us(self) -> list[int]:
        return [exposure for _, exposure in self._exposed_frames()]

    def _exposed_frames(self) -> Iterator[tuple[Frame, int]]:
        """A DAVIS reads each pixel before and after the exposure. The drop is its brightness."""
        if self._is_dvs128:
            return
        width, height = self._corner[0] + 1, self._corner[1] + 1
        levels = np.full((2, height, width), -1, np.int16)
        times = np.zeros((2, height, width), np.int64)
        for address, t in self._pairs():
            found = np.flatnonzero(address & (_NOT_A_CHANGE | _NOT_A_PIXEL) == _NOT_A_CHANGE)
            address, t = address[found], t[found]
            kind, x, y = address >> 10 & 1, address >> 12 & 0x3FF, address >> 22 & 0x1FF
            if not len(found):
                continue
            if x.max() >= width or y.max() >= height:
                raise ValueError(f"a frame has pixels outside the {width}x{height} sensor")
            # A frame's last reading is in a corner. Frames with missing readings are left out.
            corner = (kind == _SIGNAL_READ) & (x % (width - 1) == 0) & (y % (height - 1) == 0)
            for part in np.split(np.arange(len(t)), np.flatnonzero(corner) + 1):
                at = kind[part], height - 1 - y[part], x[part]
                levels[at], times[at] = address[part] & 0x3FF, t[part]
                if levels.min() >= 0 and (times[_SIGNAL_READ] >= times[_RESET_READ]).all():
                    drop = (levels[_RESET_READ] - levels[_SIGNAL_READ]).clip(0)
                    start, end = times.min(axis=(1, 2))
                    yield Frame((start + end) // 2, (drop >> 2).astype(np.uint8)), end - start
                    levels[:] = -1
