"""Events in, pictures out."""

from __future__ import annotations  # so that `inspect.signature` needs no torch

import threading
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from e2vid.events import Clock, CountRule, Events, Windower, WindowRule, check_sensor_size
from e2vid.models.engines import open_engine
from e2vid.models.layout import PacedRule
from e2vid.reconstruction.packets import packet_columns
from e2vid.reconstruction.tone import tone_map
from e2vid.recordings.time_units import MicrosecondsCheck

if TYPE_CHECKING:
    from e2vid.models.network import Network


def check_device(device: str) -> None:
    if device.startswith("cuda"):
        import torch

        if not torch.cuda.is_available():
            raise ValueError("torch finds no CUDA device here; use the device cpu")


class Reconstructor:
    """Turns one camera's stream into pictures.

    The way the stream is cut into `push` calls changes no picture. Nor does asking for pictures
    in between, except with `default`'s own windows in HD, where a picture ends one that is nearly
    full. One thread may push while others look.

    Args:
        model: "default", "paper", a model file or checkpoint, or a loaded network.
        events_per_pixel: windows of this many events for each pixel, not the model's own rule.
        window_rule: any other rule from `e2vid.events`.
    """

    def __init__(
        self,
        width: int,
        height: int,
        model: str | Path | Network = "default",
        events_per_pixel: float | None = None,
        *,
        window_rule: WindowRule | None = None,
        device: str = "cpu",
    ) -> None:
        check_sensor_size(width, height)
        if events_per_pixel is not None:
            if window_rule is not None:
                raise ValueError("give events_per_pixel or window_rule, not both")
            window_rule = CountRule(events_per_pixel)
        check_device(device)
        self.width, self.height, self.device = int(width), int(height), device
        self._engine = open_engine(model, self.height, self.width, device)
        self._lock = threading.Lock()
        self.window_rule = window_rule or self._engine.window_rule
        self._restart()

    def reset(self) -> None:
        """Forget everything pushed so far, the clock included."""
        with self._lock:
            self._engine.reset()
            self._restart()

    def _restart(self) -> None:
        self._clock, self._unit = Clock(), MicrosecondsCheck(self.width * self.height)
        self._windower = Windower(self.window_rule, self.width * self.height)

    def push(
        self,
        x: ArrayLike | Events,
        y: ArrayLike | None = None,
        t: ArrayLike | None = None,
        p: ArrayLike | None = None,
    ) -> None:
        """Take any number of events: `t` in microseconds, `p` 0/1 or -1/+1.

        Pass four arrays, or one packet: `Events`, or a structured array as faery, tonic,
        dv-processing and Metavision make them.

        Bad events raise a ValueError, and none of that call's events are taken.
        """
        if y is None and t is None and p is None:
            x, y, t, p = packet_columns(x)
        elif isinstance(x, Events) or y is None or t is None or p is None:
            raise TypeError("push takes x, y, t and p, or one packet of events")
        events = Events.checked(x, y, t, p, self.width, self.height)
        with self._lock:
            self._unit.check(np.asarray(t))
            for finished in self._windower.push(self._clock.in_order(events)):
                self._engine.advance(finished)

    def finish_window(self) -> None:
        """End the unfinished window here, for callers who cut their own. The rule starts afresh."""
        with self._lock:
            if len(unfinished := self._windower.finish()):
                self._engine.advance(unfinished)

    @property
    def now_us(self) -> int | None:
        """The time of the latest event pushed."""
        return self._clock.now_us

    def image(self) -> np.ndarray:
        """(height, width) uint8: everything pushed so far, spread over the grey scale."""
        return tone_map(self.intensity())

    def intensity(self) -> np.ndarray:
        """The network's own values: (height, width) float32 in [0, 1]."""
        with self._lock:
            if self._clock.now_us is None:
                return np.full((self.height, self.width), 0.5, np.float32)
            rule, t = self.window_rule, self._windower.unfinished.t
            if isinstance(rule, PacedRule) and rule.ends_at_picture(t, self.width * self.height):
                self._engine.advance(self._windower.finish())
            return self._engine.picture(self._windower.unfinished)
