"""Pictures from a source that does not wait."""

import math
import threading
import time
from collections import deque
from collections.abc import Generator, Iterable
from typing import Any, NamedTuple

import numpy as np

from e2vid.events import Events
from e2vid.reconstruction.packets import packet_columns
from e2vid.reconstruction.reconstructor import Reconstructor
from e2vid.reconstruction.schedule import DEFAULT_FPS, Rate


class LiveFrame(NamedTuple):
    t_us: int  # of the latest event shown
    image: np.ndarray  # (H, W) uint8
    shed_events: int  # dropped so far to keep up


def live(
    packets: Iterable[Any],
    camera: Reconstructor,
    fps: float = DEFAULT_FPS,
    max_lag_s: float | None = None,
) -> Generator[LiveFrame, None, None]:
    """Push each packet, and yield a picture about `fps` times a second of event time.

    By default every event is used, however far behind that falls. With `max_lag_s`, `packets` is
    read on another thread, and a packet that has waited longer than that is dropped and counted.
    """
    period_us = 1e6 / Rate(fps).fps
    _load_kernels(camera)
    backlog = None if max_lag_s is None else _Backlog(packets, max_lag_s)
    due_us, reported = -math.inf, None
    try:
        for packet in backlog or packets:
            camera.push(packet)
            if camera.now_us is not None and camera.now_us >= due_us:
                due_us = (camera.now_us // period_us + 1) * period_us
                reported = camera.now_us, backlog.shed_events if backlog else 0
                yield LiveFrame(camera.now_us, camera.image(), reported[1])
        final = camera.now_us, backlog.shed_events if backlog else 0
        if camera.now_us is not None and final != reported:
            yield LiveFrame(camera.now_us, camera.image(), final[1])
    finally:
        if backlog:
            backlog.abandoned = True


def _load_kernels(camera: Reconstructor) -> None:
    """A network's first use takes half a second, or longer to compile, which would be lag."""
    scratch = Reconstructor(16, 16, camera.network, device=camera.device)
    scratch.push([0, 1], [0, 1], [0, 1], [0, 1])
    scratch.image()
    scratch.finish_window()


class _Backlog:
    """Packets that have arrived and are still fresh enough to use."""

    def __init__(self, packets: Iterable[Any], max_lag_s: float) -> None:
        if not max_lag_s > 0:
            raise ValueError(f"the bound on lag must be above 0 seconds, not {max_lag_s}")
        self.shed_events = 0
        self.abandoned = False
        self._max_lag_s = max_lag_s
        self._waiting: deque[tuple[float, Events]] = deque()
        self._changed = threading.Condition()
        self._ended = False
        self._failure: Exception | None = None
        threading.Thread(target=self._receive, args=[packets], daemon=True).start()

    def __iter__(self) -> Generator[Events, None, None]:
        while True:
            with self._changed:
                self._shed_stale()
                self._changed.wait_for(lambda: self._waiting or self._ended)
                if not self._waiting:
                    break
                _, events = self._waiting.popleft()
            yield events
        if self._failure:
            raise self._failure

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
