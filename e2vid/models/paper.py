"""Sparse-E2VID (Gantier Cadena et al., CVPR Workshops 2023), layer for layer."""

from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn

from e2vid.events import CountRule
from e2vid.models.network import Network, filters
from e2vid.sparse import Backend, primitives
from e2vid.sparse.window import Window

BINS = 5
CHANNELS = (BINS, 32, 32, 32, 16)


class SparseE2VID(Network):
    """Four submanifold convolutions, a dense ConvGRU whose state is the gradient, integration.

    Args:
        output: "image" is the paper's variant that skips the gradient.
        screening: damps brightness changes wider than about `screening ** -0.5` pixels, and with
            them the ramps that a small bias becomes on a large sensor. The paper has none.
        gradient_scale: the brightness step between pixels for which the state is 1.
        window_rule: how streams are cut for this model. The paper takes 1% of the pixels.
        backend: which implementation of the primitives runs.
    """

    def __init__(
        self,
        output: Literal["gradient", "image"] = "gradient",
        screening: float = 0.0,
        gradient_scale: float = 1.0,
        window_rule: CountRule = CountRule(0.01),  # noqa: B008 (frozen)
        backend: Backend = "auto",
    ) -> None:
        super().__init__()
        self.output, self.screening, self.gradient_scale = output, screening, gradient_scale
        self.window_rule, self.backend = window_rule, backend
        self.weights = nn.ParameterList(filters(9, i, o) for i, o in pairwise(CHANNELS))
        self.biases = nn.ParameterList(torch.zeros(width) for width in CHANNELS[1:])
        # The reset, update and candidate gates, two channels each.
        self.gru_input = nn.Parameter(0.02 * torch.randn(6, CHANNELS[-1], 3, 3))
        self.gru_state = nn.Parameter(0.02 * torch.randn(6, 2, 3, 3))
        # The update gate starts nearly shut, so that memory outlasts a few windows.
        self.gru_bias = nn.Parameter(torch.tensor([0.0, 0.0, -3.0, -3.0, 0.0, 0.0]))

    def initial_state(self, batch_size: int, height: int, width: int) -> Tensor:
        return self.gru_bias.new_zeros(batch_size, 2, height, width)

    def step(self, state: Tensor, window: Window) -> Tensor:
        ops = primitives(self.backend, state.device)
        sites, features = ops.voxelise(window, BINS)
        for weight, bias in zip(self.weights, self.biases, strict=True):
            features = ops.submanifold_gelu(features, sites, weight, bias)
        return ops.conv_gru(state, features, sites, self.gru_input, self.gru_state, self.gru_bias)

    def image(self, state: Tensor) -> Tensor:
        if self.output == "image":
            return 0.5 + 0.5 * state[:, :1]
        integrated = primitives(self.backend, state.device).integrate(state, self.screening)
        # Integration cannot know the mean.
        return torch.add(integrated.new_full((), 0.5), integrated, alpha=self.gradient_scale)
