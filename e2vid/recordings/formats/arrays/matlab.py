"""MATLAB's `.mat` from version 5 to 7, which is loaded whole. Version 7.3 is HDF5.

SciPy is not used here because a damaged file can crash it, and it unpacks without a limit.
"""

import struct
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from e2vid.recordings.formats.arrays.named import ArrayReader, Arrays, event_keys, stated_size

MAX_BYTES = 1 << 30

_HEADER_BYTES, _COMPRESSED = 128, 15
_TYPES = {
    1: "i1",
    2: "u1",
    3: "i2",
    4: "u2",
    5: "i4",
    6: "u4",
    7: "f4",
    9: "f8",
    12: "i8",
    13: "u8",
}
_STRUCT_CLASS, _NUMBER_CLASSES = 2, range(6, 16)
_TOO_LARGE = f"holds over {MAX_BYTES >> 30} GB, too much to load whole; save it with -v7.3"

Element = tuple[int, memoryview]  # its type and its data


def _elements(data: memoryview) -> Iterator[Element]:
    at = 0
    while at < len(data):
        kind, length = struct.unpack_from("<II", data, at)
        if kind >> 16:  # up to four bytes are stored within the tag
            kind, length, start, at = kind & 0xFFFF, kind >> 16, at + 4, at + 8
        else:
            start = at + 8
            at = start + length + (0 if kind == _COMPRESSED else -length % 8)
        if start + length > len(data):
            raise ValueError("is damaged or cut off")
        yield kind, data[start : start + length]


def _numbers(element: Element) -> np.ndarray:
    return np.frombuffer(element[1], f"<{_TYPES[element[0]]}")


def _variable(data: memoryview) -> tuple[str, Any]:
    """Its name, and its array, the dict of a struct's fields, or None for any other class."""
    parts = list(_elements(data))
    if not parts or (kind := parts[0][1][0]) not in (_STRUCT_CLASS, *_NUMBER_CLASSES):
        return "", None
    name, shape = bytes(parts[2][1]).decode(), _numbers(parts[1]).tolist()
    if kind != _STRUCT_CLASS:
        return name, np.atleast_1d(_numbers(parts[3]).reshape(shape, order="F").squeeze())
    if shape != [1, 1]:
        return name, None
    keys = np.frombuffer(parts[4][1], f"S{_numbers(parts[3])[0]}")
    values = (_variable(field)[1] for _, field in parts[5:])
    return name, {key.decode(): value for key, value in zip(keys, values, strict=True)}


def _variables(data: bytes) -> Iterator[tuple[str, Any]]:
    if data[_HEADER_BYTES - 2 : _HEADER_BYTES] != b"IM":
        raise ValueError("is no little-endian MATLAB file of version 5 or later")
    room = MAX_BYTES
    for kind, content in _elements(memoryview(data)[_HEADER_BYTES:]):
        if kind == _COMPRESSED:
            _, length = struct.unpack("<II", zlib.decompressobj().decompress(content[:4096], 8))
            if (room := room - length) < 0:
                raise ValueError(_TOO_LARGE)
            stream = zlib.decompressobj()
            _, content = next(_elements(memoryview(stream.decompress(content, length + 16))))
        yield _variable(content)


def _structs(name: str, fields: dict[str, Any]) -> Iterator[tuple[str, Arrays]]:
    """The arrays in a struct, and in each struct within it."""
    yield name, {key: value for key, value in fields.items() if isinstance(value, np.ndarray)}
    for key, value in fields.items():
        if isinstance(value, dict):
            yield from _structs(f"{name}.{key}".lstrip("."), value)


class MatlabReader(ArrayReader):
    format = "MATLAB"

    def _open(self) -> tuple[int, int] | None:
        if self.path.stat().st_size > MAX_BYTES:
            raise ValueError(_TOO_LARGE)
        structs = dict(_structs("", dict(_variables(self.path.read_bytes()))))
        cameras = {name or "/": arrays for name, arrays in structs.items() if event_keys(arrays)}
        self._loaded = cameras[self._choose_camera(list(cameras))] if cameras else structs[""]
        self._known_size = stated_size(self._loaded) or stated_size(structs[""])
        size = super()._open()
        self._count_from_one_if_it_does()
        return size

    def _arrays(self) -> AbstractContextManager[Arrays]:
        return nullcontext(self._loaded)
