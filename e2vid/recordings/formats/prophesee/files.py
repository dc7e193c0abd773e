"""Prophesee's `.raw` and `.dat` files."""

import re
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from e2vid.recordings.formats.prophesee.evt import TIME_HIGH, Evt2Decoder, Evt3Decoder
from e2vid.recordings.reader import Batch, InterleavedReader, Reader
from e2vid.recordings.wrapping import WrappingClock

_HEADER_LINE = re.compile(rb"%[ \t]*([^\0-\x20]*)[ \t]*([^\0-\x08\x0a-\x1f]*)\r?\n")
_ENCODINGS = {
    **dict.fromkeys(("2.0", "evt2"), "EVT 2"),
    **dict.fromkeys(("2.1", "evt21"), "EVT 2.1"),
    **dict.fromkeys(("3.0", "evt3"), "EVT 3"),
}
# Older headers give no size, but name the sensor.
_SENSORS = {
    "genx320": (320, 320),
    "gen3": (640, 480),
    "gen4": (1280, 720),
    "imx636": (1280, 720),
    "imx646": (1280, 720),
}
# The oldest give only the system's number, for which Metavision assumes these.
_SYSTEMS = {
    **dict.fromkeys((21, 23, 25, 28, 29, 33, 34, 35, 41, 151, 153, 161, 162), ("evt2", (640, 480))),
    **dict.fromkeys((26, 31, 39), ("evt2", (1280, 720))),
    **dict.fromkeys((30, 46, 48, 49, 50), ("evt3", (1280, 720))),
    40: ("evt3", (640, 480)),
}
_DAT_CHANGE_TYPES = (0x00, 0x0C)


def _read_header(file: BinaryIO) -> dict[str, str]:
    """The `% key value` lines, in lower case. Leaves the file at the first byte after them."""
    header: dict[str, str] = {}
    while "end" not in header:
        start = file.tell()
        line = _HEADER_LINE.fullmatch(file.readline(1 << 16))
        # An event may begin with "%" too, but seldom goes on like a line of text.
        if not line or (len(line[0]) < 6 and line[0] not in (b"% end\n", b"% \n")):
            file.seek(start)
            break
        key, value = (part.decode(errors="replace").lower().strip() for part in line.groups())
        header[key] = value
    if not header:
        raise ValueError("is no Prophesee recording: it lacks the header lines that start with %")
    header["format"], *settings = header.get("format", "").split(";")
    return header | dict(setting.partition("=")[::2] for setting in settings)


def _header_size(header: dict[str, str]) -> tuple[int, int] | None:
    for size in (f"{header.get('width')}x{header.get('height')}", header.get("geometry", "")):
        if sides := re.fullmatch(r"(\d+)x(\d+)", size):
            return int(sides[1]), int(sides[2])
    sensor = header.get("plugin_name", "") + header.get("sensor_name", "")
    return next((size for name, size in _SENSORS.items() if name in sensor), None)


class RawReader(InterleavedReader):
    def _open(self) -> tuple[int, int] | None:
        with self.path.open("rb") as file:
            header = _read_header(file)
            self._start = file.tell()
            sample = file.read(1 << 16)
        system = header.get("system_id", "")
        usual, size = _SYSTEMS.get(int(system) if system.isdecimal() else 0, ("none", None))
        encoding = header["format"] or header.get("evt", usual)
        if encoding not in _ENCODINGS:
            raise ValueError(f"the header's encoding is {encoding}; EVT 2, 2.1 and 3 are read")
        self.format = _ENCODINGS[encoding]
        if "endianness" in header:
            self._mask_half = int(header["endianness"] == "legacy")
        else:  # a time word has an empty mask
            halves = np.frombuffer(sample, "<u4", len(sample) // 8 * 2).reshape(-1, 2)
            self._mask_half = int(
                ((halves == 0) & (halves[:, ::-1] >> 28 == TIME_HIGH)).sum(0).argmax()
            )
        return _header_size(header) or size

    def _decode(self) -> Iterator[Batch]:
        if self.format == "EVT 3":
            yield from map(Evt3Decoder().decode, self._records(self._start, np.dtype("<u2")))
        elif self.format == "EVT 2":
            yield from map(Evt2Decoder().decode, self._records(self._start, np.dtype("<u4")))
        else:
            decoder = Evt2Decoder()
            for pairs in self._records(self._start, np.dtype(("<u4", 2))):
                yield decoder.decode(pairs[:, 1 - self._mask_half], pairs[:, self._mask_half])


class DatReader(Reader):
    format = "DAT"

    def _open(self) -> tuple[int, int] | None:
        with self.path.open("rb") as file:
            header = _read_header(file)
            layout = file.read(2)
            self._start = file.tell()
        if len(layout) == 2 and (layout[0] not in _DAT_CHANGE_TYPES or layout[1] != 8):
            raise ValueError(
                f"holds records of type {layout[0]} and {layout[1]} bytes, not brightness changes;"
                " those are in the file that ends in _cd.dat or _td.dat"
            )
        # Bits of x and of y; the polarity follows them.
        self._bits = (9, 8) if header.get("version", "2") in ("0", "1") else (14, 14)
        return _header_size(header)

    def _batches(self) -> Iterator[Batch]:
        clock = WrappingClock(32)
        x_bits, y_bits = self._bits
        for records in self._records(self._start, np.dtype(("<u4", 2))):
            address = records[:, 1].copy()
            x, y = address & ((1 << x_bits) - 1), (address >> x_bits) & ((1 << y_bits) - 1)
            yield Batch(x, y, clock.unwrap(records[:, 0]), address >> (x_bits + y_bits) & 1)
