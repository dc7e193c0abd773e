"""HDF5 in any layout that names its events: DSEC, MVSEC, M3ED, event_cnn_minimal, Metavision."""

import re
from bisect import bisect
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import h5py
import numpy as np

from e2vid.events import Clock, Events
from e2vid.recordings import columns
from e2vid.recordings.formats.arrays.cut_hdf5 import FirstRows, Padded, whole_rows
from e2vid.recordings.formats.arrays.named import ArrayReader, Arrays, event_keys, stated_size
from e2vid.recordings.recording import Frame, pack_triggers

_ECF_FILTER = 36559
_CACHE_BYTES = 1 << 20  # for each dataset
_DEEPEST_GROUP = 4
_MOST_MEMBERS = 256  # a larger group holds frames, one dataset each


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


class Hdf5Reader(ArrayReader):
    format = "HDF5"

    _claimed_bytes = 0  # of a file that is not whole

    @contextmanager
    def _file(self) -> Iterator[h5py.File]:
        with ExitStack() as closing:
            source: Any = self.path
            if self._claimed_bytes:
                source = closing.enter_context(Padded(self.path, self._claimed_bytes))
            with h5py.File(source, "r", locking=False, rdcc_nbytes=_CACHE_BYTES) as file:
                yield file

    def _open(self) -> tuple[int, int] | None:
        try:
            return self._open_layout()
        except OSError as error:
            size = self.path.stat().st_size
            if cut := re.search(r"truncated file.* stored_eof = (\d+)", str(error)):
                self._claimed_bytes, loss = int(cut[1]), f"after byte {size} of {cut[1]}"
            elif "already open for write" in str(error):
                self._claimed_bytes, loss = size, "after its last flush"
            else:
                raise
        with self._salvaging(loss):
            return self._open_layout()

    def _readable(self, datasets: dict[str, h5py.Dataset]) -> dict[str, Any]:
        """Of a cut file, those of which something is left."""
        if not self._claimed_bytes:
            return {name: _with_filters(dataset) for name, dataset in datasets.items()}
        size = self.path.stat().st_size
        return {
            name: FirstRows(_with_filters(dataset), rows)
            for name, dataset in datasets.items()
            if (rows := whole_rows(dataset, size))
        }

    def _open_layout(self) -> tuple[int, int] | None:
        with self._file() as file:
            groups = list(_groups(file))
            cameras = {
                re.sub(r"(^|/)(events|CD)$", "", group.name.strip("/")) or "/": group.name
                for group in groups
                if event_keys(_members(group, h5py.Dataset))
            }
            if not cameras:
                names = [d.name for group in groups for d in _members(group, h5py.Dataset).values()]
                raise ValueError(
                    f"no arrays x, y, t and p among: {', '.join(names[:20]) or 'none'}"
                )
            self._root = self._choose_camera(list(cameras))
            self._group = cameras[self._root]
            size = _size_in_attributes(file[self._group])
        if self._root in ("davis/left", "davis/right"):  # MVSEC
            self._known_order = "xytp"
        with self._arrays() as arrays:
            self._counts_us = bool(size) or "t_offset" in arrays
            if "t_offset" in arrays:  # DSEC
                self._offset_us = columns.whole_microseconds(
                    arrays["t_offset"][()], "us", "offsets"
                )[0]
        in_arrays = super()._open()
        if size or in_arrays:
            return size or in_arrays
        return next(((image.shape[1], image.shape[0]) for _, image in self._frames()), None)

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
                return round(self._in_us(self._rows(arrays, row, row + 1)[2])[0])

            rows = range(arrays[self._keys[0]].shape[0])
            start, stop = (bisect(rows, t_us, key=time_us) for t_us in (start_us, end_us))
            if start >= stop:
                return Events.empty()
            x, y, t, p = self._rows(arrays, start, stop)
            events = self._checked([x, y, self._in_us(t), p], Clock())
        return events[: events.count_until(end_us)]

    def _stamped_images(self, file: h5py.File) -> list[tuple[int, str]]:
        """event_cnn_minimal's frames: a dataset each, with its time as an attribute."""
        group = file[self._root].get("images")
        if not isinstance(group, h5py.Group):
            return []
        names = self._whole_members(group)
        stamps = np.array([group[name].attrs["timestamp"] for name in names])
        times_us = columns.whole_microseconds(stamps, self._unit, "frames") + self._offset_us
        return sorted(zip(times_us, (f"{group.name}/{name}" for name in names), strict=True))

    def _whole_members(self, group: h5py.Group) -> list[str]:
        if not self._claimed_bytes:
            return list(group)
        size = self.path.stat().st_size
        return [
            name
            for name in _names(group)
            if (dataset := group.get(name)) is not None
            and whole_rows(dataset, size) == len(dataset)
        ]

    def _frame_times_us(self) -> np.ndarray:
        with self._file() as file:
            stamped = [t_us for t_us, _ in self._stamped_images(file)]
        return np.array(stamped) if stamped else super()._frame_times_us()

    def _frames(self) -> Iterator[Frame]:
        with self._file() as file:
            stamped = self._stamped_images(file)
            for t_us, name in stamped:
                yield Frame(t_us, _with_filters(file[name])[()])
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
