"""A training step recorded once as a CUDA graph, and then replayed.

A small recurrent network is thousands of tiny kernels a step, and a GPU would spend most of its
time waiting for Python to launch them.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from lightning_utilities.core.apply_func import apply_to_collection
from torch import Tensor

_WARM_UP_RUNS = 2


def tensors_in(collection: Any) -> list[Tensor]:
    found: list[Tensor] = []
    apply_to_collection(collection, Tensor, found.append)
    return found


class RecordedStep:
    """`forward(*inputs)` gives a loss and other results. Later inputs must have these shapes."""

    def __init__(
        self, forward: Callable[..., tuple[Tensor, Any]], weights: Sequence[Tensor], inputs: Any
    ) -> None:
        self._inputs, self._weights = apply_to_collection(inputs, Tensor, Tensor.clone), weights
        self._graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(_WARM_UP_RUNS):
                self._run(forward)
        # The loader's thread goes on pinning memory meanwhile.
        with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
            self._results, self._gradients = self._run(forward)

    def _run(self, forward: Callable[..., tuple[Tensor, Any]]) -> tuple[Any, Sequence[Any]]:
        loss, others = forward(*self._inputs)
        with torch.autocast("cuda", enabled=False):
            gradients = torch.autograd.grad(loss, self._weights, allow_unused=True)
        torch.clear_autocast_cache()  # or the graph would read this run's copies of the weights
        return apply_to_collection((loss, others), Tensor, Tensor.detach), gradients

    def __call__(self, *inputs: Any) -> tuple[Tensor, Any]:
        for recorded, given in zip(tensors_in(self._inputs), tensors_in(inputs), strict=True):
            recorded.copy_(given)
        self._graph.replay()
        return apply_to_collection(self._results, Tensor, Tensor.clone)

    def backward(self) -> None:
        """Hands the weights the gradients of the last call, which it has already worked out."""
        for weight, gradient in zip(self._weights, self._gradients, strict=True):
            weight.grad = gradient
