"""NumPy's files: an npz archive, one npy table, or a folder of arrays (EVREAL, EVIMO2)."""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy_format

from e2vid.recordings.containers.archives import Archive
from e2vid.recordings.formats.arrays.named import MAX_PIECE_BYTES, ArrayReader, Arrays, stated_size


class StoredArray:
    """An npy array read by rows. A memory map would grow with the file, and cannot enter a zip."""

    def __init__(self, open_file: Callable[[], IO[bytes]], closing: ExitStack) -> None:
        self._open_file = lambda: closing.enter_context(open_file())
        self._files = [self._open_file()]
        file = self._files[0]
        first_version = npy_format.read_magic(file) == (1, 0)
        read_header = (
            npy_format.read_array_header_1_0 if first_version else npy_format.read_array_header_2_0
        )
        self.shape, self._by_column, self.dtype = read_header(file)
        self._start = file.tell()

    def __getitem__(self, rows: slice | tuple[()]) -> np.ndarray:
        """These rows, or as many of them as the file holds."""
        if self.dtype.hasobject:
            raise ValueError("holds pickled objects, which are not loaded as they could run code")
        if not self.shape:
            return self._read(0, 0, 1).reshape(())
        start, stop, _ = (rows or slice(None)).indices(self.shape[0])
        row = math.prod(self.shape[1:])
        if not self._by_column:
            values = self._read(0, start * row, (stop - start) * row)
            return values[: len(values) // row * row].reshape(-1, *self.shape[1:])
        if row > 4:
            whole = self._read(0, 0, row * self.shape[0])
            return whole.reshape(self.shape, order="F")[start:stop]
        # One handle a column, because seeking backwards in a zip starts again from the top.
        self._files += [self._open_file() for _ in range(row - len(self._files))]
        parts = [self._read(i, i * self.shape[0] + start, stop - start) for i in range(row)]
        return np.stack([part[: len(parts[-1])] for part in parts], axis=1)

    def _read(self, handle: int, first: int, count: int) -> np.ndarray:
        size = self.dtype.itemsize
        if count * size > MAX_PIECE_BYTES:
            raise ValueError(f"an array of shape {self.shape} is too large to read in one piece")
        self._files[handle].seek(self._start + first * size)
        data = self._files[handle].read(count * size)
        return np.frombuffer(data, self.dtype, len(data) // size).copy()


def _holds_a_value(open_file: Callable[[], IO[bytes]]) -> bool:
    with ExitStack() as closing, suppress(ValueError):
        return StoredArray(open_file, closing)[:1].size > 0
    return False


class NumpyReader(ArrayReader):
    format = "NumPy"

    @contextmanager
    def _arrays(self) -> Iterator[Arrays]:
        if self._archive:
            with archived_arrays(self._archive) as arrays:
                yield arrays
            return
        files = {"events": self.path}
        if self.path.is_dir():
            files = {file.stem.removeprefix("dataset_"): file for file in self.path.glob("*.npy")}
        with ExitStack() as closing:
            openers: dict[str, Any] = {key: partial(file.open, "rb") for key, file in files.items()}
            yield {key: StoredArray(openers[key], closing) for key in sorted(files)}

    def _open(self) -> tuple[int, int] | None:
        is_zip = self.path.is_file() and self.path.suffix.lower() != ".npy"
        self._archive = Archive(self.path) if is_zip else None
        metadata = self.path / "metadata.json"
        if metadata.is_file():
            self._known_size = stated_size(json.loads(metadata.read_bytes()))
        with self._salvaging(self._archive.cut if self._archive else None):
            size = super()._open()
        if "samsung_mono" in self.path.resolve().parts and "events_xy" in self._keys:
            self._polarities = 1, 0
            self._notice("EVIMO2 stores its Samsung camera's polarity inverted; it is turned back")
        return size


@contextmanager
def archived_arrays(archive: Archive) -> Iterator[Arrays]:
    with archive.open() as members, ExitStack() as closing:
        names = [name for name in members if name.endswith(".npy")]
        if archive.cut and not _holds_a_value(members[names[-1]]):
            names.pop()
        yield {name[:-4]: StoredArray(members[name], closing) for name in sorted(names)}
