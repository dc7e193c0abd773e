"""Any `Network` on one camera's windows, in torch."""

import numpy as np
import torch

from e2vid.events import Events
from e2vid.models.network import Network
from e2vid.sparse.launch import guard_forks
from e2vid.sparse.window import Window


class TorchEngine:
    def __init__(self, network: Network, height: int, width: int, device: str) -> None:
        guard_forks()
        self._network, self._size, self._device = network.to(device), (height, width), device
        self.window_rule = network.window_rule
        self.reset()

    @torch.inference_mode()
    def reset(self) -> None:
        self._state = self._network.initial_state(1, *self._size)

    @torch.inference_mode()
    def advance(self, window: Events) -> None:
        self._state = self._network.step(self._state, self._tensors(window))

    @torch.inference_mode()
    def picture(self, unfinished: Events) -> np.ndarray:
        state = self._state
        if len(unfinished):
            state = self._network.step(state, self._tensors(unfinished))
        return self._network.image(state)[0, 0].clamp(0, 1).cpu().numpy()

    def _tensors(self, events: Events) -> Window:
        window = Window.of([events], *self._size)
        return window if self._device == "cpu" else window.to(self._device)
