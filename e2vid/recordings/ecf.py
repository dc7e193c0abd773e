"""Metavision's ECF compression of HDF5 chunks, which needs its SDK's plugin anywhere else.

A chunk is a count with two flags, a first time, run lengths of times, and then the coordinates
in one of three packings. Bounds are checked, so a damaged chunk raises `IndexError`.
"""

from typing import Any

import numba
import numpy as np

_EVENT = np.dtype(
    [("x", np.uint16), ("y", np.uint16), ("p", np.uint8), ("t", np.int64)], align=True
)
_MAX_CHUNK_EVENTS = 65535
_ALL_PACKED, _X_AND_P_PACKED = 2, 1


class EcfDataset:
    """Stands in for an h5py dataset whose chunks are ECF."""

    dtype = _EVENT

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        self.shape = dataset.shape

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, _ = rows.indices(self.shape[0])
        step = self._dataset.chunks[0]
        first = start - start % step
        events = np.empty(stop - first, _EVENT)
        for offset in range(first, stop, step):
            skipped_filters, data = self._dataset.id.read_direct_chunk((offset,))
            chunk = np.frombuffer(data, self._dataset.dtype) if skipped_filters else decode(data)
            room = events[offset - first : offset - first + step]
            if len(chunk) < len(room):
                raise ValueError(f"event {offset}: its compressed chunk is too short")
            room[:] = chunk[: len(room)]
        return events[start - first :]


def decode(chunk: bytes) -> np.ndarray:
    header = int.from_bytes(chunk[:4], "little")
    count = header >> 2
    if count > _MAX_CHUNK_EVENTS:
        raise ValueError(f"a compressed chunk is damaged: it claims {count} events")
    data = np.frombuffer(chunk, np.uint8)
    spare = np.zeros(count + 5, _EVENT)  # the packings round the count up
    events = spare[:count]
    at = _times(data, 12, int.from_bytes(chunk[4:12], "little", signed=True), events["t"])
    if header & _ALL_PACKED:
        packed = _four_in_three(chunk, at, count, "<u4")
        events["y"], events["x"], events["p"] = (
            packed >> 12 & 0x7FF,
            packed >> 1 & 0x7FF,
            packed & 1,
        )
        return events
    at = _runs(data, at, 2, 5, events["y"])
    if header & _X_AND_P_PACKED:
        packed = _four_in_three(chunk, at, count, "<u2")
        events["x"], events["p"] = packed >> 1, packed & 1
    else:
        _runs(data, _masked_columns(data, at, count, spare["x"]), 1, 7, events["p"])
    return events


def _four_in_three(chunk: bytes, at: int, count: int, word: str) -> np.ndarray:
    """`count` values of three quarters of a word each."""
    a, b, c = np.frombuffer(chunk, word, -(-count // 4) * 3, at).reshape(-1, 3).T
    quarter = 2 * a.itemsize
    one, two, three = ((1 << quarters * quarter) - 1 for quarters in (1, 2, 3))
    values = (
        a >> quarter,
        a & one | b >> 2 * quarter << quarter,
        b & two | c >> 3 * quarter << 2 * quarter,
        c & three,
    )
    return np.stack(values, axis=1).ravel()[:count]


@numba.njit(cache=True, boundscheck=True)
def _little_endian(data: np.ndarray, at: int, size: int) -> Any:
    low = np.int64(data[at])
    return low if size == 1 else low + 256 * np.int64(data[at + 1])


@numba.njit(cache=True, boundscheck=True)
def _times(data: np.ndarray, at: int, now: int, out: np.ndarray) -> int:
    """A byte is a step and a count; or, with a step of 15, one hex digit of a longer step."""
    filled = shift = 0
    while filled < len(out):
        step, count = divmod(_little_endian(data, at, 1), 16)
        at += 1
        if step == 15:
            now += count << min(shift, 60)
            shift += 4
            continue
        if count == 15:
            count = _little_endian(data, at, 2)
            at += 2
        now, shift = now + step, 0
        out[filled : filled + count] = now
        filled += count
    return at


@numba.njit(cache=True, boundscheck=True)
def _runs(data: np.ndarray, at: int, size: int, count_bits: int, out: np.ndarray) -> int:
    """Words of `size` bytes, each a value above a count. A full count means that one follows."""
    filled, full = 0, (1 << count_bits) - 1
    while filled < len(out):
        word = _little_endian(data, at, size)
        at += size
        count = word & full
        if count == full:
            count = _little_endian(data, at, 2)
            at += 2
        out[filled : filled + count] = word >> count_bits
        filled += count
    return at


@numba.njit(cache=True, boundscheck=True)
def _masked_columns(data: np.ndarray, at: int, count: int, out: np.ndarray) -> int:
    """Words of an x above a mask of which of the next five columns follow it."""
    filled = 0
    while filled < count:
        word = _little_endian(data, at, 2)
        at += 2
        for offset in range(6):
            if offset == 0 or word & (32 >> offset):
                out[filled] = (word >> 5) + offset
                filled += 1
    return at
