"""What `EventDriven` does with its grid of cells."""

import torch
from torch import Tensor

from e2vid.sparse.sites import Sites, tap_offsets
from e2vid.sparse.window import Window

WRITE_GATES = 16  # channel c of a gated update has the gate c mod 16
RECENCY_SCALE_US = 30_000.0
DENSE_SHARE = 0.25  # of the cells; noise at 0.04 events a pixel touches 0.15
CLUSTERED_EXCESS = 0.08  # even noise has 0, real cameras' 0.07 to 0.2, motion by day over 0.5
NOT_LONE = 5.0  # active neighbours plus events, which noise gives few of its sites


def surroundings(sites: Sites) -> Tensor:
    """(9, N): the grid's cell at each tap."""
    return sites.cells + tap_offsets(sites.grid_shape[2], sites.cells.device)


def recency(stamps_us: Tensor, sites: Sites, window: Window) -> tuple[Tensor, Tensor]:
    """How lately things happened, from 1 (just now) to 0 (never), and each site's present time.

    The (N, 10) features are for the nine surrounding `stamps_us`, then the window's start.
    """
    sample = sites.cells // (sites.grid_shape[1] * sites.grid_shape[2])
    first, now = (time[sample] for time in window.span())
    then = torch.cat([stamps_us.flatten()[surroundings(sites)], first[None]])
    age = (now - then).clamp(min=0).float().T
    return 1 / (1 + (age / RECENCY_SCALE_US).sqrt()), now


def likely_noise(sites: Sites, voxels: Tensor) -> Tensor:
    """(N, 1): 1 for a lone site in a window that looks like noise alone, else down to 0.

    Such a window is sparse, and its sites have no more active neighbours than chance gives them.
    A site with many neighbours or events is not lone, so a small moving object still counts.
    """
    batch_size, rows, columns = sites.grid_shape
    sample, used = sites.cells // (rows * columns), (sites.cells > 0).float()
    neighbours = (sites.neighbours >= 0).sum(0) - used
    totals = used.new_zeros(batch_size)
    count, links = (totals.scatter_add(0, sample, part) for part in (used, neighbours))
    count = count.clamp(min=1)
    chance = count / (rows - 2) / (columns - 2)
    # One more neighbour's worth, so that a handful of events is believed.
    excess = ((links / 8 + 1) / count - chance) / chance.sqrt() + (chance - DENSE_SHARE).relu()
    scattered = (1.5 - excess / CLUSTERED_EXCESS).clamp(0, 1)
    lone = ((NOT_LONE - neighbours - voxels.sum(1)) / 2).clamp(0, 1)
    return (scattered[sample] * lone)[:, None]


def gated_update(grid: Tensor, sites: Sites, drive: Tensor, limit: float) -> Tensor:
    """New values (N, C) for the sites of `grid`, from `drive` (N, 2C + `WRITE_GATES`).

    That holds how much to forget, what to add, and whether to do either. A channel that forgets
    nothing sums its changes, as brightness sums events; one that writes nothing ignores noise.
    """
    old = grid.flatten(0, 2)[sites.cells]
    width = grid.shape[3]
    forget, change, write = drive.to(old.dtype).split([width, width, WRITE_GATES], dim=1)
    step = write.sigmoid().repeat(1, width // WRITE_GATES) * (change / 2 - forget.sigmoid() * old)
    return (old + step).clamp(-limit, limit)


def scatter(grid: Tensor, sites: Sites, values: Tensor) -> Tensor:
    """A copy of `grid` (B, rows + 2, columns + 2, C) with `values` (N, C) at the sites."""
    values = values.to(grid.dtype) * (sites.cells > 0)[:, None]
    return grid.flatten(0, 2).index_copy(0, sites.cells, values).view_as(grid)
