"""Metavision's ECF compression of HDF5 chunks, which needs its SDK's plugin anywhere else.

A chunk is a count with two flags, a first time, run lengths of times, and then the coordinates
in one of three packings.
"""

from typing import Any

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
        first = start - start % step if start < stop else start
        events = np.empty(stop - first, _EVENT)
        for offset in range(first, stop, step):
            skipped_filters, data = self._dataset.id.read_direct_chunk((offset,))
            room = events[offset - first : offset - first + step]
            try:
                if skipped_filters:
                    room[:] = np.frombuffer(data, self._dataset.dtype, len(room))
                else:  # as bytes, since NumPy copies records a field at a time
                    room.view(np.uint8)[:] = decode(data).view(np.uint8)[: room.nbytes]
            except ValueError, IndexError:
                raise ValueError(f"event {offset}: its compressed chunk is damaged") from None
        return events[start - first :]


def decode(chunk: bytes) -> np.ndarray:
    """A damaged chunk raises `ValueError` or `IndexError`."""
    header = int.from_bytes(chunk[:4], "little")
    count = header >> 2
    if count > _MAX_CHUNK_EVENTS:
        raise ValueError(f"a chunk cannot hold {count} events")
    events = np.empty(count, _EVENT)
    events["t"], at = _times(chunk, count)
    if header & _ALL_PACKED:
        packed = _four_in_three(chunk, at, count, "<u4")
        events["y"], events["x"] = packed >> 12 & 0x7FF, packed >> 1 & 0x7FF
        events["p"] = packed & 1
        return events
    rows, lengths, at = _runs(chunk, at, count, "<u2", count_bits=5)
    events["y"] = (rows >> 5).repeat(lengths)
    if header & _X_AND_P_PACKED:
        packed = _four_in_three(chunk, at, count, "<u2")
        events["x"], events["p"] = packed >> 1, packed & 1
        return events
    events["x"], at = _masked_columns(chunk, at, count)
    signs, lengths, _ = _runs(chunk, at, count, "u1", count_bits=7)
    events["p"] = (signs >> 7).repeat(lengths)
    return events


def _words(chunk: bytes, at: int, word: str) -> np.ndarray:
    return np.frombuffer(chunk, word, (len(chunk) - at) // np.dtype(word).itemsize, at)


def _runs(
    chunk: bytes, at: int, count: int, word: str, count_bits: int, runless: int = -1
) -> tuple[np.ndarray, np.ndarray, int]:
    """Words of a value above a length, until `count` are covered: words, lengths and the end.

    A full length means that the true one follows in two bytes. The value `runless` has no length.
    """
    # Where the runs end shows only once they are read, so look ever further.
    rest = _words(chunk, at, word)
    full, extra = (1 << count_bits) - 1, 2 // rest.itemsize
    reach = count // 8 + 8
    while True:
        words = rest[:reach]
        lengths = (words & full).astype(np.int64) * (words >> count_bits != runless)
        long = _clear_of_each_other(np.flatnonzero(lengths == full), extra)
        following = long[:, None] + np.arange(1, extra + 1)
        is_run = np.ones(len(words) + extra, np.bool_)
        is_run[following] = False
        lengths[long] = rest.take(following, mode="clip").view("<u2").ravel()
        runs = np.flatnonzero(is_run[: len(words)])
        covered = np.cumsum(lengths[runs])
        if reach >= len(rest) or covered[-1] >= count:
            break
        reach = reach * count // max(1, int(covered[-1])) + reach // 2
    last = np.searchsorted(covered, count)
    end = runs[last] + 1 + extra * (not is_run[runs[last] + 1])
    if end > len(rest) or covered[last] != count:
        raise ValueError("the runs do not add up")
    runs = runs[: last + 1]
    return words[runs], lengths[runs], at + end * rest.itemsize


def _clear_of_each_other(starts: np.ndarray, extra: int) -> np.ndarray:
    """`starts`, without those that are really among the `extra` words after an earlier one."""
    is_real = np.ones(len(starts), np.bool_)
    for index in np.flatnonzero(np.diff(starts) <= extra).tolist():
        if is_real[index]:
            near = slice(index + 1, index + 1 + extra)
            is_real[near] = starts[near] > starts[index] + extra
    return starts[is_real]


def _times(chunk: bytes, count: int) -> tuple[np.ndarray, int]:
    """Runs of steps in time. A step of 15 marks one hex digit of a longer step, lowest first."""
    at, first = 12, int.from_bytes(chunk[4:12], "little", signed=True)
    words, lengths, end = _runs(chunk, at, count, "u1", count_bits=4, runless=15)
    steps = (words >> 4).astype(np.int64)
    digits = np.flatnonzero(steps == 15)
    lowest = np.maximum.accumulate(digits * (np.diff(digits, prepend=-2) > 1))
    steps[digits] = (words[digits] & 15).astype(np.int64) << 4 * (digits - lowest)
    return (first + np.cumsum(steps)).repeat(lengths), end


def _masked_columns(chunk: bytes, at: int, count: int) -> tuple[np.ndarray, int]:
    """Words of an x above a mask of which of the next five columns follow it."""
    words = _words(chunk, at, "<u2")[:count]
    masks = (words << 2).astype(np.uint8) | 0x80
    masks = masks[: np.searchsorted(np.cumsum(np.bitwise_count(masks)), count) + 1]
    found = np.flatnonzero(np.unpackbits(masks).view(np.bool_))[:count]
    if len(found) < count:
        raise ValueError("the columns do not add up")
    return (words[found >> 3] >> 5) + (found & 7), at + 2 * len(masks)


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
