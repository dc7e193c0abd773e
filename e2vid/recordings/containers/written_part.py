"""A file without the zeros that a power cut leaves at its end, which would decode as events."""

import io
from pathlib import Path

_SECTOR_BYTES = 512  # a shorter run of zeros is data
_STEP_BYTES = 1 << 16


class WrittenPart(io.BufferedReader):
    """`read` stops after `size` bytes, where the `zeros` begin."""

    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(path))
        whole = end = self.seek(0, io.SEEK_END)
        step = _SECTOR_BYTES  # most files end in data
        while end:
            start = self.seek(max(0, end - step))
            end = start + len(super().read(end - start).rstrip(b"\0"))
            if end > start:
                break
            step = _STEP_BYTES
        self.zeros = whole - end if whole - end >= _SECTOR_BYTES else 0
        self.size = whole - self.zeros
        self.seek(0)

    def read(self, count: int | None = -1, /) -> bytes:
        left = max(0, self.size - self.tell())
        return super().read(left if count is None or count < 0 else min(count, left))

    def read1(self, count: int = -1, /) -> bytes:
        return self.read(count)
