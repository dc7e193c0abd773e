"""A network of your own: a small dense one. docs/own_network.md takes it through every command."""

import torch
from torch import nn

import e2vid


class SmallDense(e2vid.Network):
    window_rule = e2vid.CountRule(0.2)

    def __init__(self, channels=8):
        super().__init__()
        self.update = nn.Conv2d(5 + channels, 2 * channels, 3, padding=1)
        self.read_out = nn.Conv2d(channels, 1, 3, padding=1)

    def initial_state(self, batch_size, height, width):
        return self.read_out.weight.new_zeros(batch_size, self.read_out.in_channels, height, width)

    def step(self, state, window):
        voxels = e2vid.dense_voxels(window, bins=5)
        gate, candidate = self.update(torch.cat([voxels, state], 1)).float().chunk(2, 1)
        return torch.lerp(state, candidate.tanh(), (gate - 2).sigmoid())

    def image(self, state):
        return 0.5 + self.read_out(state)
