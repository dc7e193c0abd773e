"""Leaving out the few wrong events that real cameras send, judged by their neighbours."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from e2vid.events import (
    MAX_SENSOR_SIDE,
    MAX_STEP_BACK_US,
    BadEvent,
    Clock,
    Events,
    are_valid,
    step_back,
)

Batches = Iterable[Sequence[np.ndarray]]  # each starts with x, y, t in microseconds, and p

EVENTS_PER_STRAY = 1000
LONGEST_RUN = 4096  # of strays, as one wrong time word makes them
LONGEST_LIVE_RUN = 32  # a live source cannot wait for more
MAX_SILENCE_US = 6 * 3600 * 10**6

_NEIGHBOURS = 100
_JUMP_US = 1000  # a smaller step back is jitter, which the clock evens out
_SILENCE_US, _LONG_SILENCE_US = 500_000, 600 * 10**6
_EMPTY_BAND = 16  # rows or columns with no event, beyond which one may be off the sensor


def allowed_strays(events: int) -> int:
    return events // EVENTS_PER_STRAY + (events >= _NEIGHBOURS)


@dataclass(frozen=True)
class _Run:
    """Events, each with its number in the file."""

    events: Events
    numbers: range | np.ndarray
    in_order: bool = False  # known to be

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: slice | np.ndarray) -> _Run:
        numbers = self.numbers[index] if isinstance(index, slice) else _array(self.numbers)[index]
        return _Run(self.events[index], numbers, self.in_order)

    def __add__(self, later: _Run) -> _Run:
        if not len(self):
            return later
        events = Events.concatenate([self.events, later.events])
        return _Run(events, np.concatenate([_array(self.numbers), _array(later.numbers)]))


def _array(numbers: range | np.ndarray) -> np.ndarray:
    return np.arange(numbers.start, numbers.stop) if isinstance(numbers, range) else numbers


class StrayFilter:
    """One pass over a recording. A `BadEvent` from it counts from the recording's first event.

    With no `size`, it finds one. Only after a jump in time does it hold events back, and then at
    most twice `longest_run`.
    """

    def __init__(
        self,
        batches: Callable[[], Batches],
        size: tuple[int, int] | None,
        longest_run: int = LONGEST_RUN,
    ) -> None:
        self.size = size
        self._batches = batches
        self._longest = longest_run
        self._clock = Clock()
        self._seen = self._strays = self._warped = 0
        self._first_stray: BadEvent | None = None
        self._corner = [0, 0]

    def __iter__(self) -> Iterator[Events]:
        for run in self._without_stale_start(self._in_time(self._on_sensor())):
            if len(run):
                yield self._ordered(run)
        self._check_share(slack=0)
        self.size = self.size or (self._corner[0] + 1, self._corner[1] + 1)

    def notices(self) -> Iterator[str]:
        if self._first_stray:
            strays = f"{self._strays} stray event{'s' * (self._strays > 1)}"
            yield f"left out {strays} of {self._seen}; at the first, {self._first_stray.fault}"
        if self._warped:
            yield f"left out {self._warped} events whose fractional coordinates are off the sensor"
        if self._clock.late_events:
            yield f"{self._clock.late_events} late time stamps were raised to the one before"

    def _count(self, strays: int, number: int, fault: str) -> None:
        self._strays += strays
        self._first_stray = self._first_stray or BadEvent(int(number), fault)
        self._check_share(slack=LONGEST_RUN)  # the rest of the file may make up for a bad start

    def _check_share(self, slack: int) -> None:
        if (first := self._first_stray) and self._strays > allowed_strays(self._seen) + slack:
            share = f" ({self._strays} of {self._seen} events are wrong)" * (self._strays > 1)
            raise BadEvent(first.index, first.fault + share)

    def _on_sensor(self) -> Iterator[_Run]:
        for run in self._valid_runs():
            if self.size is None and self._leaps_outwards(run.events):
                self.size = StrayFilter(self._batches, None)._surveyed_size()
                run = self._valid(run.events.columns, run.numbers)
            yield run

    def _valid_runs(self) -> Iterator[_Run]:
        for batch in self._batches():
            first, self._seen = self._seen, self._seen + len(batch[0])
            if len(run := self._valid(batch[:4], range(first, self._seen))):
                yield run

    def _valid(self, columns: Sequence[np.ndarray], numbers: range | np.ndarray) -> _Run:
        x, y, t, p = columns
        width, height = self.size or (MAX_SENSOR_SIDE, MAX_SENSOR_SIDE)
        try:
            events = Events.checked(x, y, t, p, width, height)
            return _Run(events, numbers, not (events.t[1:] < events.t[:-1]).any())
        except BadEvent as error:
            with np.errstate(invalid="ignore"):
                is_warped = np.count_nonzero((x % 1 > 0) | (y % 1 > 0)) > len(x) // 2
            if is_warped:  # rectifying moves any share of the events over the edge
                kept = ~((x <= -1) | (x >= width) | (y <= -1) | (y >= height))
                self._warped += int(np.count_nonzero(~kept))
                x, y = np.rint(x).clip(0, width - 1), np.rint(y).clip(0, height - 1)
            else:
                kept = are_valid(x, y, t, p, width, height)
                kept[error.index] = False
                self._count(int(np.count_nonzero(~kept)), numbers[error.index], error.fault)
        return self._valid([column[kept] for column in (x, y, t, p)], _array(numbers)[kept])

    def _leaps_outwards(self, events: Events) -> bool:
        for axis, values in enumerate((events.x, events.y)):
            if (top := int(values.max())) > (edge := self._corner[axis]):
                self._corner[axis] = top
                (used,) = np.bincount(values)[edge:].nonzero()
                is_full = top - edge - len(used) < _EMPTY_BAND - 1
                if not is_full and np.diff(used, prepend=0).max() > _EMPTY_BAND:
                    return True
        return False

    def _surveyed_size(self) -> tuple[int, int]:
        counts = np.zeros((2, MAX_SENSOR_SIDE), np.int64)
        for run in self._valid_runs():
            counts += [np.bincount(c, minlength=MAX_SENSOR_SIDE) for c in run.events.columns[:2]]
        return _side(counts[0]), _side(counts[1])

    def _in_time(self, runs: Iterable[_Run]) -> Iterator[_Run]:
        """Without the runs that leave the stream's time and come back, or end it long after."""
        held = _Run(Events.empty(), np.empty(0, np.int64))
        past = np.empty(0, np.int64)  # the last stamps that were let through

        def release(run: _Run) -> _Run:
            nonlocal past
            past = np.concatenate([past, run.events.t[-_NEIGHBOURS:]])[-_NEIGHBOURS:]
            return run

        for run in runs:
            latest = held.events.t[-1:] if len(held) else past[-1:]
            settles_held = not len(held) or (held.in_order and len(run) > self._longest)
            if run.in_order and settles_held and (latest <= run.events.t[0]).all():
                if len(held):
                    yield release(held)
                settled = len(run)
            else:
                run, settled = self._without_detours(held + run, past[-1:], ended=False)
            recent = run.events.t[-self._longest - 1 :]
            if len(run) <= self._longest:
                recent = np.concatenate([past[-1:], recent])
            if len(jumps := _after_steps(recent, _JUMP_US)):
                settled = min(settled, len(run) - len(recent) + int(jumps[0]))
            yield release(run[:settled])
            held = run[settled:]

        if not len(held):
            return
        held, _ = self._without_detours(held, past[-1:], ended=True)
        backwards = -np.concatenate([past, held.events.t])[::-1]
        if count := self._isolated(backwards, min(len(held), self._longest)):
            silence = backwards[count] - backwards[count - 1]
            self._count(count, held.numbers[-count], _jump_ahead(silence))
        yield held[: len(held) - count]

    def _without_detours(self, run: _Run, before: np.ndarray, ended: bool) -> tuple[_Run, int]:
        """What is left, and how many of those events no later one can show to be strays.

        At a step back, either some events before it are ahead, or some after it are behind. The
        fewer are strays, if they are few and a jump the other way brings the time back.
        """
        t, first = np.concatenate([before, run.events.t]), len(before)
        kept, settled = np.ones(len(t), bool), len(t)
        for at in _steps_back(t):
            if not kept[at]:
                continue
            step = t[at - 1] - t[at]
            jump = min(step, MAX_STEP_BACK_US) / 2
            ahead = _leading(t[at - 1 :: -1][: self._longest + 1] > t[at] + _JUMP_US)
            behind = _leading(t[at : at + self._longest + 1] < t[at - 1] - _JUMP_US)
            start, stop = at - ahead, at + behind
            may_be_ahead = ahead <= self._longest and start >= first
            may_be_ahead = may_be_ahead and (start == 0 or t[start] - t[start - 1] > jump)
            if stop == len(t) and behind <= self._longest and not ended:
                settled = start if may_be_ahead else at
                break
            # Late stamps can be raised, so it takes many more of them to outweigh those ahead.
            weight = 1 if step > MAX_STEP_BACK_US else 8
            is_last = stop == len(t) and start > 0 and ahead <= allowed_strays(self._seen)
            if may_be_ahead and (weight * ahead < behind or behind > self._longest or is_last):
                strays = slice(start, at)
            elif step <= MAX_STEP_BACK_US:
                continue
            elif behind <= self._longest and (stop == len(t) or t[stop] - t[stop - 1] > jump):
                strays = slice(at, stop)
            else:
                break  # a reset, which the clock refuses
            count, kept[strays] = int(np.count_nonzero(kept[strays])), False
            self._count(count, run.numbers[at - first], step_back(t[at - 1], t[at]))
        run = _Run(run.events, run.numbers)  # in order or not, it may not follow what came before
        return run if kept.all() else run[kept[first:]], int(np.count_nonzero(kept[first:settled]))

    def _without_stale_start(self, runs: Iterator[_Run]) -> Iterator[_Run]:
        waiting, t, silences = [], np.empty(0, np.int64), np.empty(0, np.int64)
        for run in runs:
            waiting.append(run)
            t = np.concatenate([t, run.events.t[: self._longest + _NEIGHBOURS - len(t)]])
            silences = _after_steps(t[: self._longest + 1], _SILENCE_US)
            if len(t) > self._longest and self._seen >= EVENTS_PER_STRAY * silences.max(initial=0):
                break
        if len(silences) and (count := self._isolated(t, self._longest)):
            start = sum(waiting[1:], waiting[0])
            self._count(count, start.numbers[count], _jump_ahead(t[count] - t[count - 1]))
            waiting = [start[count:]]
        return chain(waiting, runs)

    def _isolated(self, t: np.ndarray, most: int) -> int:
        """How many of the first stamps are few, and cut off from the rest by a silence."""
        for count in _after_steps(t[: most + 1], _SILENCE_US)[::-1]:
            silence = t[count] - t[count - 1]
            spare = allowed_strays(self._seen) - self._strays
            is_few = count <= (
                max(spare, self._seen // 20) if silence > _LONG_SILENCE_US else spare
            )
            if is_few and silence / 10 > np.ptp(t[count : count + _NEIGHBOURS]):
                return int(count)
        return 0

    def _ordered(self, run: _Run) -> Events:
        before = int(run.events.t[0]) if self._clock.now_us is None else self._clock.now_us
        try:
            if run.in_order and run.events.t[0] >= before:
                events, self._clock.now_us = run.events, int(run.events.t[-1])
            else:
                events = self._clock.in_order(run.events)
            if int(events.t[-1]) - before > MAX_SILENCE_US:
                steps = np.diff(events.t, prepend=before)
                if steps.max() > MAX_SILENCE_US:
                    raise BadEvent(
                        int(steps.argmax()),
                        f"{_jump_ahead(steps.max())}, more than the {MAX_SILENCE_US // 10**6} s "
                        "allowed: is a stamp damaged, or in another unit?",
                    )
        except BadEvent as error:
            raise BadEvent(int(run.numbers[error.index]), error.fault) from None
        return events


def _after_steps(t: np.ndarray, least_us: int) -> np.ndarray:
    """The stamps that are over so much later than the one before."""
    return (t[1:] - t[:-1] > least_us).nonzero()[0] + 1


def _jump_ahead(step_us: int) -> str:
    return f"time jumps ahead by {step_us / 1e6:.6g} s"


def _leading(flags: np.ndarray) -> int:
    """How many are true before the first false one."""
    return len(flags) if flags.all() else int(flags.argmin())


def _steps_back(t: np.ndarray) -> list[int]:
    """Where time steps back by more than the clock should even out."""
    at = np.flatnonzero(t[1:] < t[:-1]) + 1
    is_shuffled = len(at) > 2 + len(t) // 20  # as some simulators leave each of their steps
    outlasts = (t[at - 1] - t[at] > _JUMP_US) & (t[at - 1] > t.take(at + 8, mode="clip"))
    return at[(t[at - 1] - t[at] > MAX_STEP_BACK_US) | (outlasts & (not is_shuffled))].tolist()


def _side(counts: np.ndarray) -> int:
    """The sensor's width or height, from the events in each column or row."""
    used = np.flatnonzero(counts)
    total = int(counts.sum())
    for at in np.flatnonzero(np.diff(used) > _EMPTY_BAND):
        side, band = int(used[at]) + 1, used[at + 1] - used[at]
        # An empty band means something only beside a busy one. Too many beyond it are an error.
        is_busy = counts[max(0, side - band) : side].sum() >= _NEIGHBOURS
        most = total // 20 if band > 4 * side else allowed_strays(total)
        if is_busy and counts[side:].sum() <= most:
            return side
    return int(used[-1]) + 1
