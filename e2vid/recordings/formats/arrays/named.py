"""Events stored as named arrays, which is what NumPy files and HDF5 have in common."""

from bisect import bisect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import numpy as np

from e2vid.recordings import columns
from e2vid.recordings.reader import CHUNK_EVENTS, Batch, Reader
from e2vid.recordings.recording import IMU, TRIGGER, Frame

Arrays = Mapping[str, Any]  # each value has a shape and a dtype, and reads a slice of its rows

# Pictures, their times and the times' unit (None: the events'), in ours, EVREAL's and MVSEC's.
_FRAME_KEYS = (
    ("frames", "frame_t", None),
    ("images", "images_ts", "s"),
    ("image_raw", "image_raw_ts", "s"),
)
_READ_EVENTS = 4 * CHUNK_EVENTS


def event_keys(arrays: Arrays) -> list[str]:
    """The arrays that hold events: x, y, t and p; or xy, t and p; or one table; or none."""
    flat = [key for key, array in arrays.items() if array.shape[1:] in ((), (1,)) and array.shape]
    if positions := columns.named_columns(flat):
        return [flat[position] for position in positions]
    roles = {columns.column_role(key): key for key in flat}
    for key in ("events_xy", "xy"):
        if key in arrays and "t" in roles and "p" in roles:
            return [key, roles["t"], roles["p"]]
    tables = [
        key
        for key, array in arrays.items()
        if (len(array.shape) == 1 and columns.named_columns(array.dtype.names or ()))
        or (array.shape[1:] == (4,) and ("event" in key.lower() or len(arrays) == 1))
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


class ArrayReader(Reader):
    _offset_us = 0
    _counts_us = False  # whether the layout is known to
    _known_order: str | None = None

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
            time_name = self._find_columns(arrays)
            size = stated_size(arrays)
            # Camera libraries' tables and our own layout count microseconds; simulators may not.
            in_us = self._counts_us or size is not None or bool(arrays[self._keys[0]].dtype.names)
            stamps = (t for _, _, t, _ in self._columns(arrays, CHUNK_EVENTS))
            self._unit = self._time_unit(time_name, stamps, in_us)
            if size:
                return size
            for images, _, _ in self._frame_arrays(arrays):
                return images.shape[2], images.shape[1]
        return None

    def _find_columns(self, arrays: Arrays) -> str:
        """Settle the order of a table's columns. Return the name of the time column."""
        if len(self._keys) > 1:
            return self._keys[-2]
        table = arrays[self._keys[0]]
        if names := table.dtype.names:
            self._fields = [names[position] for position in columns.named_columns(names) or ()]
            return self._fields[2]
        if order := self.options.columns or self._known_order:
            self._fields = [np.s_[:, position] for position in columns.given_columns(order)]
        elif table.shape[0]:
            rows = table[:CHUNK_EVENTS]
            self._fields = [np.s_[:, position] for position in columns.guess_columns(rows)]
        return ""

    def _columns(self, arrays: Arrays, step: int) -> Iterator[list[np.ndarray]]:
        count = arrays[self._keys[0]].shape[0]
        for start in range(0, count, step):
            yield (parts := self._rows(arrays, start, start + step))
            if (whole := len(parts[0])) < min(step, count - start):
                lost = count - start - whole
                if lost == count:
                    raise ValueError("cut off before its first whole event")
                self._notice_cut(f"the last {lost} events were lost")
                return

    def _rows(self, arrays: Arrays, start: int, stop: int) -> list[np.ndarray]:
        parts = [arrays[key][start:stop] for key in self._keys]
        if len(parts) == 1:
            parts = [parts[0][field] for field in self._fields]
        elif len(parts) == 3:
            parts = [*parts[0].T, *parts[1:]]
        whole = min(map(len, parts))
        return [part[:whole].reshape(whole) for part in parts]

    def _in_us(self, t: np.ndarray) -> np.ndarray:
        t = columns.to_microseconds(t, self._unit)
        return t + np.int64(self._offset_us) if self._offset_us else t

    def _batches(self) -> Iterator[Batch]:
        with self._arrays() as arrays:
            # HDF5 unpacks a whole chunk for any part of it.
            stored = max((getattr(arrays[key], "chunks", None) or (1,))[0] for key in self._keys)
            for run in self._columns(arrays, stored * max(1, _READ_EVENTS // stored)):
                for start in range(0, len(run[0]), CHUNK_EVENTS):
                    x, y, t, p = (column[start : start + CHUNK_EVENTS] for column in run)
                    yield Batch(x, y, self._in_us(t), p)

    def _frame_arrays(self, arrays: Arrays) -> Iterator[tuple[Any, Any, str]]:
        for images, times, unit in _FRAME_KEYS:
            if images in arrays and times in arrays and len(arrays[images].shape) >= 3:
                if arrays[images].shape[0] != arrays[times].shape[0]:
                    raise ValueError(f"{images} and {times} differ in length")
                yield arrays[images], arrays[times], unit or self._unit
                return

    def _frame_times_us(self) -> np.ndarray:
        with self._arrays() as arrays:
            for images, times, unit in self._frame_arrays(arrays):
                count = images.shape[0]
                if self.is_cut:  # it may hold fewer pictures than it lists
                    count = bisect(range(count), False, key=partial(_is_lost, images))
                return columns.whole_microseconds(times[:count], unit, "frames") + self._offset_us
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
