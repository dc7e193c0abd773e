"""Decoders for Prophesee's EVT 2, EVT 2.1 and EVT 3 words, fed a piece at a time.

They are NumPy, not numba, so that opening a file loads no compiler.
"""

from collections.abc import Callable

import numpy as np

from e2vid.events import Events
from e2vid.recordings.reader import Batch
from e2vid.recordings.recording import pack_triggers
from e2vid.recordings.wrapping import WrappingClock

ADDR_Y, ADDR_X, VECT_BASE_X, VECT_12, VECT_8, TIME_LOW = 0x0, 0x2, 0x3, 0x4, 0x5, 0x6
TIME_HIGH, EXT_TRIGGER = 0x8, 0xA

# A camera sends EVT 3's time even when no event happens, so only lost data leaves a gap.
_LONGEST_EVT3_GAP_US = 10**6


class _Register:
    """A value that some words set and later words use."""

    def __init__(self, value: int, dtype: type) -> None:
        self._last: np.ndarray = np.array([value], dtype)

    def history(self, values: np.ndarray) -> np.ndarray:
        """What it held before, then `values`: index it by the number of writes so far."""
        history = np.concatenate([self._last, values])
        self._last = history[-1:]
        return history


def _writes(mask: np.ndarray) -> np.ndarray:
    return np.cumsum(mask.view(np.uint8), dtype=np.int32)


def _set_bits(masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each set bit, lowest first: the index of its mask, and its place in the mask."""
    bits = np.unpackbits(np.ascontiguousarray(masks).view(np.uint8), bitorder="little")
    found = np.flatnonzero(bits.view(np.bool_))
    width = 8 * masks.itemsize
    return found >> (width.bit_length() - 1), found.astype(np.uint16) & (width - 1)


class _TimedDecoder:
    """Words before the first time word have no time, and are dropped as Metavision drops them."""

    started = False

    def _first_timed(self, kinds: np.ndarray) -> int:
        if self.started:
            return 0
        highs = np.flatnonzero(kinds == TIME_HIGH)
        self.started = bool(len(highs))
        return int(highs[0]) if self.started else len(kinds)


class Evt2Decoder(_TimedDecoder):
    def __init__(self) -> None:
        self._clock = WrappingClock(34)
        self._high = _Register(0, np.int64)

    def decode(self, words: np.ndarray, masks: np.ndarray | None = None) -> Batch:
        """uint32 `words`. In EVT 2.1 each comes with a mask of the 32 pixels from its x on."""
        first = self._first_timed(words >> 28)
        words = np.ascontiguousarray(words[first:])
        kinds = words >> 28
        is_high = kinds == TIME_HIGH
        highs = (words[is_high] & 0xFFFFFFF).astype(np.int64) << 6
        t = self._high.history(self._clock.unwrap(highs)).take(_writes(is_high))
        t += (words >> 22) & 0x3F

        edges = np.flatnonzero(kinds == EXT_TRIGGER)
        triggers = pack_triggers(t[edges], (words[edges] >> 8) & 0x1F, words[edges] & 1)
        if masks is None:
            source, bit = np.flatnonzero(kinds <= 1), np.zeros(1, np.uint16)
        else:
            source, bit = _set_bits(masks[first:] * (kinds <= 1))
        events = words.take(source)
        x, y = ((events >> 11) & 0x7FF) + bit, events & 0x7FF
        return Batch(x, y, t.take(source), events >> 28, triggers)


class Evt3Decoder(_TimedDecoder):
    """Without `on_gap`, a long gap across the clock's wrap is left as a step back: a reset."""

    def __init__(self, on_gap: Callable[[str], None] | None = None) -> None:
        self._on_gap = on_gap
        self._clock = WrappingClock(24) if on_gap else WrappingClock(24, _LONGEST_EVT3_GAP_US)
        self._high = _Register(0, np.int64)
        self._time = _Register(0, np.int64)
        self._row = _Register(0, np.uint16)
        self._next_vector = 0  # its polarity above bit 32, its x below

    def decode(self, words: np.ndarray) -> Batch:
        """uint16 `words`."""
        words = words[self._first_timed(words >> 12) :]
        if not len(words):
            return Batch(*Events.empty().columns)
        kinds = (words >> 12).astype(np.uint8)
        times, time_index = self._times(words, kinds)
        if self._on_gap and self._clock.gap_us > _LONGEST_EVT3_GAP_US:
            self._on_gap(
                f"the camera's clock was reset, or {self._clock.gap_us / 1e6:.1f} s of packets were"
                " lost where it wraps; the times after that assume the latter"
            )
        is_row = kinds == ADDR_Y
        rows = self._row.history(words.compress(is_row) & 0x7FF)

        edges = np.flatnonzero(kinds == EXT_TRIGGER)
        triggers = pack_triggers(times[time_index[edges]], words[edges] >> 8 & 15, words[edges] & 1)
        source, x, p = self._columns(words, kinds)
        y = rows.take(_writes(is_row).take(source))
        return Batch(x, y, times.take(time_index.take(source)), p, triggers)

    def _times(self, words: np.ndarray, kinds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The times that the words set, and which of them holds at each word."""
        at = np.flatnonzero(kinds == TIME_HIGH)
        highs = self._high.history(self._clock.unwrap((words[at] & 0xFFF).astype(np.int64) << 12))
        # The high part is sent again and again. Only a new one clears the low part.
        changes = np.flatnonzero(highs[1:] != highs[:-1])
        sets_time = kinds == TIME_LOW
        sets_time[at[changes]] = True
        time_words = words.compress(sets_time)
        is_high = time_words >> 12 == TIME_HIGH
        high = highs[np.r_[0, changes + 1]].take(_writes(is_high))
        return self._time.history(high + (time_words & 0xFFF) * ~is_high), _writes(sets_time)

    def _columns(
        self, words: np.ndarray, kinds: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each event: the index of its word, its x and its polarity."""
        at = np.flatnonzero((kinds >= VECT_BASE_X) & (kinds <= VECT_8))
        kind, value = kinds.take(at), words.take(at) & 0xFFF
        is_base = kind == VECT_BASE_X
        widths = np.array([0, 12, 8]).take(kind - VECT_BASE_X)
        advance = np.cumsum(widths)
        bases = value.compress(is_base).astype(np.int64)
        bases = ((bases >> 11 << 32) | (bases & 0x7FF)) - advance.compress(is_base)
        ends = np.r_[self._next_vector, bases].take(_writes(is_base)) + advance
        if len(at):
            self._next_vector = int(ends[-1])
        masks = value & ((1 << widths) - 1).astype(np.uint16)
        vector, bit = _set_bits(masks)
        starts = (ends - widths).take(vector)

        singles = np.flatnonzero(kinds == ADDR_X)
        source = np.concatenate([singles, at.take(vector)])
        source.sort(kind="stable")  # merges the two sorted runs
        single = words.take(source)
        x, p = single & 0x7FF, (single >> 11) & 1
        in_vector = np.flatnonzero(single >> 12 != ADDR_X)
        x[in_vector] = np.minimum((starts & 0xFFFFFFFF) + bit, 0xFFFF)
        p[in_vector] = starts >> 32
        return source, x, p
