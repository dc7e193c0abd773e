"""Methods with nothing learned, which show what a score is worth."""

import torch
from torch import Tensor

from e2vid.events import CountRule
from e2vid.models.network import Network, State
from e2vid.models.peers.peer import EVENTS_PER_PIXEL
from e2vid.sparse.window import Window


class Grey(Network):
    """0.5 everywhere. No window rule changes its picture, nor that of a subclass."""

    grey: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.window_rule = CountRule(EVENTS_PER_PIXEL)
        self.register_buffer("grey", torch.tensor(0.5))

    def initial_state(self, batch_size: int, height: int, width: int) -> State:
        return self.grey.new_zeros(batch_size, 1, height, width)

    def step(self, state: State, window: Window) -> State:
        return state

    def image(self, state: State) -> Tensor:
        return self.grey + state


class LeakyIntegrator(Grey):
    """Each event moves its pixel by `contrast`, and pixels decay back to grey.

    This is the high-pass filter of Scheerlinck et al. 2018. The state is each pixel's distance
    from grey, and the time of the last event.
    """

    def __init__(self, contrast: float = 0.1, time_constant_us: float = 500_000) -> None:
        super().__init__()
        self.contrast, self.time_constant_us = contrast, time_constant_us

    def initial_state(self, batch_size: int, height: int, width: int) -> State:
        level = super().initial_state(batch_size, height, width)
        return level, level.new_zeros(batch_size, dtype=torch.int64)

    def step(self, state: State, window: Window) -> State:
        level, now_us = (part.clone() for part in state)
        for sample in range(window.batch_size):
            events = slice(*window.offsets[sample : sample + 2].tolist())
            x, y, t, p = (column[events].long() for column in window[:4])
            if len(t):
                level[sample] *= self._decay((t[-1] - now_us[sample]).clamp(min=0))
                steps = self.contrast * (2 * p - 1) * self._decay(t[-1] - t)
                level[sample].view(-1).index_add_(0, y * window.width + x, steps)
                now_us[sample] = t[-1]
        return level, now_us

    def image(self, state: State) -> Tensor:
        return super().image(state[0])

    def _decay(self, elapsed_us: Tensor) -> Tensor:
        return torch.exp(-elapsed_us / self.time_constant_us)
