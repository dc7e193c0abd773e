"""Pictures that also know the events after their time.

The network runs forwards as ever, and backwards in time over overlapping blocks. A block is
`BLOCK_SEGMENTS` segments and the first of the next, over which it fades into the next block.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from e2vid.events import MAX_TIME_US, Events
from e2vid.recordings.cursor import Cursor, Forkable

if TYPE_CHECKING:
    from e2vid.reconstruction.reconstructor import Reconstructor

BLOCK_SEGMENTS = 5
SEGMENT_US, SEGMENT_EVENTS_PER_PIXEL = 750_000, 3  # a segment ends at whichever comes first
MAX_HELD_BYTES = 1 << 28  # a block with more pictures is run again for the rest
_WARM_EVENTS_PER_PIXEL = 0.1  # a pass that has seen so many counts half


class _Segment(NamedTuple):
    runs: list[Events]
    end_us: int


@dataclass
class _Block:
    segments: list[_Segment]
    pictures: dict[int, tuple[np.ndarray, int]] = field(default_factory=dict)
    """By time: the picture, and how many events it has seen."""

    @property
    def fading_us(self) -> tuple[int, int]:
        return self.segments[-2].end_us, self.segments[-1].end_us


class LookAhead:
    """Takes the events of `cut` through `push`, and gives the picture at each of its times.

    Args:
        events: at the first event that is pushed.
        cut: is forked for the times to come.
        end_us: no later picture is wanted.
    """

    def __init__(
        self,
        forwards: Reconstructor,
        backwards: Reconstructor,
        events: Cursor,
        cut: Forkable[Events | int],
        end_us: int,
    ) -> None:
        self._forwards, self._backwards, self._events, self._cut = forwards, backwards, events, cut
        self._pixels, self._end_us, self._pushed = forwards.width * forwards.height, end_us, 0
        self._ending: _Block | None = None

    @cached_property
    def _block(self) -> _Block:
        """Not read before it is needed, since `events` may first skip to a warm-up."""
        return self._block_from(self._segment())

    def push(self, events: Events) -> None:
        self._forwards.push(events)
        self._pushed += len(events)
        self._advance(int(events.t[-1]))

    def picture(self, t_us: int) -> Callable[[], np.ndarray]:
        return partial(self._intensity, t_us)

    def _intensity(self, t_us: int) -> np.ndarray:
        self._advance(t_us)
        shares = [(self._block, 1.0)]
        if self._ending:
            start_us, end_us = self._ending.fading_us
            risen = (t_us - start_us) / max(1, end_us - start_us)
            shares = [(self._ending, 1 - risen), (self._block, risen)]
        total = self._warmth(self._pushed) + 1e-6
        mixed = total * self._forwards.intensity()
        for block, share in shares:
            if t_us not in block.pictures:
                self._run_backwards(block, t_us)
            picture, seen = block.pictures[t_us]
            weight = share * self._warmth(seen)
            mixed += picture * np.float32(weight / 65535)
            total += weight
        return mixed / total

    def _warmth(self, seen: int) -> float:
        return seen / (seen + _WARM_EVENTS_PER_PIXEL * self._pixels)

    def _advance(self, t_us: int) -> None:
        while t_us > self._block.fading_us[0]:
            self._ending = self._block
            del self._ending.segments[:-2]
            self._ending.pictures = {t: p for t, p in self._ending.pictures.items() if t >= t_us}
            self._block = self._block_from(self._ending.segments[-1])
        if self._ending and t_us > self._ending.fading_us[1]:
            self._ending = None

    def _block_from(self, first: _Segment) -> _Block:
        return _Block([first, *(self._segment() for _ in range(BLOCK_SEGMENTS))])

    def _segment(self) -> _Segment:
        """After the last that is needed, empty ones that never end."""
        first_us = self._events.next_us
        if first_us is None or self._events.last_us > self._end_us + SEGMENT_US // 2:
            return _Segment([], MAX_TIME_US)
        runs = self._events.read(first_us + SEGMENT_US, SEGMENT_EVENTS_PER_PIXEL * self._pixels)
        return _Segment(list(runs), self._events.last_us)

    def _run_backwards(self, block: _Block, t_us: int) -> None:
        """Make the block's pictures from `t_us` on."""
        block.pictures = {}
        times_us = {t_us}
        for item in self._cut.fork():
            is_time = not isinstance(item, Events)
            now_us = int(item.t[-1] if isinstance(item, Events) else item)
            if now_us > block.fading_us[1] or 2 * self._pixels * len(times_us) > MAX_HELD_BYTES:
                break
            if is_time:
                times_us.add(now_us)

        camera, mirrored, seen = self._backwards, Cursor(_mirrored(block.segments)), 0
        camera.reset()
        picture = None
        for time_us in sorted(times_us, reverse=True):
            for events in mirrored.read(-time_us - 1):
                camera.push(events)
                picture, seen = None, seen + len(events)
            if picture is None:
                picture = (camera.intensity() * 65535).astype(np.uint16)
            block.pictures[time_us] = picture, seen


def _mirrored(segments: list[_Segment]) -> Iterator[Events]:
    """The events of the same scene played backwards."""
    for segment in reversed(segments):
        for run in reversed(segment.runs):
            yield Events(run.x[::-1], run.y[::-1], -run.t[::-1], 1 - run.p[::-1])
