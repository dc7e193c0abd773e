"""The primitives in plain torch: the definition, the tests' oracle, and the path for a GPU."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from e2vid.sparse.sites import Sites, grid_shape, tap_offsets
from e2vid.sparse.window import Window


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
    sample = window.samples()
    cells = (sample * shape[1] + y // cell + 1) * shape[2] + x // cell + 1

    # A cell's site lives in the slot of its last event.
    owner = torch.full((math.prod(shape),), -1, device=device)
    owner = owner.scatter_reduce(0, cells, event, "amax")
    neighbours = owner[cells + tap_offsets(shape[2], device)]
    slot = neighbours[4]

    first, last = (time[sample] for time in window.span())
    position = ((window.t - first) * (bins - 1)).float() / (last - first).clamp(min=1)
    shares = (1 - (position[:, None] - torch.arange(bins, device=device)).abs()).relu()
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


def convolve(features: Tensor, table: Tensor, weight: Tensor) -> Tensor:
    """(N, O): for each site n, the sum of `features[table[k, n]] @ weight[k]` over the taps k.

    `table` (K, N) is negative where a tap has no row, and `weight` is (K, I, O).
    """
    taps = features[table.T.clamp(min=0).long()] * (table.T >= 0)[..., None]  # (N, K, I)
    return taps.flatten(1) @ weight.flatten(0, 1)


def submanifold_gelu(features: Tensor, sites: Sites, weight: Tensor, bias: Tensor) -> Tensor:
    """A 3×3 convolution that reads and writes only active sites, then GELU."""
    return F.gelu(convolve(features, sites.neighbours, weight) + bias)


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


def _cosine_basis(length: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """The orthonormal DCT-II matrix, and the second difference's eigenvalue for each row."""
    kind = torch.float32 if device.type == "mps" else torch.float64  # Apple's GPU has no float64
    index = torch.arange(length, dtype=kind, device=device)
    frequency = index * math.pi / length
    basis = F.normalize(torch.cos(frequency[:, None] * (index + 0.5)), dim=1)
    return basis.float(), (2 - 2 * frequency.cos()).float()
