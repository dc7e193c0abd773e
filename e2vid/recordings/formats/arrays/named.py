"""Events stored as named arrays, which is what NumPy, MATLAB and HDF5 files have in common."""

import math
from bisect import bisect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from itertools import chain, pairwise
from typing import Any

import numpy as np

from e2vid.events import Events
from e2vid.recordings import columns
from e2vid.recordings.formats.tables import SMALL_SAMPLE, Columns, TableReader
from e2vid.recordings.reader import CHUNK_EVENTS
from e2vid.recordings.recording import IMU, TRIGGER, Frame

Arrays = Mapping[str, Any]  # each value has a shape and a dtype, and reads a slice of its rows

# Pictures, their times and the times' unit (None: the events'), in ours, EVREAL's, MVSEC's
# and v2e's files.
_FRAME_KEYS = (
    ("frames", "frame_t", None),
    ("images", "images_ts", "s"),
    ("image_raw", "image_raw_ts", "s"),
    ("frame", "frame_ts", "us"),
)
_READ_EVENTS, _MOST_READ_EVENTS = 4 * CHUNK_EVENTS, 1 << 23
MAX_PIECE_BYTES = 1 << 28  # of a frame, an HDF5 chunk, or whatever else is read at once
_WIDEST_SENSOR = 2048
_OUR_TYPES = [column.dtype for column in Events.empty().columns]


def event_keys(arrays: Arrays) -> list[str]:
    """The arrays that hold events: x, y, t and p; or xy, t and p; or one table; or none."""
    flat = [key for key, array in arrays.items() if array.shape[1:] in ((), (1,)) and array.shape]
    if positions := columns.named_columns(flat):
        return [flat[position] for position in positions]
    roles = {columns.column_role(key): key for key in flat}
    for key in ("events_xy", "xy"):
        if key in arrays and "t" in roles and "p" in roles:
            return [key, roles["t"], roles["p"]]
    large = [key for key, array in arrays.items() if math.prod(array.shape) > 2]
    tables = [
        key
        for key, array in arrays.items()
        if (len(array.shape) == 1 and columns.named_columns(array.dtype.names or ()))
        or (array.shape[1:] == (4,) and ("event" in key.lower() or large == [key]))
    ]
    return tables if len(tables) == 1 else []


def stated_size(values: Arrays) -> tuple[int, int] | None:
    def numbers(key: str) -> list[Any]:
        found = np.ravel(values[key][()] if hasattr(values[key], "shape") else values[key])
        return [int(side) if float(side).is_integer() else side for side in found[:2].tolist()]

    if "width" in values and "height" in values:
        return numbers("width")[0], numbers("height")[0]
    if "sensor_resolution" in values:
        height, width = numbers("sensor_resolution")
        return width, height
    return None


def _is_lost(array: Any, row: int) -> bool:
    return not len(array[row : row + 1])


class ArrayReader(TableReader):
    _known_unit: str | None = None  # of the layout
    _known_order: str | None = None
    _known_size: tuple[int, int] | None = None
    _steps_per_pixel, _first_pixel = 1, 0

    def _arrays(self) -> AbstractContextManager[Arrays]:
        raise NotImplementedError

    def _open(self) -> tuple[int, int] | None:
        with self._arrays() as arrays:
            self._keys = event_keys(arrays)
            if not self._keys:
                raise ValueError(f"no arrays x, y, t and p among: {', '.join(arrays) or 'none'}")
            lengths = {key: arrays[key].shape[0] for key in self._keys}
            if len(set(lengths.values())) > 1:
                raise ValueError(f"the event arrays differ in length: {lengths}")
            if "frame_ts" in arrays and self._keys == ["events"]:  # v2e
                self._known_unit, self._known_order = "us", "txyp"
            types = [arrays[key].dtype for key in self._keys]
            if {"frames", "frame_t"} <= set(arrays) and types == _OUR_TYPES:
                self._known_unit = "us"
            time_names = self._find_columns(arrays)
            size = self._known_size or stated_size(arrays)
        size = size or self._frame_size()
        if self._keys == ["x", "y", "timestamp", "polarity"]:
            x = self._sample(SMALL_SAMPLE)[0]
            if np.count_nonzero(x > _WIDEST_SENSOR) > len(x) / 10:  # BS-ERGB
                self._known_unit, self._steps_per_pixel = "us", 32
        self._judge_values(time_names, size)
        return size

    def _count_from_one_if_it_does(self) -> None:
        """For MATLAB's files, where both ways are common."""
        lowest = np.array([np.inf, np.inf])
        for x, y, *_ in self._columns():
            lowest = np.minimum(lowest, [x.min(), y.min()])
            if lowest.min() < 1:
                return
        if (lowest == 1).all():
            self._first_pixel = 1
            self._notice("x and y count from 1, as MATLAB does; they are moved to count from 0")

    def _layout_unit(self, t: np.ndarray) -> str | None:
        return self._known_unit

    def _find_columns(self, arrays: Arrays) -> list[str]:
        """Settle the order of a table's columns. Return the names of those that hold the time."""
        if len(self._keys) > 1:
            return self._keys[1:2] if len(self._keys) == 3 else self._keys[2::2]
        table = arrays[self._keys[0]]
        self._fields: list[Any] = []
        if names := table.dtype.names:
            self._fields = [names[position] for position in columns.named_columns(names) or ()]
            return self._fields[2::2]
        if order := self.options.columns or self._known_order:
            self._fields = [np.s_[:, position] for position in columns.given_columns(order)[:4]]
        elif table.shape[0]:
            rows = table[:CHUNK_EVENTS]
            self._fields = [np.s_[:, position] for position in columns.guess_columns(rows)]
        return [""]

    def _columns(self) -> Iterator[Columns]:
        with self._arrays() as arrays:
            yield from self._runs(arrays)

    def _runs(self, arrays: Arrays) -> Iterator[Columns]:
        count = arrays[self._keys[0]].shape[0]
        # HDF5 unpacks a whole chunk for any part of it.
        stored = max((getattr(arrays[key], "chunks", None) or (1,))[0] for key in self._keys)
        first, step = (
            min(stored * math.ceil(rows / stored), _MOST_READ_EVENTS)
            for rows in (SMALL_SAMPLE, _READ_EVENTS)  # opening reads the first run too
        )
        for start, stop in pairwise(
            chain([0], range(first, count, step), [count] if count else [])
        ):
            parts = self._rows(arrays, start, stop)
            whole = len(parts[0])
            for at in range(0, whole, CHUNK_EVENTS):
                yield [part[at : at + CHUNK_EVENTS] for part in parts]
            if whole < stop - start:
                if not start + whole:
                    raise ValueError("cut off before its first whole event")
                self._notice_cut(f"the last {count - start - whole} events were lost")
                return

    def _rows(self, arrays: Arrays, start: int, stop: int) -> list[np.ndarray]:
        parts = [arrays[key][start:stop] for key in self._keys]
        if len(parts) == 1:
            parts = [parts[0][field] for field in self._fields]
        elif len(parts) == 3:
            parts = [*parts[0].T, *parts[1:]]
        if self._steps_per_pixel > 1:  # and signed, though stored as unsigned
            parts[:2] = (
                c.astype(np.int64).astype(np.int16) / self._steps_per_pixel for c in parts[:2]
            )
        if self._first_pixel:
            parts[:2] = parts[0] - 1, parts[1] - 1
        whole = min(map(len, parts))
        return [part[:whole].reshape(whole) for part in parts]

    def _frame_size(self) -> tuple[int, int] | None:
        with self._arrays() as arrays:
            for images, _, _ in self._frame_arrays(arrays):
                return images.shape[2], images.shape[1]
        return None

    def _frame_arrays(self, arrays: Arrays) -> Iterator[tuple[Any, Any, str | None]]:
        for images, times, unit in _FRAME_KEYS:
            if images in arrays and times in arrays and len(arrays[images].shape) >= 3:
                if arrays[images].shape[0] != arrays[times].shape[0]:
                    raise ValueError(f"{images} and {times} differ in length")
                yield arrays[images], arrays[times], unit
                return

    def _frame_times_us(self) -> np.ndarray:
        with self._arrays() as arrays:
            for images, times, unit in self._frame_arrays(arrays):
                count = images.shape[0]
                if self.is_cut:  # it may hold fewer pictures than it lists
                    count = bisect(range(count), False, key=partial(_is_lost, images))
                return self._frame_clock_us(times[:count], unit)
        return np.empty(0, np.int64)

    def _frames(self) -> Iterator[Frame]:
        times_us = self._frame_times_us()
        with self._arrays() as arrays:
            for images, _, _ in self._frame_arrays(arrays):
                for index, t_us in enumerate(times_us):
                    yield Frame(t_us, images[index : index + 1][0])

    def _exposures_us(self) -> Sequence[int] | np.ndarray:
        unknown = super()._exposures_us()
        with self._arrays() as arrays:
            if "exposure_us" in arrays and arrays["exposure_us"].shape >= (len(unknown),):
                return np.ravel(arrays["exposure_us"][: len(unknown)])
        return unknown

    def _imu(self) -> Iterator[np.ndarray]:
        with self._arrays() as arrays:
            if "imu" in arrays and arrays["imu"].dtype.names == IMU.names:
                for start in range(0, arrays["imu"].shape[0], CHUNK_EVENTS):
                    yield arrays["imu"][start : start + CHUNK_EVENTS].astype(IMU)

    def _read_triggers(self) -> np.ndarray:
        with self._arrays() as arrays:
            if "triggers" in arrays and arrays["triggers"].dtype.names == TRIGGER.names:
                return arrays["triggers"][()].astype(TRIGGER)
        return super()._read_triggers()
