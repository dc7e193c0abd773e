"""One window of events for each sample of a batch, as tensors."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from e2vid.events import Events


class Window(NamedTuple):
    """Sample b owns events `offsets[b]:offsets[b + 1]`, in time order and on the sensor."""

    x: Tensor  # (N,) int16
    y: Tensor  # (N,) int16
    t: Tensor  # (N,) int64 microseconds
    p: Tensor  # (N,) uint8, 1 for brighter
    offsets: Tensor  # (B + 1,) int64
    height: int
    width: int

    @classmethod
    def of(cls, samples: Sequence[Events], height: int, width: int) -> Self:
        events = Events.concatenate(samples)  # a copy, which a network may keep
        offsets = np.cumsum([0, *map(len, samples)])
        columns = events.x.view(np.int16), events.y.view(np.int16), events.t, events.p, offsets
        x, y, t, p, bounds = map(torch.from_numpy, columns)
        return cls(x, y, t, p, bounds, height, width)

    @property
    def batch_size(self) -> int:
        return self.offsets.shape[0] - 1

    def samples(self) -> Tensor:
        """(N,) the sample of each event."""
        ends = self.offsets[1:]
        starts_here = ends.new_zeros(self.t.shape[0] + 1).scatter_add(
            0, ends, torch.ones_like(ends)
        )
        return starts_here.cumsum(0)[:-1]

    def span(self) -> tuple[Tensor, Tensor]:
        """(B,) times of each sample's first and last event. Meaningless for an empty sample."""
        t = torch.cat([self.t, self.t.new_zeros(1)])
        return t[self.offsets[:-1]], t[self.offsets[1:] - 1]

    def to(self, device: torch.device | str, non_blocking: bool = True) -> Window:
        x, y, t, p, offsets = (column.to(device, non_blocking=non_blocking) for column in self[:5])
        return Window(x, y, t, p, offsets, self.height, self.width)
