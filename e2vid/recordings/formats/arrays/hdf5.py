"""HDF5 in any layout that names its events: DSEC, MVSEC, M3ED, event_cnn_minimal, Metavision."""

import math
import re
from bisect import bisect
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import h5py
import numpy as np

from e2vid.events import MAX_SENSOR_SIDE, Events
from e2vid.recordings import columns, time_units
from e2vid.recordings.formats.arrays.cut_hdf5 import Padded, shortfall, whole_rows
from e2vid.recordings.formats.arrays.named import (
    MAX_PIECE_BYTES,
    ArrayReader,
    Arrays,
    event_keys,
    stated_size,
)
from e2vid.recordings.recording import Frame, pack_triggers
from e2vid.recordings.strays import StrayFilter

_ECF_FILTER = 36559
_CACHE_BYTES = 1 << 20  # for each dataset
_DEEPEST_GROUP = 4
_MOST_MEMBERS = 256  # a larger group holds frames, one dataset each
MAX_COMPRESSION = 10_000


def _names(group: h5py.Group) -> list[str]:
    """In a cut file, as many as can still be listed."""
    names: list[bytes] = []
    with suppress(RuntimeError):
        group.id.links.iterate(names.append)
    return [name.decode() for name in names]


def _members(group: h5py.Group, kind: type) -> dict[str, Any]:
    if len(names := _names(group)) > _MOST_MEMBERS:
        return {}
    return {
        name: member
        for name in names
        if isinstance(member := group.get(name), kind) and getattr(member, "shape", ()) is not None
    }


def _groups(group: h5py.Group, depth: int = _DEEPEST_GROUP) -> Iterator[h5py.Group]:
    yield group
    for child in _members(group, h5py.Group).values() if depth else ():
        yield from _groups(child, depth - 1)


def _with_filters(dataset: h5py.Dataset) -> Any:
    """The dataset, with what decompresses it loaded."""
    layout = dataset.id.get_create_plist()
    for index in range(layout.get_nfilters()):
        number, _, _, name = layout.get_filter(index)
        if number == _ECF_FILTER:
            from e2vid.recordings.formats.prophesee.ecf import EcfDataset

            return EcfDataset(dataset)
        if not h5py.h5z.filter_avail(number):
            import hdf5plugin  # noqa: F401  (registers its filters)

        if not h5py.h5z.filter_avail(number):
            raise ValueError(
                f"{dataset.name} needs HDF5 filter {number} ({name.decode(errors='replace')}); "
                "point HDF5_PLUGIN_PATH at its plugin"
            )
    return dataset


class _Rows:
    """A dataset read by rows, unless it declares an absurd size.

    Of a cut file it yields no more than the first `whole` rows, as a cut npy file does.
    """

    def __init__(self, dataset: h5py.Dataset, file_bytes: int, whole: int | None = None) -> None:
        self._dataset, self._file_bytes, self._whole = dataset, file_bytes, whole
        self._source: Any = None
        self._name, self.dtype = dataset.name, dataset.dtype
        self.shape, self.chunks = dataset.shape, dataset.chunks
        # MATLAB's vectors may lie either way, and its tables lie on their side.
        self._turned = "MATLAB_class" in dataset.attrs and self.shape[1:] != (1,)
        if self._turned:
            self.shape, self.chunks = self.shape[::-1], self.chunks and self.chunks[::-1]

    def __getitem__(self, rows: slice | tuple[()]) -> np.ndarray:
        count = self.shape[0] if self.shape else 1
        start, stop, _ = (rows or slice(None)).indices(self._whole or count)
        piece = max((stop - start) * math.prod(self.shape[1:]), math.prod(self.chunks or ()))
        self.check_size(piece)
        if self._source is None:
            self._source = _with_filters(self._dataset)
        if not self.shape:
            return self._source[()]
        return self._source[..., start:stop].T if self._turned else self._source[start:stop]

    def check_size(self, piece: int = 0) -> None:
        name, declared = self._name, math.prod(self.shape) * self.dtype.itemsize
        if piece * self.dtype.itemsize > MAX_PIECE_BYTES:
            raise ValueError(
                f"{name}, of shape {self.shape} in chunks of {self.chunks}, needs over "
                f"{MAX_PIECE_BYTES >> 20} MB at once"
            )
        if declared > MAX_PIECE_BYTES and declared > MAX_COMPRESSION * self._file_bytes:
            raise ValueError(
                f"{name} declares a shape of {self.shape}, far more than the file holds"
            )


class Hdf5Reader(ArrayReader):
    format = "HDF5"

    @contextmanager
    def _file(self) -> Iterator[h5py.File]:
        with ExitStack() as closing:
            source: Any = self.path
            if self._claimed_bytes:
                source = closing.enter_context(Padded(self.path, self._claimed_bytes))
            with h5py.File(source, "r", locking=False, rdcc_nbytes=_CACHE_BYTES) as file:
                yield file

    def _open(self) -> tuple[int, int] | None:
        self._bytes = self.path.stat().st_size
        self._claimed_bytes, place = shortfall(self.path) or (0, None)  # 0 for a whole file
        with self._salvaging(place):
            return self._open_layout()

    def _readable(self, datasets: dict[str, h5py.Dataset]) -> dict[str, _Rows]:
        """Of a cut file, those of which something is left."""
        if not self._claimed_bytes:
            return {name: _Rows(dataset, self._bytes) for name, dataset in datasets.items()}
        return {
            name: _Rows(dataset, self._bytes, rows)
            for name, dataset in datasets.items()
            if (rows := whole_rows(dataset, self._bytes))
        }

    def _open_layout(self) -> tuple[int, int] | None:
        with self._file() as file:
            groups = list(_groups(file))
            cameras = {
                re.sub(r"(^|/)(events|CD)$", "", group.name.strip("/")) or "/": group.name
                for group in groups
                if event_keys({k: _Rows(d, 0) for k, d in _members(group, h5py.Dataset).items()})
            }
            if not cameras:
                names = [d.name for group in groups for d in _members(group, h5py.Dataset).values()]
                raise ValueError(
                    f"no arrays x, y, t and p among: {', '.join(names[:20]) or 'none'}"
                )
            self._root = self._choose_camera(list(cameras))
            self._group = cameras[self._root]
            self._known_size = _size_in_attributes(file[self._group])
            if resolution := file[self._root].get("calib/resolution"):  # M3ED
                width, height = map(int, np.ravel(_Rows(resolution, self._bytes)[:2]))
                self._known_unit, self._known_size = "us", (width, height)
            if self._group == "/CD":  # Metavision
                self._known_unit = "us"
            is_matlab = file.userblock_size and self.path.suffix.lower() == ".mat"
        if self._root in ("davis/left", "davis/right"):  # MVSEC
            self._known_unit, self._known_order = "s", "xytp"
        with self._arrays() as arrays:
            for images, _, _ in self._frame_arrays(arrays):
                images.check_size()
            if "t_offset" in arrays:  # DSEC
                offset = time_units.whole_microseconds(arrays["t_offset"][()], "us", "offsets")
                self._known_unit, self._offset_us = "us", offset[0]
        size = super()._open()
        if is_matlab:
            self._count_from_one_if_it_does()
        return size

    @contextmanager
    def _arrays(self) -> Iterator[Arrays]:
        """The datasets beside the events and beside their group."""
        with self._file() as file:
            events = _members(file[self._group], h5py.Dataset)
            around = _members(file[self._root], h5py.Dataset)
            datasets = {name: d for name, d in around.items() if not columns.column_role(name)}
            yield self._readable(datasets | events)

    def during(self, start_us: int, end_us: int) -> Events:
        """Found by bisection, without reading what comes before."""
        if self._claimed_bytes:
            return super().during(start_us, end_us)
        with self._naming_the_file(), self._arrays() as arrays:

            def time_us(row: int) -> int:
                return round(self._batch(self._rows(arrays, row, row + 1)).t[0])

            rows = range(arrays[self._keys[0]].shape[0])
            start, stop = (bisect(rows, t_us, key=time_us) for t_us in (start_us, end_us))
            if start >= stop:
                return Events.empty()
            batch = self._batch(self._rows(arrays, start, stop))
            size = self._size or (MAX_SENSOR_SIDE, MAX_SENSOR_SIDE)
            events = Events.concatenate(list(StrayFilter(lambda: [batch], size)))
        return events[: events.count_until(end_us)]

    def _images(self, file: h5py.File) -> list[str]:
        """event_cnn_minimal's frames: a dataset each, with its time as an attribute."""
        group = file[self._root].get("images")
        if not isinstance(group, h5py.Group):
            return []
        return [f"{group.name}/{name}" for name in self._whole_members(group)]

    def _stamped_images(self, file: h5py.File) -> list[tuple[int, str]]:
        names = self._images(file)
        stamps = np.array([file[name].attrs["timestamp"] for name in names])
        return sorted(zip(self._frame_clock_us(stamps), names, strict=True))

    def _frame_size(self) -> tuple[int, int] | None:
        with self._file() as file:
            for name in self._images(file):
                return file[name].shape[1], file[name].shape[0]
        return super()._frame_size()

    def _whole_members(self, group: h5py.Group) -> list[str]:
        if not self._claimed_bytes:
            return list(group)
        return [
            name
            for name in _names(group)
            if (dataset := group.get(name)) is not None
            and whole_rows(dataset, self._bytes) == len(dataset)
        ]

    def _frame_times_us(self) -> np.ndarray:
        with self._file() as file:
            stamped = [t_us for t_us, _ in self._stamped_images(file)]
        return np.array(stamped) if stamped else super()._frame_times_us()

    def _frames(self) -> Iterator[Frame]:
        with self._file() as file:
            stamped = self._stamped_images(file)
            for t_us, name in stamped:
                yield Frame(t_us, _Rows(file[name], self._bytes)[()])
        if not stamped:
            yield from super()._frames()

    def _read_triggers(self) -> np.ndarray:
        with self._file() as file:
            group = _members(file, h5py.Group).get("EXT_TRIGGER")
            if group and "events" in (found := self._readable(_members(group, h5py.Dataset))):
                edges = found["events"][:]
                return pack_triggers(edges["t"], edges["id"], edges["p"] > 0)
        return super()._read_triggers()


def _size_in_attributes(group: h5py.Group) -> tuple[int, int] | None:
    if sides := re.search(r"(\d+)x(\d+)", str(group.attrs.get("geometry"))):
        return int(sides[1]), int(sides[2])
    size = stated_size(group.attrs)
    return size if size or group.name == "/" else _size_in_attributes(group.parent)
