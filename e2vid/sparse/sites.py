"""Where a window's events fell."""

from typing import NamedTuple

import torch
from torch import Tensor


class Sites(NamedTuple):
    """N active cells of a grid (B, rows + 2, columns + 2) whose one-cell border is never active.

    The border lets every site address its 3×3 surroundings with no test for edges. Tables list
    those nine taps in reading order. The plain back end keeps one slot for each event, so that
    no shape depends on the data: its spare slots have cell 0 and are nobody's neighbour.
    """

    cells: Tensor  # (N,) int64, flat index into the grid
    neighbours: Tensor  # (9, N) int32, the site at each tap, or -1
    grid_shape: tuple[int, int, int]

    @property
    def itself(self) -> Tensor:
        """The table of a 1×1 convolution."""
        return self.neighbours[4:5]

    def to_planes(self, features: Tensor) -> Tensor:
        """(B, C, rows, columns), zero away from the sites."""
        batch_size, rows, columns = self.grid_shape
        grid = features.new_zeros(batch_size * rows * columns, features.shape[1])
        grid = grid.index_copy_(0, self.cells, features).unflatten(0, self.grid_shape)
        return grid[:, 1:-1, 1:-1].permute(0, 3, 1, 2).contiguous()


def grid_shape(batch_size: int, height: int, width: int, cell: int = 1) -> tuple[int, int, int]:
    """The bordered grid whose cells are `cell` pixels square."""
    return batch_size, (height + cell - 1) // cell + 2, (width + cell - 1) // cell + 2


def tap_offsets(columns: int, device: torch.device) -> Tensor:
    steps = torch.arange(-1, 2, dtype=torch.int32, device=device)
    return (steps[:, None] * columns + steps).view(9, 1)
