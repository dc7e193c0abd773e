"""AEDAT 2, from jAER: pairs of a big-endian address and time."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from e2vid.recordings.formats.aedat import chip_size, read_header
from e2vid.recordings.reader import Batch, InterleavedReader
from e2vid.recordings.recording import Frame, OptionNeeded, pack_imu, pack_triggers
from e2vid.recordings.strays import allowed_strays
from e2vid.recordings.wrapping import WrappingClock

_NOT_A_CHANGE, _NOT_A_PIXEL, _EXTERNAL = 1 << 31, 1 << 11, 1 << 10
_FALLING_EDGE = 2
_RESET_READ, _SIGNAL_READ = 0, 1
_IMU_READING = _NOT_A_CHANGE | _NOT_A_PIXEL | _EXTERNAL
_IMU_RANGE = re.compile(r'value="(?:Imu)?(Accel|Gyro)(?:ScaleG|FullScaleDegPerSec)(\d+)"')
_DAVIS_SIZES = ((240, 180), (346, 260), (640, 480))


class _Addresses(NamedTuple):
    """Where a chip puts each field, as jAER's event extractors read them."""

    x: tuple[int, int]  # its lowest bit, and its mask
    y: tuple[int, int]
    polarity: int
    special: int = 0  # the bits that mark other things than a change of brightness
    trigger: int = -1  # their value in an external input's edge
    darker: int = 0
    turned: bool = True  # counted from the bottom right


_DAVIS = _Addresses((12, 0x3FF), (22, 0x1FF), 11, _NOT_A_CHANGE | _EXTERNAL, _EXTERNAL)
_DVS128 = _Addresses((1, 0x7F), (8, 0x7F), 0, 0x8000, 0x8000, darker=1)
_DVS640 = _Addresses((1, 0x3FF), (11, 0x3FF), 0)
_ADDRESSES = {
    "dvs1280x720": _Addresses((1, 0x7FF), (12, 0x3FF), 0),
    "dvs128": _DVS128,
    "tmpdiff128": _DVS128,
    "dvs640": _DVS640,
    "dvxplorer": _DAVIS._replace(turned=False),
}


class Aedat2Reader(InterleavedReader):
    format = "AEDAT 2"

    def _open(self) -> tuple[int, int] | None:
        with self.path.open("rb") as file:
            header = read_header(file)
            self._start = file.tell()
        if not header.startswith("#!AER-DAT2"):
            raise ValueError(f"starts with {header[:12]!r}; AEDAT 2, 3.1 and 4 are read")
        # In g and in degrees a second.
        self._imu_ranges = {sensor: int(top) for sensor, top in _IMU_RANGE.findall(header)}
        named = re.search(r"^# *AEChip: *(\S+)", header, re.MULTILINE)
        chip = named[1].lower().rpartition(".")[2] if named else ""
        if "cochlea" in chip:
            raise ValueError(f"was recorded from a silicon cochlea ({chip}), not a camera")
        is_simulated = "in v2e" in header
        size = chip_size(chip := chip or self._likely_chip(is_simulated))
        self._addresses = next((a for name, a in _ADDRESSES.items() if name in chip), _DAVIS)
        if not size and not self._is_like_davis():
            raise ValueError(f"holds the addresses of {chip or 'a chip'} that is no known camera")
        if is_simulated:  # v2e may mark its noise as external input
            self._addresses = self._addresses._replace(special=0, trigger=-1)
        width, height = size or (self.options.width, self.options.height)
        if not (width and height):
            width, height = size = self._davis_size()
            self.size_source = "coordinates"
            self._notice_size(width, height)
        self._corner = width - 1, height - 1
        return size

    def _first_changes(self) -> np.ndarray:
        address = next((address for address, _ in self._pairs()), np.empty(0, np.uint32))
        return address[address & _NOT_A_CHANGE == 0]

    def _is_like_davis(self) -> bool:
        address = self._first_changes()
        has_pixel = address >> 11 > 0
        uses_low_bits = has_pixel & (address & 0x3FF > 0)
        return bool(
            uses_low_bits.sum() <= len(address) / 10 and has_pixel.sum() >= len(address) / 2
        )

    def _likely_chip(self, is_simulated: bool) -> str:
        """Older jAER and v2e name none, but each chip leaves different bits unused."""
        address = self._first_changes()
        if self._is_like_davis():
            return ""
        low, high = np.percentile(address, (1, 99), method="nearest")
        if high < 1 << 16 and not is_simulated:
            # A cochlea's few channels would pass for the first rows.
            return "dvs128" if high - low >= 1 << 11 or len(address) < 1000 else ""
        return "dvs640" if high < 480 << 11 else ""

    def _davis_size(self) -> tuple[int, int]:
        """The smallest that holds the addresses. Turning them round needs the true size."""
        self._corner, count, outside = (0, 0), 0, np.zeros(len(_DAVIS_SIZES), int)
        for x, y, *_ in self._decode():
            count += len(x)
            outside += [np.count_nonzero((-x >= w) | (-y >= h)) for w, h in _DAVIS_SIZES]
        fitting = np.flatnonzero(outside <= allowed_strays(count))
        if not len(fitting):
            raise OptionNeeded("names no known camera; pass --width and --height")
        return _DAVIS_SIZES[fitting[0]]

    def _pairs(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        clock = WrappingClock(31)  # writers go on past 2**31 from -2**31 or from 0
        for records in self._records(self._start, np.dtype((">u4", 2))):
            yield records[:, 0].astype(np.uint32), clock.unwrap(records[:, 1] & 0x7FFFFFFF)

    def _decode(self) -> Iterator[Batch]:
        bits = self._addresses
        for address, t in self._pairs():
            kind = address & bits.special
            is_edge, changes = kind == bits.trigger, np.flatnonzero(kind == 0)
            word = address.take(changes).view(np.int32)
            x, y, p = (word >> shift & mask for shift, mask in (bits.x, bits.y, (bits.polarity, 1)))
            if bits.turned:
                x, y = self._corner[0] - x, self._corner[1] - y
            rising = (address[is_edge] & 7 != _FALLING_EDGE) | (bits is _DVS128)
            triggers = pack_triggers(t[is_edge], np.zeros(1, np.uint8), rising)
            yield Batch(x, y, t.take(changes), 1 - p if bits.darker else p, triggers)

    def _imu(self) -> Iterator[np.ndarray]:
        """A sample is 7 numbered readings in a row: 3 accelerations, the temperature, 3 rates."""
        full_scale = {"Accel": 8, "Gyro": 1000} | self._imu_ranges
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
            g, rates = axes[:, :3] * full_scale["Accel"], axes[:, 4:] * full_scale["Gyro"]
            yield pack_imu(times[rows[:, 0]], g, rates)

    def _frames(self) -> Iterator[Frame]:
        return (frame for frame, _ in self._exposed_frames())

    def _exposures_us(self) -> list[int]:
        return [exposure for _, exposure in self._exposed_frames()]

    def _exposed_frames(self) -> Iterator[tuple[Frame, int]]:
        """A DAVIS reads each pixel before and after the exposure. The drop is its brightness."""
        if self._addresses is not _DAVIS:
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
