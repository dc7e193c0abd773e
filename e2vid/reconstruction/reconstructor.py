"""Events in, pictures out."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike

from e2vid.events import Clock, CountRule, Events, Windower, WindowRule, check_sensor_size
from e2vid.models.files import load_model
from e2vid.models.network import Network
from e2vid.reconstruction.packets import packet_columns
from e2vid.sparse.window import Window


def check_device(device: str) -> None:
    if device.startswith("cuda") and not torch.cuda.is_available():
        raise ValueError("torch finds no CUDA device here; use the device cpu")


class Reconstructor:
    """Turns one camera's stream into pictures.

    Neither the way the stream is cut into `push` calls nor asking for pictures in between
    changes any picture.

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
        self.network = (model if isinstance(model, Network) else load_model(model)).to(device)
        self.window_rule = window_rule or self.network.window_rule
        self.reset()

    @torch.inference_mode()
    def reset(self) -> None:
        """Forget everything pushed so far, the clock included."""
        self._clock = Clock()
        self._windower = Windower(self.window_rule, self.width * self.height)
        self._state = self.network.initial_state(1, self.height, self.width)

    @torch.inference_mode()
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
        events = self._clock.in_order(Events.checked(x, y, t, p, self.width, self.height))
        for finished in self._windower.push(events):
            self._state = self.network.advance(self._state, self._window(finished))

    @torch.inference_mode()
    def finish_window(self) -> None:
        """End the unfinished window here, for callers who cut their own. The rule starts afresh."""
        if len(unfinished := self._windower.unfinished):
            self._state = self.network.advance(self._state, self._window(unfinished))
        self._windower = Windower(self.window_rule, self.width * self.height)

    @property
    def now_us(self) -> int | None:
        """The time of the latest event pushed."""
        return self._clock.now_us

    def image(self) -> np.ndarray:
        """(height, width) uint8, showing everything pushed so far."""
        return self._picture().mul(255).add_(0.5).clamp_(0, 255).byte().cpu().numpy()

    def intensity(self) -> np.ndarray:
        """`image` before rounding: (height, width) float32 in [0, 1]."""
        return self._picture().clamp(0, 1).cpu().numpy()

    @torch.inference_mode()
    def _picture(self) -> torch.Tensor:
        if self._clock.now_us is None:
            return torch.full((self.height, self.width), 0.5)
        unfinished = self._windower.unfinished
        if len(unfinished):
            return self.network.preview(self._state, self._window(unfinished))[0, 0]
        return self.network.image(self._state)[0, 0]

    def _window(self, events: Events) -> Window:
        window = Window.of([events], self.height, self.width)
        return window if self.device == "cpu" else window.to(self.device, non_blocking=True)
