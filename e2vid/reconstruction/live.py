"""Pictures from a source that does not wait."""

import math
import threading
import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from e2vid.events import Events
from e2vid.reconstruction.packets import packet_columns
from e2vid.reconstruction.reconstructor import Reconstructor
from e2vid.reconstruction.schedule import DEFAULT_FPS, Rate
from e2vid.reconstruction.tone import ToneMap


class LiveFrame(NamedTuple):
    t_us: int  # of the latest event shown
    image: np.ndarray  # (H, W) uint8
    shed_events: int  # dropped so far to keep up


def live(
    packets: Iterable[Any],
    camera: Reconstructor,
    fps: float = DEFAULT_FPS,
    max_lag_s: float | None = None,
    tone: str = "auto",
) -> Generator[LiveFrame]:
    """Push each packet, and yield a picture about `fps` times a second of event time.

    By default every event is used, however far behind that falls. With `max_lag_s`, `packets` is
    read on another thread, and a packet that has waited longer than that is dropped and counted.
    With `tone="none"` the pictures keep the network's own values.
    """
    period_us, tone_map = 1e6 / Rate(fps).fps, ToneMap(tone)
    prepare(camera)
    backlog = None if max_lag_s is None else Backlog(packets, max_lag_s)

    def frame(t_us: int, shed_events: int) -> LiveFrame:
        return LiveFrame(t_us, tone_map(camera.intensity(), t_us), shed_events)

    due_us, reported = -math.inf, None
    try:
        for packet in backlog or packets:
            camera.push(packet)
            if camera.now_us is not None and camera.now_us >= due_us:
                due_us = (camera.now_us // period_us + 1) * period_us
                reported = camera.now_us, backlog.shed_events if backlog else 0
                yield frame(*reported)
        shed_events = backlog.shed_events if backlog else 0
        if camera.now_us is not None and (camera.now_us, shed_events) != reported:
            yield frame(camera.now_us, shed_events)
    finally:
        if backlog:
            backlog.abandoned = True


def prepare(camera: Reconstructor) -> Reconstructor:
    """Run a new camera once: a network's first use loads or compiles it, which would be lag."""
    if camera.now_us is None:
        camera.push([0, 0], [0, 0], [0, 1], [0, 1])
        camera.intensity()
        camera.finish_window()
        camera.reset()
    return camera


class Backlog:
    """Reads packets on another thread, and holds those that are still fresh enough to use."""

    def __init__(self, packets: Iterable[Any], max_lag_s: float) -> None:
        if not max_lag_s > 0:
            raise ValueError(f"the bound on lag must be above 0 seconds, not {max_lag_s}")
        self.shed_events = 0
        self.arrived = time.monotonic()  # when the packet last handed out came in
        self.abandoned = False
        self._max_lag_s = max_lag_s
        self._waiting: deque[tuple[float, Events]] = deque()
        self._changed = threading.Condition()
        self._ended = False
        self._failure: Exception | None = None
        threading.Thread(target=self._receive, args=[packets], daemon=True).start()

    def __iter__(self) -> Iterator[Events]:
        while not self.is_finished():
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._ended)
            yield from self.waiting()

    def waiting(self) -> Iterator[Events]:
        """The packets that have arrived by now, less those that go stale before their turn."""
        now = time.monotonic()
        while True:
            with self._changed:
                self._shed_stale()
                if not self._waiting or self._waiting[0][0] > now:
                    return
                self.arrived, events = self._waiting.popleft()
            yield events

    def is_finished(self) -> bool:
        """Whether no packet is left to come. If that is because the source failed, this raises."""
        finished = self._ended and not self._waiting
        if finished and self._failure:
            raise self._failure
        return finished

    def _receive(self, packets: Iterable[Any]) -> None:
        try:
            for packet in packets:
                if self.abandoned:
                    break
                # Copied, because drivers reuse their buffers. `push` checks the values.
                events = Events(*map(np.array, packet_columns(packet)))
                with self._changed:
                    self._shed_stale()  # here too, so that a stalled consumer costs no memory
                    self._waiting.append((time.monotonic(), events))
                    self._changed.notify()
        except Exception as error:
            self._failure = error
        finally:
            with self._changed:
                self._ended = True
                self._changed.notify()

    def _shed_stale(self) -> None:
        while self._waiting and time.monotonic() - self._waiting[0][0] > self._max_lag_s:
            self.shed_events += len(self._waiting.popleft()[1])
