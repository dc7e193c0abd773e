"""The rows of an HDF5 file that lie before a cut. The library itself opens only whole files."""

import io
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

import h5py

_INDEX_NODE = b"TREE"


def shortfall(path: Path) -> tuple[int, str] | None:
    """The length that a file claims and where it stops, if its superblock shows it unfinished."""
    with path.open("rb") as file:
        block = file.read(64).ljust(64, b"\0")
    if not block.startswith(b"\x89HDF"):
        return None
    version, size = block[8], path.stat().st_size
    width, first = (block[13], 24 + 4 * version) if version < 2 else (block[9], 12)
    claimed = int.from_bytes(block[first + 2 * width :][:width], "little")  # the third address
    if claimed > size:
        return claimed, f"after byte {size} of {claimed}"
    is_open = version >= 3 and block[11]
    return (size, "after its last flush") if is_open else None


class Padded(io.FileIO):
    """Passes for a file of `length` bytes, with zeros where it really ends."""

    def __init__(self, path: Path, length: int) -> None:
        super().__init__(path)
        self._length = length

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        if whence == io.SEEK_END:
            return super().seek(self._length + offset)
        return super().seek(offset, whence)

    def readinto(self, buffer: Any, /) -> int:
        view = memoryview(buffer).cast("B")
        count = super().readinto(view) or 0
        if count < len(view) and view[:4] == _INDEX_NODE:
            count = 0  # part of a node would pass for a whole one, and hide chunks
        view[count:] = bytes(len(view) - count)
        return len(view)


def whole_rows(dataset: h5py.Dataset, file_size: int) -> int:
    """How many rows from the first on were stored within `file_size` bytes. A scalar is a row."""
    rows = dataset.shape[0] if dataset.shape else 1
    if not dataset.chunks:
        start = dataset.id.get_offset()  # None if it is empty, or small and in its header
        row_bytes = max(1, dataset.nbytes // max(1, rows))
        return rows if start is None else min(rows, max(0, file_size - start) // row_bytes)

    # The index lies scattered among the chunks, so any part of it may be lost too.
    chunks: list[Any] = []
    with suppress(RuntimeError):
        dataset.id.chunk_iter(chunks.append)
    kept = {c.chunk_offset for c in chunks if c.size and c.byte_offset + c.size <= file_size}
    sides = zip(dataset.shape, dataset.chunks, strict=True)
    corners = product(*(range(0, length, step)[: len(kept) + 1] for length, step in sides))
    return next((corner[0] for corner in corners if corner not in kept), rows)
