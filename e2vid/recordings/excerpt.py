"""A stretch of a recording."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from e2vid.events import MAX_TIME_US, Events
from e2vid.recordings.cursor import Cursor
from e2vid.recordings.recording import Frame, Recording


class Span(NamedTuple):
    """The times after `start_us` and up to `end_us`. The first event is at `origin_us`."""

    origin_us: int
    start_us: int = -MAX_TIME_US - 1
    end_us: int = MAX_TIME_US

    @classmethod
    def of(cls, recording: Recording, start_s: float | None, end_s: float | None) -> Span:
        """From seconds after the recording's first event."""
        for name, seconds in {"start": start_s, "end": end_s}.items():
            if seconds is not None and not 0 <= seconds < 1e12:
                raise ValueError(f"the {name} must be a number of seconds from 0, not {seconds}")
        if end_s is not None and end_s <= (start_s or 0):
            raise ValueError(f"the end, {end_s} s, must come after the start, {start_s or 0} s")
        origin_us = Cursor(recording.chunks()).next_us
        if origin_us is None:
            raise ValueError(f"{recording.path}: holds no events")
        span = cls(origin_us)
        if start_s:
            span = span._replace(start_us=origin_us + round(start_s * 1e6))
        if end_s is not None:
            span = span._replace(end_us=origin_us + round(end_s * 1e6))
        return span

    def holds(self, t_us: np.ndarray) -> np.ndarray:
        return (self.start_us < t_us) & (t_us <= self.end_us)


def usual_offset_us(recording: Recording, listed_us: int | None) -> int:
    """What puts a bag on ROS time; but 0 if the user's `listed_us` is on the sensor's clock."""
    offset_us = recording.ros_offset_us()
    if listed_us is None or not offset_us:
        return offset_us
    since_us = listed_us - Span.of(recording, None, None).origin_us
    return offset_us if abs(since_us - offset_us) < abs(since_us) else 0


class Excerpt(Recording):
    """What `whole` holds in `span`, with `offset_us` added to its clock."""

    def __init__(self, whole: Recording, span: Span, offset_us: int = 0) -> None:
        self.path, self._whole, self._span, self._offset_us = whole.path, whole, span, offset_us

    @property
    def width(self) -> int:  # type: ignore[override]
        return self._whole.width

    @property
    def height(self) -> int:  # type: ignore[override]
        return self._whole.height

    def chunks(self) -> Iterator[Events]:
        cursor = Cursor(self._whole.chunks())
        cursor.skip(self._span.start_us)
        if cursor.next_us is None or cursor.next_us > self._span.end_us:
            raise ValueError(
                f"{self.path}: no event falls between the start and the end, which count in"
                " seconds from the first event"
            )
        for events in cursor.read(self._span.end_us):
            yield replace(events, t=events.t + self._offset_us)

    def frames(self) -> Iterator[Frame]:
        for t_us, image in takewhile(lambda f: f.t_us <= self._span.end_us, self._whole.frames()):
            if t_us > self._span.start_us:
                yield Frame(t_us + self._offset_us, image)

    def exposures_us(self) -> np.ndarray:
        return self._whole.exposures_us()[self._span.holds(self._whole.frame_times_us())]

    def imu(self) -> Iterator[np.ndarray]:
        for run in takewhile(lambda run: run["t"][0] <= self._span.end_us, self._whole.imu()):
            if len(samples := self._rows(run)):
                yield samples

    def triggers(self) -> np.ndarray:
        return self._rows(self._whole.triggers())

    def _rows(self, table: np.ndarray) -> np.ndarray:
        rows = table[self._span.holds(table["t"])]
        rows["t"] += self._offset_us
        return rows
