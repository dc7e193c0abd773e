"""Cameras' clocks, which count in few bits and start again."""

import numpy as np

from e2vid.events import MAX_STEP_BACK_US

_LONGEST_GAP_AT_WRAP_US = 300 * 10**6


class WrappingClock:
    """Undoes the overflow of a counter of microseconds. Other steps back are left to be seen."""

    def __init__(self, bits: int, longest_gap_us: int = _LONGEST_GAP_AT_WRAP_US) -> None:
        self._period = 1 << bits
        self._longest_gap_us = min(self._period // 2, longest_gap_us)
        self.gap_us = 0  # the longest silence across a wrap so far
        self._last: int | None = None
        self._offset = 0

    def unwrap(self, counter: np.ndarray) -> np.ndarray:
        t = counter.astype(np.int64)
        if not len(t):
            return t
        steps = t.copy()
        steps[1:] -= t[:-1]
        steps[0] -= t[0] if self._last is None else self._last
        self._last = int(t[-1])
        t += self._offset
        wrapped = steps < self._longest_gap_us - self._period
        if not (wrapped.any() or self._offset):
            return t
        late = steps > self._period - MAX_STEP_BACK_US  # a stamp from just before the wrap
        turns = np.flatnonzero(wrapped | late)
        if len(turns):
            signs = wrapped.astype(np.int64) - late
            # One wrong stamp steps away and back, and only one of those steps may pass for a wrap.
            for other in (np.maximum(turns - 1, 0), np.minimum(turns + 1, len(t) - 1)):
                undone = np.abs(steps[turns] + steps[other]) < MAX_STEP_BACK_US
                signs[turns[undone & ~(wrapped | late)[other]]] = 0
            gaps = self._period + steps[signs > 0]
            self.gap_us = max(self.gap_us, int(gaps.max(initial=0)))
            t += np.cumsum(signs) * self._period
            self._offset = int(t[-1]) - self._last
        return t
