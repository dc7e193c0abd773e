"""The primitives in plain torch: the definition, the tests' oracle, and the path for a GPU."""

import math
from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from e2vid.sparse.sites import WRITE_GATES, Activation, Sites, Term, grid_shape, tap_offsets
from e2vid.sparse.window import Window

RECENCY_SCALE_US = 30_000.0
DENSE_SHARE = 0.25  # of the cells; noise at 0.04 events a pixel touches 0.15
CLUSTERED_EXCESS = 0.08  # even noise has 0, real cameras' 0.07 to 0.2, motion by day over 0.5
COMPANY = 5.0  # active neighbours plus events, which noise gives few of its sites


def voxelise(
    window: Window, bins: int, cell: int = 1, split_polarity: bool = False
) -> tuple[Sites, Tensor]:
    """The cells that have events, and their voxels (N, cell × cell × polarities × bins).

    Each event is shared between the two bins nearest its time, the first and last bins being at
    the sample's first and last events. It counts ±1, or with `split_polarity` +1 in its own bins.
    """
    shape = grid_shape(window.batch_size, window.height, window.width, cell)
    device = window.t.device
    x, y, p = window.x.long(), window.y.long(), window.p.long()
    event = torch.arange(x.shape[0], device=device)
    sample = (event[:, None] >= window.offsets[1:]).sum(1)
    cells = (sample * shape[1] + y // cell + 1) * shape[2] + x // cell + 1

    # A cell's site lives in the slot of its last event.
    owner = torch.full((math.prod(shape),), -1, device=device)
    owner = owner.scatter_reduce(0, cells, event, "amax")
    neighbours = owner[cells + tap_offsets(shape[2], device)]
    slot = neighbours[4]

    first, last = (time[sample] for time in window.span())
    position = (window.t - first).double() * (bins - 1) / (last - first).clamp(min=1)
    shares = (1 - (position[:, None] - torch.arange(bins, device=device)).abs()).relu().float()
    group, groups = y % cell * cell + x % cell, cell * cell
    if split_polarity:
        group, groups = 2 * group + p, 2 * groups
    else:
        shares = shares * (2 * p[:, None] - 1)
    rows = (slot * groups + group)[:, None].expand_as(shares)
    voxels = shares.new_zeros(x.shape[0] * groups, bins).scatter_add(0, rows, shares)

    used = slot == event
    sites = Sites(cells * used, torch.where(used, neighbours, -1).int(), shape)
    return sites, voxels.view(-1, groups * bins)


def recency(stamps_us: Tensor, sites: Sites, window: Window) -> tuple[Tensor, Tensor]:
    """How lately things happened, from 1 (just now) to 0 (never), and each site's present time.

    The (N, 10) features are for the nine surrounding `stamps_us`, then the window's start.
    """
    sample = sites.cells // (sites.grid_shape[1] * sites.grid_shape[2])
    first, now = (time[sample] for time in window.span())
    then = torch.cat([stamps_us.flatten()[sites.surroundings().long()], first[None]])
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
    lone = ((COMPANY - neighbours - voxels.sum(1)) / 2).clamp(0, 1)
    return (scattered[sample] * lone)[:, None]


def convolve(terms: Sequence[Term], bias: Tensor, activation: Activation = "none") -> Tensor:
    """(N, O): the activation of `bias` plus every term."""
    total = bias
    for features, table, weight in terms:
        taps = features[table.T.clamp(min=0).long()] * (table.T >= 0)[..., None]  # (N, K, I)
        total = total + taps.flatten(1) @ weight.flatten(0, 1)
    return activate(total, activation)


def submanifold(
    features: Tensor, sites: Sites, weight: Tensor, bias: Tensor, activation: Activation
) -> Tensor:
    """A 3×3 convolution that reads and writes only active sites. `weight` is (9, I, O)."""
    return convolve([Term(features, sites.neighbours, weight)], bias, activation)


def activate(features: Tensor, activation: Activation) -> Tensor:
    return features if activation == "none" else getattr(F, activation)(features)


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


def swap_(grid: Tensor, sites: Sites, values: Tensor) -> None:
    """Exchange `values` with the sites of `grid`, in place. Doing it twice undoes it."""
    old = grid.flatten(0, 2)[sites.cells]
    grid.flatten(0, 2).index_copy_(0, sites.cells, values * (sites.cells > 0)[:, None])
    values.copy_(old)


def block_means(grid: Tensor, side: int, border: int = 0) -> Tensor:
    """(B, C, h, w): the means over squares of `grid` (B, H, W, C), without its `border`."""
    inside = grid[:, border : grid.shape[1] - border, border : grid.shape[2] - border]
    return F.avg_pool2d(inside.permute(0, 3, 1, 2), side, ceil_mode=True, count_include_pad=False)


def develop(brightness: Tensor, tone: Tensor, side: int) -> Tensor:
    """sigmoid(gain × u + offset + smoothing × (blurred u − u)) of `brightness` u (B, 1, H, W).

    `tone` (B, 3, h, w) holds those three for each square of `side` pixels, and is interpolated.
    """
    tone = F.interpolate(tone, scale_factor=float(side), mode="bilinear")
    gain, offset, smoothing = tone[..., : brightness.shape[2], : brightness.shape[3]].split(1, 1)
    blurred = F.pad(brightness, (1, 1, 1, 1), mode="replicate")
    blurred = blurred[..., :-2] + 2 * blurred[..., 1:-1] + blurred[..., 2:]
    blurred = (blurred[..., :-2, :] + 2 * blurred[..., 1:-1, :] + blurred[..., 2:, :]) / 16
    return (gain * brightness + offset + smoothing * (blurred - brightness)).sigmoid()


def conv_gru(
    state: Tensor,
    features: Tensor,
    sites: Sites,
    input_weight: Tensor,
    state_weight: Tensor,
    bias: Tensor,
) -> Tensor:
    """One step of a dense 3×3 ConvGRU with `state` (B, 2, H, W) and input only at the sites.

    The weights (6, I, 3, 3) and (6, 2, 3, 3) hold the reset, update and candidate pairs.
    """
    drive = F.conv2d(sites.to_planes(features), input_weight, bias, padding=1)
    gates = drive[:, :4] + F.conv2d(state, state_weight[:4], padding=1)
    reset, update = gates.to(state.dtype).sigmoid().chunk(2, dim=1)
    candidate = drive[:, 4:] + F.conv2d(reset * state, state_weight[4:], padding=1)
    return torch.lerp(state, candidate.to(state.dtype).tanh(), update)


def integrate(planes: Tensor, screening: float) -> Tensor:
    """The picture u (B, 1, H, W) that minimises |∇u − g|² + screening × |u − anchor|².

    `planes` holds g, as steps to the next pixel right and down, then optionally the anchor
    (else 0). Without screening this is Frankot-Chellappa integration of the mirrored gradients,
    so a cosine transform, and the mean is 0.
    """
    with torch.autocast(planes.device.type, enabled=False):
        planes = planes.float()
        source = -F.pad(planes[:, 0, :, :-1], (1, 1)).diff(dim=-1)
        source = source - F.pad(planes[:, 1, :-1], (0, 0, 1, 1)).diff(dim=-2)
        if planes.shape[1] > 2:
            source = source + screening * planes[:, 2]
        down, down_eigenvalues = _cosine_basis(source.shape[1], planes.device)
        across, across_eigenvalues = _cosine_basis(source.shape[2], planes.device)
        eigenvalues = down_eigenvalues[:, None] + across_eigenvalues + screening
        gain = torch.where(eigenvalues > 0, 1 / eigenvalues, 0)
        return (down.T @ (down @ source @ across.T * gain) @ across)[:, None]


def integrate_cells(
    grid: Tensor,
    height: int,
    width: int,
    screening: float,
    integrate: Callable[[Tensor, float], Tensor] = integrate,
) -> Tensor:
    """(B, 1, H, W) from a bordered grid of 2×2 cells, whose 16 channels are four planes.

    It is the integral of the first three, plus the fourth.
    """
    planes = F.pixel_shuffle(grid[:, 1:-1, 1:-1].permute(0, 3, 1, 2), 2)[..., :height, :width]
    return integrate(planes[:, :3], screening) + planes[:, 3:]


def _cosine_basis(length: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """The orthonormal DCT-II matrix, and the second difference's eigenvalue for each row."""
    index = torch.arange(length, dtype=torch.float64, device=device)
    frequency = index * math.pi / length
    basis = F.normalize(torch.cos(frequency[:, None] * (index + 0.5)), dim=1)
    return basis.float(), (2 - 2 * frequency.cos()).float()
