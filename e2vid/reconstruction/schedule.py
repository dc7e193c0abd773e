"""When frames are taken.

A schedule's `cut` passes a stream of events on, with each frame's time (an int, in microseconds)
placed after the last event that the frame shows.
"""

import itertools
import logging
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike

from e2vid.events import MAX_TIME_US, Events
from e2vid.recordings.cursor import Cursor
from e2vid.recordings.excerpt import Span
from e2vid.recordings.recording import EDGES, Recording

DEFAULT_FPS = 30.0
MAX_FPS = 1_000_000  # the clock counts microseconds
PAUSE_US, MAX_SILENT_FRAMES = 10_000_000, 10_000  # a longer silence may fill only so many frames

logger = logging.getLogger(__name__)


def seconds_text(t_us: int) -> str:
    """Six exact decimals, which a float does not hold for every epoch time."""
    whole, fraction = divmod(abs(t_us), 1_000_000)
    return f"{'-' if t_us < 0 else ''}{whole}.{fraction:06d}"


class TimeJump(ValueError):
    """A silence that would fill the output with identical frames."""


@dataclass(frozen=True)
class Rate:
    """Frame k is taken (k + 1) / `fps` seconds after the first event, until all are shown."""

    fps: float

    def __post_init__(self) -> None:
        if not 0 < self.fps <= MAX_FPS:
            raise ValueError(
                f"the frame rate must be above 0 and at most {MAX_FPS}, not {self.fps}"
            )

    def cut(self, chunks: Iterable[Events], span: Span) -> Iterator[Events | int]:
        period_us = 1_000_000 / Fraction(self.fps)
        skipped = max(0, math.floor((span.start_us - span.origin_us) / period_us))
        grid = (span.origin_us + round(k * period_us) for k in itertools.count(skipped + 1))
        times = itertools.dropwhile(lambda t_us: t_us <= span.start_us, grid)
        cursor = Cursor(chunks)
        for t_us in itertools.takewhile(lambda t_us: t_us <= span.end_us, times):
            yield from cursor.read(t_us)
            if cursor.next_us is None:
                if cursor.last_us > span.start_us:
                    yield t_us
                return
            self._check_silence(cursor.last_us, cursor.next_us, span)
            yield t_us

    def _check_silence(self, left_us: int, right_us: int, span: Span) -> None:
        silence_us = min(right_us, span.end_us) - max(left_us, span.start_us)
        frames = silence_us * self.fps / 1e6
        if frames > (MAX_SILENT_FRAMES if silence_us > PAUSE_US else MAX_FPS):
            raise TimeJump(
                f"time jumps from {seconds_text(left_us)} s to {seconds_text(right_us)} s, which"
                f" would be {frames:,.0f} identical frames; take one side with --end"
                f" {seconds_text(left_us - span.origin_us)} or --start"
                f" {seconds_text(right_us - span.origin_us - 1)}, or use --every-n-events"
            )


class Times:
    """One frame at each of the ascending `times_us`, whether or not events reach that far."""

    def __init__(self, times_us: ArrayLike) -> None:
        times = np.asarray(times_us)
        if times.ndim != 1 or not len(times) or times.dtype.kind not in "iuf":
            raise ValueError("frame times must be a flat, non-empty list of microseconds")
        if not (np.abs(times) < MAX_TIME_US).all():
            raise ValueError("frame times must be finite numbers of microseconds")
        self.times_us = (np.rint(times) if times.dtype.kind == "f" else times).astype(np.int64)
        steps = np.diff(self.times_us)
        if (steps < 0).any():
            raise ValueError(
                f"frame time {np.argmax(steps < 0) + 1} is earlier than the one before"
            )
        self.fps = 1e6 / float(np.median(steps[steps > 0])) if steps.any() else DEFAULT_FPS

    @classmethod
    def spread(cls, recording: Recording, span: Span, count: int) -> Times:
        """`count` times that divide the events in `span` evenly. Reads the recording."""
        cursor = Cursor(recording.chunks())
        cursor.skip(span.end_us)
        start_us = max(span.start_us, span.origin_us)
        length_us = (cursor.last_us if cursor.next_us is None else span.end_us) - start_us
        return cls([start_us + max(0, length_us) * k // count for k in range(1, count + 1)])

    def cut(self, chunks: Iterable[Events], span: Span) -> Iterator[Events | int]:
        wanted, cursor = self.times_us[span.holds(self.times_us)], Cursor(chunks)
        _warn_of(wanted < span.origin_us, "before the first event", span.origin_us)
        for t_us in map(int, wanted):
            yield from cursor.read(t_us)
            yield t_us
        if len(wanted) and cursor.next_us is None:
            # One time just past the last event is how a list usually ends.
            late = wanted > cursor.last_us + 1e6 / self.fps
            _warn_of(late, "after the last event", cursor.last_us)


@dataclass(frozen=True)
class EveryNEvents:
    """A frame at every `count`th event of the stream, and at its last."""

    count: int
    fps = DEFAULT_FPS

    def __post_init__(self) -> None:
        if self.count < 1:
            raise ValueError(f"a frame needs at least 1 event, not {self.count}")

    def cut(self, chunks: Iterable[Events], span: Span) -> Iterator[Events | int]:
        cursor = Cursor(chunks)
        while cursor.next_us is not None:
            for events in cursor.read(count=self.count):
                if events.t[-1] > span.end_us:
                    return
                yield events
            if cursor.last_us > span.start_us:
                yield cursor.last_us


Schedule = Rate | Times | EveryNEvents


class Tick(int):
    """The time of a picture that is needed on the way, but is no frame of the output."""


def with_ticks(
    cut: Iterable[Events | int], span: Span, period_us: int, memory_us: int
) -> Iterator[Events | int]:
    """A schedule's cut, with a `Tick` every `period_us` after the first event.

    Those more than `memory_us` before the start, or before the end of a silence, are left out.
    """
    due_us = span.origin_us + period_us

    def ticks_before(t_us: int) -> Iterator[Tick]:
        nonlocal due_us
        due_us += max(0, (max(t_us, span.start_us) - memory_us - due_us) // period_us) * period_us
        while due_us < t_us:
            yield Tick(due_us)
            due_us += period_us

    for item in cut:
        if not isinstance(item, Events):
            yield from ticks_before(item)
            yield item
            continue
        while len(item):
            yield from ticks_before(int(item.t[0]))
            shown = item.count_until(due_us)
            yield item[:shown]
            item = item[shown:]


def _warn_of(outside: np.ndarray, where: str, t_us: int) -> None:
    """Listed times on another clock would otherwise give a blank video without a word."""
    if outside.any():
        logger.warning(
            f"{outside.sum()} of {len(outside)} frame times lie {where} "
            f"(at {seconds_text(t_us)} s on the recording's clock); those frames show nothing new"
        )


def own_times_us(
    recording: Recording, kind: str, channel: int | None = None, edge: str = "rising"
) -> np.ndarray:
    """(F,) int64, ascending: the times of the file's "frames" or "triggers"."""
    if kind == "frames":
        times_us = np.sort(recording.frame_times_us())
        if not len(times_us):
            raise ValueError(f"{recording.path}: holds no frames; use --fps or --times")
        return times_us
    triggers = recording.triggers()
    on_edge = triggers[np.isin(triggers["rising"], EDGES[edge])]
    if channel is None and len(np.unique(on_edge["channel"])) > 1:
        problem = "has triggers on several channels; choose with --trigger-channel"
    elif len(times_us := recording.trigger_times_us(channel, edge)):
        return times_us
    else:
        problem = "has no such triggers" if len(triggers) else "holds no triggers"
    kinds, counts = np.unique(triggers[["channel", "rising"]], return_counts=True)
    found = [
        f"{count} {'rising' if rising else 'falling'} on channel {number}"
        for (number, rising), count in zip(kinds.tolist(), counts, strict=True)
    ]
    raise ValueError(f"{recording.path}: {problem}" + (f" ({', '.join(found)})" if found else ""))
