"""The one interface behind which every model stands, ours and the peers'."""

from typing import Any, Self

import torch
from torch import Tensor, nn

from e2vid.events import WindowRule
from e2vid.sparse.window import Window

State = Any
"""A tensor, or a tuple that holds tensors, each with the batch as its first dimension."""


class Network(nn.Module):
    """A recurrent map from windows of events to pictures.

    A subclass sets `window_rule` and defines `initial_state`, `step` and `image`.
    """

    window_rule: WindowRule
    built_with: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        network = super().__new__(cls)
        network.__dict__["built_with"] = arguments, options  # for its model file
        return network

    def initial_state(self, batch_size: int, height: int, width: int) -> State:
        """The state before any event, on the network's device."""
        raise NotImplementedError

    def step(self, state: State, window: Window) -> State:
        """The state after one more window. Leaves `state` as it is."""
        raise NotImplementedError

    def image(self, state: State) -> Tensor:
        """(B, 1, H, W) float32, where 0 is black and 1 is white. Not clipped."""
        raise NotImplementedError

    def drafts(self, state: State) -> list[Tensor]:
        """Other pictures like `image`, which training scores too at the end of a sequence."""
        return []

    def own_loss(self, state: State, before: Tensor, after: Tensor) -> Tensor:
        """A loss on its inner workings, given the true frames around the window just stepped."""
        return after.new_zeros(())


class DenseNetwork(Network):
    """One that first turns windows into tensors whose shapes do not depend on the events.

    A subclass defines `encode` and `update` in place of `step`. Training then encodes a whole
    sequence at once, and can record the rest as a CUDA graph.
    """

    def encode(self, state: State, windows: Window) -> list[Any]:
        """What `update` takes for each of T windows, which lie in `windows` as T × B samples."""
        raise NotImplementedError

    def update(self, state: State, encoded: Any) -> State:
        raise NotImplementedError

    def step(self, state: State, window: Window) -> State:
        return self.update(state, *self.encode(state, window))


def filters(taps: int, inputs: int, outputs: int, gain: float = 1.0) -> nn.Parameter:
    """Weights for a sparse convolution, with He's initialisation."""
    return nn.Parameter(gain * (2 / (taps * inputs)) ** 0.5 * torch.randn(taps, inputs, outputs))
