"""The blocks of FireNet and E2VID. Attribute names are those of the published checkpoints."""

import torch
from torch import Tensor, nn


def same_convolution(
    inputs: int, outputs: int, size: int = 3, stride: int = 1, bias: bool = True
) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=bias)


def optional_norm(channels: int, batch_norm: bool) -> nn.Module:
    return nn.BatchNorm2d(channels) if batch_norm else nn.Identity()


class ConvGru(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.reset_gate = same_convolution(2 * channels, channels)
        self.update_gate = same_convolution(2 * channels, channels)
        self.out_gate = same_convolution(2 * channels, channels)

    def forward(self, x: Tensor, hidden: Tensor | None = None) -> Tensor:
        hidden = torch.zeros_like(x) if hidden is None else hidden
        both = torch.cat([x, hidden], 1)
        kept = hidden * self.reset_gate(both).sigmoid()
        candidate = self.out_gate(torch.cat([x, kept], 1)).tanh()
        return hidden + self.update_gate(both).sigmoid() * (candidate - hidden)


class ConvLstm(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.Gates = same_convolution(2 * channels, 4 * channels)

    def forward(
        self, x: Tensor, hidden: Tensor | None = None, cell: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        if hidden is None or cell is None:
            hidden = cell = torch.zeros_like(x)
        write, keep, show, candidate = self.Gates(torch.cat([x, hidden], 1)).chunk(4, 1)
        updated = keep.sigmoid() * cell + write.sigmoid() * candidate.tanh()
        return show.sigmoid() * updated.tanh(), updated


class Residual(nn.Module):
    def __init__(self, channels: int, batch_norm: bool = False) -> None:
        super().__init__()
        self.conv1 = same_convolution(channels, channels, bias=not batch_norm)
        self.bn1 = optional_norm(channels, batch_norm)
        self.conv2 = same_convolution(channels, channels, bias=not batch_norm)
        self.bn2 = optional_norm(channels, batch_norm)

    def forward(self, x: Tensor) -> Tensor:
        return (x + self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))).relu()
