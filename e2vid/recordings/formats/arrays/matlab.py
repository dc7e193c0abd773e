"""MATLAB's `.mat` up to version 7, which can only be loaded whole. Version 7.3 is HDF5."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from scipy.io import loadmat, whosmat

from e2vid.recordings.formats.arrays.named import ArrayReader, Arrays, event_keys, stated_size

MAX_NUMBERS = 1 << 28


def _structs(name: str, fields: dict[str, Any]) -> Iterator[tuple[str, Arrays]]:
    """The arrays of numbers in a struct, and in each struct within it."""
    arrays = {k: np.atleast_1d(v) for k, v in fields.items() if not isinstance(v, dict | list)}
    yield name, {key: array for key, array in arrays.items() if array.dtype.kind in "biuf"}
    for key, value in fields.items():
        if isinstance(value, dict):
            yield from _structs(f"{name}.{key}".lstrip("."), value)


class MatlabReader(ArrayReader):
    format = "MATLAB"

    def _open(self) -> tuple[int, int] | None:
        numbers = sum(math.prod(shape) for _, shape, _ in whosmat(self.path))
        if numbers > MAX_NUMBERS:
            raise ValueError(f"holds {numbers:,} numbers, too many to load; save it with -v7.3")
        structs = dict(_structs("", loadmat(self.path, simplify_cells=True)))
        cameras = {name or "/": arrays for name, arrays in structs.items() if event_keys(arrays)}
        self._loaded = cameras[self._choose_camera(list(cameras))] if cameras else structs[""]
        self._known_size = stated_size(self._loaded) or stated_size(structs[""])
        size = super()._open()
        self._count_from_one_if_it_does()
        return size

    def _arrays(self) -> AbstractContextManager[Arrays]:
        return nullcontext(self._loaded)
