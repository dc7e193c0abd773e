"""Walking through a recording from each frame to the next."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from functools import partial

import numpy as np

from e2vid.events import Events
from e2vid.reconstruction.fusion.clipping import Blank
from e2vid.reconstruction.fusion.deblurring import deblurred
from e2vid.reconstruction.fusion.interpolation import Side, interpolation
from e2vid.reconstruction.fusion.response import Keyframe, Response, count_into
from e2vid.recordings.cursor import Cursor
from e2vid.recordings.recording import Recording

MAX_EVENTS_AHEAD = 20_000_000  # a frame that is further off is not waited for
MAX_EXPOSURE_US = 10_000_000
_FAR_US = 1_000_000

logger = logging.getLogger(__name__)


def keyframes(
    source: Recording, shape: tuple[int, int], exposures_us: Iterable[int]
) -> Iterator[Keyframe]:
    """The frames of `source`, in order and of the sensor's `shape`."""
    last_us = -math.inf
    for (t_us, image), exposure in zip(source.frames(), exposures_us, strict=False):
        if image.shape != shape:
            raise ValueError(
                f"{source.path}: the frames are {image.shape[1]}x{image.shape[0]} and the events"
                f" {shape[1]}x{shape[0]}; they must be aligned pixel for pixel"
            )
        if t_us > last_us:
            last_us = t_us
            yield Keyframe(t_us, image, exposure if 0 < exposure <= MAX_EXPOSURE_US else 0)
    if last_us == -math.inf:
        raise ValueError(f"{source.path}: holds no frames; give a folder of them with --frames")


class Fuser:
    """Gives the picture at any time, as long as the times ascend."""

    def __init__(
        self, frames: Iterator[Keyframe], events: Cursor, response: Response, worker: Executor
    ) -> None:
        self._worker = worker
        self._frames, self._events, self._response = frames, events, response
        self._exposing = events.fork()  # never past the start of an exposure still to be deblurred
        self._before: Keyframe | None = None
        self._after: Keyframe | None = next(frames)
        self._sharp: dict[int, np.ndarray] = {}
        # Of the events from the frame before: up to now, and up to the frame after.
        self._counts = np.zeros((2, *self._after.image.shape), np.float32)
        self._totals: np.ndarray | None = None
        self._blank: Blank | None = None
        self._warned = False

    def push(self, events: Events) -> None:
        """The cursor has these events too. They only say that it need not hold earlier ones."""
        self._advance(int(events.t[-1]))

    def picture(self, t_us: int) -> Callable[[], np.ndarray]:
        """Begins the picture. The result finishes it, also after later ones have been begun."""
        self._advance(t_us)
        unfilled, blank, response = self._unfilled(t_us), self._blank, self._response
        if not (blank and self._before):
            return lambda: unfilled() / 255
        level = blank.level_after(self._counts, t_us - self._before.t_us, response)
        return lambda: blank.filled(unfilled(), level, response) / 255

    def _unfilled(self, t_us: int) -> Callable[[], np.ndarray]:
        before, after, response = self._before, self._after, self._response
        nearest = before or after
        assert nearest is not None
        image = self._sharpened(nearest)
        remaining = self._counts_until(after) if after and t_us != nearest.t_us else None
        if before and after and remaining is not None:
            since = Side.of(image, self._counts, response)
            until = Side.of(self._sharpened(after), remaining, response)
            share = (t_us - before.t_us) / (after.t_us - before.t_us)
            return interpolation(since, until, share, response, self._worker)
        self._warn_if_far(t_us - nearest.t_us)
        change = response.change(self._counts if remaining is None else -remaining)
        return partial(response.applied, image, response.denoised(change))

    def _advance(self, t_us: int) -> None:
        while (reached := self._after) and reached.t_us <= t_us:
            self._count(reached.t_us)
            level = np.zeros_like(self._counts[0])
            if self._before and (blank := self._blank):
                duration_us = reached.t_us - self._before.t_us
                level[blank.box] = blank.level_after(self._counts, duration_us, self._response)
            self._before, self._after = reached, next(self._frames, None)
            self._blank = Blank.between(reached, self._after or reached, level)
            self._counts, self._totals = np.zeros_like(self._counts), None
            if not self._after or self._after.t_us > t_us:
                self._sharp = {reached.t_us: self._sharpened(reached)}
        self._count(t_us)
        needed_us = min(t_us, self._after.start_us) if self._after else t_us
        self._exposing.skip(needed_us + self._response.delay_us)

    def _count(self, t_us: int) -> None:
        for events in self._events.read(t_us + self._response.delay_us):
            count_into(self._counts, events)

    def _counts_until(self, after: Keyframe) -> np.ndarray | None:
        """Of the events from now to the next frame, unless that is too far off."""
        if self._totals is None:
            ahead, until_us = self._events.fork(), after.t_us + self._response.delay_us
            self._totals = self._counts.copy()
            for events in ahead.read(until_us, MAX_EVENTS_AHEAD):
                count_into(self._totals, events)
            if any(ahead.read(until_us)):
                self._totals = np.empty(0)
        return self._totals - self._counts if len(self._totals) else None

    def _sharpened(self, frame: Keyframe) -> np.ndarray:
        if frame.t_us not in self._sharp:
            self._sharp[frame.t_us] = deblurred(frame, self._exposing.fork(), self._response)
        return self._sharp[frame.t_us]

    def _warn_if_far(self, distance_us: int) -> None:
        if abs(distance_us) > _FAR_US and not self._warned:
            self._warned = True
            logger.warning("some pictures are over 1 s from the one frame they rest on, and drift")
