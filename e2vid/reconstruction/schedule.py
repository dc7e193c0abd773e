"""When frames are taken.

A schedule's `cut` passes a stream of events on, with each frame's time (an int, in microseconds)
placed after the last event that the frame shows.
"""

import itertools
import logging
import math
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from e2vid.events import MAX_TIME_US, Events
from e2vid.recordings.recording import EDGES, Recording

DEFAULT_FPS = 30.0
MAX_FPS = 1_000_000  # the clock counts microseconds
MAX_SILENT_FRAMES = 1_000_000

logger = logging.getLogger(__name__)


def seconds_text(t_us: int) -> str:
    """Six exact decimals, which a float does not hold for every epoch time."""
    whole, fraction = divmod(abs(t_us), 1_000_000)
    return f"{'-' if t_us < 0 else ''}{whole}.{fraction:06d}"


class TimeJump(ValueError):
    """A silence that would fill the output with identical frames."""


class Span(NamedTuple):
    """Frames after `start_us` and up to `end_us` are wanted; the first event is at `origin_us`."""

    origin_us: int
    start_us: int = -MAX_TIME_US - 1
    end_us: int = MAX_TIME_US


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
        times_in_span = itertools.takewhile(lambda t_us: t_us <= span.end_us, times)
        due_us, last_us = yield from _cut_at(self._without_jumps(chunks, span), times_in_span)
        if due_us is not None and last_us > span.start_us:
            yield due_us

    def _without_jumps(self, chunks: Iterable[Events], span: Span) -> Iterator[Events]:
        """The same events, up to a silence inside the span that would take too many frames."""
        longest_us = MAX_SILENT_FRAMES * 1e6 / self.fps
        before_us = span.origin_us
        for events in chunks:
            if events.t[-1] - before_us > longest_us:
                t = np.concatenate([[before_us], events.t])
                jumps = np.flatnonzero(np.diff(t.clip(span.start_us, span.end_us)) > longest_us)
                if len(jumps):
                    yield events[: jumps[0]]
                    left, right = (int(t_us) for t_us in t[jumps[0] : jumps[0] + 2])
                    raise TimeJump(
                        f"time jumps from {seconds_text(left)} s to {seconds_text(right)} s, which"
                        f" would be {(right - left) * self.fps / 1e6:,.0f} identical frames (the"
                        f" limit is {MAX_SILENT_FRAMES:,}); take one side with --end"
                        f" {seconds_text(left - span.origin_us)} or --start"
                        f" {seconds_text(right - span.origin_us - 1)}, or use --every-n-events"
                    )
            before_us = int(events.t[-1])
            yield events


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

    def cut(self, chunks: Iterable[Events], span: Span) -> Iterator[Events | int]:
        wanted = self.times_us[(self.times_us > span.start_us) & (self.times_us <= span.end_us)]
        _warn_of(wanted < span.origin_us, "before the first event", span.origin_us, "are grey")
        times = map(int, wanted)
        due_us, last_us = yield from _cut_at(chunks, times)
        if due_us is not None:
            # One time just past the last event is how a list usually ends.
            late = wanted > last_us + 1e6 / self.fps
            _warn_of(late, "after the last event", last_us, "repeat the last picture")
            yield due_us
            yield from times


@dataclass(frozen=True)
class EveryNEvents:
    """A frame at every `count`th event of the stream, and at its last."""

    count: int
    fps = DEFAULT_FPS

    def __post_init__(self) -> None:
        if self.count < 1:
            raise ValueError(f"a frame needs at least 1 event, not {self.count}")

    def cut(self, chunks: Iterable[Events], span: Span) -> Iterator[Events | int]:
        missing = self.count
        for events in chunks:
            last_us = int(events.t[-1])
            while len(events) >= missing:
                due_us = int(events.t[missing - 1])
                if due_us > span.end_us:
                    return
                yield events[:missing]
                if due_us > span.start_us:
                    yield due_us
                events, missing = events[missing:], self.count
            if last_us > span.end_us:
                return
            missing -= len(events)
            yield events
        if missing < self.count and last_us > span.start_us:
            yield last_us


Schedule = Rate | Times | EveryNEvents


def _cut_at(
    chunks: Iterable[Events], times_us: Iterator[int]
) -> Generator[Events | int, None, tuple[int | None, int]]:
    """Returns the first time that no event passed, if any, and the time of the last event read."""
    due_us, last_us = next(times_us, None), -MAX_TIME_US
    for events in filter(len, chunks):
        last_us = int(events.t[-1])
        while due_us is not None and due_us < last_us:
            shown = events.count_until(due_us)
            yield events[:shown]
            yield due_us
            events, due_us = events[shown:], next(times_us, None)
        if due_us is None:
            break
        yield events
    return due_us, last_us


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


def _warn_of(outside: np.ndarray, where: str, t_us: int, outcome: str) -> None:
    """Listed times on another clock would otherwise give a blank video without a word."""
    if outside.any():
        logger.warning(
            f"{outside.sum()} of {len(outside)} frame times lie {where} "
            f"(at {seconds_text(t_us)} s on the recording's clock); those frames {outcome}"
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
