"""The `.bin` files of N-MNIST and N-Caltech101: five bytes an event, and no header."""

from collections.abc import Iterator

import numpy as np

from e2vid.recordings.reader import Batch, Reader

_EVENT = np.dtype([("x", "u1"), ("y", "u1"), ("p_and_high", "u1"), ("low", ">u2")])
_OVERFLOW_ROW, _OVERFLOW_US = 240, 1 << 13  # one past the sensor's last row


class NMnistReader(Reader):
    format = "N-MNIST"

    def _open(self) -> tuple[int, int] | None:
        return None

    def _batches(self) -> Iterator[Batch]:
        overflows = np.zeros(1, np.int64)
        for records in self._records(0, _EVENT):
            is_overflow, high = records["y"] == _OVERFLOW_ROW, records["p_and_high"]
            overflows = overflows[-1] + np.cumsum(is_overflow)
            t = ((high & 0x7F).astype(np.int64) << 16) + records["low"] + overflows * _OVERFLOW_US
            columns = records["x"], records["y"], t, high >> 7
            yield Batch(*(column[~is_overflow] for column in columns))
