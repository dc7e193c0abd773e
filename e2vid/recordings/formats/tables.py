"""What text and arrays share: columns whose unit of time and polarity only their values tell."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from e2vid.recordings import time_units
from e2vid.recordings.columns import odd_polarities
from e2vid.recordings.reader import Batch, Reader
from e2vid.recordings.recording import OptionNeeded

Columns = Sequence[np.ndarray]  # x, y, t and p as stored, and perhaps the fraction of a second

SMALL_SAMPLE, _SNIPPET, _LARGE_SAMPLE = 1 << 13, 1 << 16, 1 << 20  # events


class TableReader(Reader):
    """A format defines `_columns`, and calls `_judge_values` as it opens."""

    _offset_us = 0

    def _columns(self) -> Iterator[Columns]:
        raise NotImplementedError

    def _layout_unit(self, t: np.ndarray) -> str | None:
        """The unit of time, if files of this layout have only one."""
        return None

    def _sample(self, events: int) -> list[np.ndarray]:
        """At least this many events from the start, if there are as many."""
        runs, count = [], 0
        for run in self._columns():
            if any(column.dtype.kind not in "biuf" for column in run):
                raise ValueError("x, y, t and p must hold plain numbers")
            finite = np.all([np.isfinite(column) for column in run], axis=0)
            runs.append(run if finite.all() else [column[finite] for column in run])
            if (count := count + len(runs[-1][0])) >= events:
                break
        return [np.concatenate(parts) for parts in zip(*runs, strict=True)] or [np.empty(0)] * 4

    def _judge_values(self, time_names: Sequence[str], size: tuple[int, int] | None) -> None:
        x, y, t, p, *fraction = self._sample(SMALL_SAMPLE)
        self._polarities = odd_polarities(p)
        units = [time_units.named_unit(name) for name in time_names]
        if fraction:
            self._unit, self._fraction_unit = "s", units[1] or "ns"
            limit = 10**9 // time_units.NANOSECONDS[self._fraction_unit]
            if np.count_nonzero((t % 1 > 0) | (fraction[0] >= limit)) > len(t) // 100:
                both = " and ".join(time_names)
                raise OptionNeeded(f"columns {both} mean the same; pass --columns to choose")
        elif unit := self.options.time_unit or units[0] or self._layout_unit(t):
            self._unit = unit
        else:
            judge = partial(time_units.judged_unit, size=size, notice=self._notice)
            try:
                self._unit = judge((x, y, t), is_all=len(t) < SMALL_SAMPLE)
            except OptionNeeded:  # a recording often starts with a burst, or with a wait
                sample = self._sample(_LARGE_SAMPLE)
                self._unit = judge(sample, is_all=len(sample[2]) < _SNIPPET)
        time_units.check_precision(t, self._unit)

    def _batch(self, columns: Columns) -> Batch:
        x, y, t, p, *fraction = columns
        t = time_units.to_microseconds(t, self._unit)
        if fraction:
            t = t + time_units.to_microseconds(fraction[0], self._fraction_unit)
        if self._polarities:
            darker, brighter = (p == np.float64(value) for value in self._polarities)
            p = np.where(darker, np.int8(0), np.where(brighter, np.int8(1), p))
        return Batch(x, y, t + np.int64(self._offset_us) if self._offset_us else t, p)

    def _batches(self) -> Iterator[Batch]:
        return map(self._batch, self._columns())

    def _frame_clock_us(self, t: np.ndarray, unit: str | None = None) -> np.ndarray:
        """Frames' stamps on the events' clock. They share its unit unless they have their own."""
        return time_units.whole_microseconds(t, unit or self._unit, "frames") + self._offset_us
