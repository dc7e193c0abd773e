"""The primitives of `plain` on numba kernels, for float32 on a CPU. Sites are in reading order."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.fft
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd import Function

from e2vid.sparse import plain
from e2vid.sparse.kernels import blocks as blocks_kernels
from e2vid.sparse.kernels import convolution, gru, poisson, voxels
from e2vid.sparse.kernels import grid as grid_kernels
from e2vid.sparse.kernels.vectors import LANES
from e2vid.sparse.launch import as_arrays, run, run_threaded, share_rows, thread_count
from e2vid.sparse.sites import WRITE_GATES, Activation, Sites, Term, grid_shape
from e2vid.sparse.window import Window

MAX_TERMS = 3  # always passed in full, so that one compiled kernel serves every layer


def _needs_gradient(*tensors: Tensor) -> bool:
    return torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)


def _in_whole_vectors(tensor: Tensor) -> Tensor:
    missing = -tensor.shape[-1] % LANES
    return F.pad(tensor, (0, missing)) if missing else tensor


def _check_grid(grid: Tensor, sites: Sites, channels: int) -> None:
    if grid.shape != (*sites.grid_shape, channels) or channels % LANES or not grid.is_contiguous():
        raise ValueError(f"a state of shape {tuple(grid.shape)} does not fit this window")


def voxelise(
    window: Window, bins: int, cell: int = 1, split_polarity: bool = False
) -> tuple[Sites, Tensor]:
    if cell not in (1, 2):
        raise ValueError(f"cells are 1 or 2 pixels wide, not {cell}")
    x, y, t, p, offsets, height, width = window
    shape = grid_shape(window.batch_size, height, width, cell)
    places, cells, neighbours = run(
        voxels.find_sites, x, y, offsets, height, width, cell, *shape[1:]
    )
    features = torch.empty(len(cells), cell * cell * (1 + split_polarity) * bins)
    run(voxels.add_events, features, places, x, y, t, p, offsets, bins, cell, split_polarity)
    return Sites(torch.from_numpy(cells), torch.from_numpy(neighbours), shape), features


def recency(stamps_us: Tensor, sites: Sites, window: Window) -> tuple[Tensor, Tensor]:
    if stamps_us.shape != sites.grid_shape:
        raise ValueError(f"a state of shape {tuple(stamps_us.shape)} does not fit this window")
    features, now = torch.empty(len(sites.cells), 10), torch.empty_like(sites.cells)
    inputs = stamps_us, sites.cells, window.t, window.offsets, plain.RECENCY_SCALE_US
    run_threaded(grid_kernels.recency, features, now, *inputs)
    return features, now


def likely_noise(sites: Sites, voxels: Tensor) -> Tensor:
    out, (_, rows, columns) = torch.empty(len(voxels), 1), sites.grid_shape
    limits = plain.DENSE_SHARE, plain.CLUSTERED_EXCESS, plain.COMPANY
    run(grid_kernels.likely_noise, out[:, 0], *sites[:2], voxels, rows, columns, *limits)
    return out


def _convolve(terms: Sequence[Term], bias: Tensor, activation: Activation) -> Tensor:
    count, width = terms[0].table.shape[1], bias.shape[0]
    for features, table, weight in terms:
        taps, sites = table.shape
        if weight.shape != (taps, features.shape[1], width) or sites != count:
            raise ValueError(f"a weight of shape {tuple(weight.shape)} does not fit its term")
    padded = [as_arrays((*term[:2], _in_whole_vectors(term.weight))) for term in terms]
    padded += padded[:1] * (MAX_TERMS - len(terms))
    wide_bias, code = _in_whole_vectors(bias), convolution.ACTIVATIONS[activation]
    out = torch.empty(count, wide_bias.shape[0])
    run_threaded(convolution.forward, out, *zip(*padded, strict=True), len(terms), wide_bias, code)
    return out if wide_bias is bias else out[:, :width].contiguous()


def _as_terms(tensors: Sequence[Tensor]) -> list[Term]:
    return [Term(*tensors[first : first + 3]) for first in range(0, len(tensors), 3)]


class _Convolve(Function):
    @staticmethod
    def forward(ctx: Any, bias: Tensor, *tensors: Tensor) -> Tensor:
        ctx.save_for_backward(*tensors)
        return _convolve(_as_terms(tensors), bias, "none")

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        gradient = gradient.contiguous()
        wide = _in_whole_vectors(gradient)
        results: list[Tensor | None] = [gradient.sum(0)]
        for features, table, weight in _as_terms(ctx.saved_tensors):
            for_features = None
            if ctx.needs_input_grad[len(results)]:
                transposed = _in_whole_vectors(weight.transpose(1, 2))
                out = torch.zeros(len(features), transposed.shape[2])
                run_threaded(convolution.add_feature_gradient, out, gradient, table, transposed)
                for_features = out[:, : features.shape[1]]
            parts = torch.zeros(thread_count(), *weight.shape[:2], wide.shape[1])
            run_threaded(convolution.add_weight_gradient, parts, features, table, wide)
            results += [for_features, None, parts.sum(0)[..., : weight.shape[2]]]
        return tuple(results)


def convolve(terms: Sequence[Term], bias: Tensor, activation: Activation = "none") -> Tensor:
    tensors = [tensor for term in terms for tensor in term]
    if _needs_gradient(bias, *tensors):
        return plain.activate(_Convolve.apply(bias, *tensors), activation)
    return _convolve(terms, bias, activation)


def submanifold(
    features: Tensor, sites: Sites, weight: Tensor, bias: Tensor, activation: Activation
) -> Tensor:
    return convolve([Term(features, sites.neighbours, weight)], bias, activation)


def _gated_update(grid: Tensor, cells: Tensor, drive: Tensor, limit: float) -> Tensor:
    out = torch.empty(len(cells), grid.shape[-1])
    run_threaded(grid_kernels.gated_update, out, grid, cells, drive, limit)
    return out


class _GatedUpdate(Function):
    @staticmethod
    def forward(ctx: Any, grid: Tensor, cells: Tensor, drive: Tensor, limit: float) -> Tensor:
        ctx.save_for_backward(grid, cells, drive)
        ctx.limit = limit
        return _gated_update(grid, cells, drive, limit)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, Tensor, None]:
        grid, _, drive = saved = ctx.saved_tensors
        for_grid, for_drive = torch.zeros(grid.shape), torch.empty(drive.shape)
        run(grid_kernels.gated_update_gradients, for_grid, for_drive, gradient, *saved, ctx.limit)
        return for_grid, None, for_drive, None


def gated_update(grid: Tensor, sites: Sites, drive: Tensor, limit: float) -> Tensor:
    _check_grid(grid, sites, (drive.shape[1] - WRITE_GATES) // 2)
    update = _GatedUpdate.apply if _needs_gradient(grid, drive) else _gated_update
    return update(grid, sites.cells, drive, limit)


class _Scatter(Function):
    @staticmethod
    def forward(ctx: Any, grid: Tensor, sites: Sites, values: Tensor) -> Tensor:
        ctx.sites, grid = sites, grid.clone()
        swap_(grid, sites, values.clone())
        return grid

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, Tensor]:
        for_grid = gradient.clone(memory_format=torch.contiguous_format)
        for_values = torch.zeros(len(ctx.sites.cells), gradient.shape[-1])
        swap_(for_grid, ctx.sites, for_values)
        return for_grid, None, for_values


def scatter(grid: Tensor, sites: Sites, values: Tensor) -> Tensor:
    return _Scatter.apply(grid, sites, values)


def swap_(grid: Tensor, sites: Sites, values: Tensor) -> None:
    _check_grid(grid, sites, values.shape[1])
    run_threaded(grid_kernels.swap, grid, sites.cells, values)


def block_means(grid: Tensor, side: int, border: int = 0) -> Tensor:
    if _needs_gradient(grid):
        return plain.block_means(grid, side, border)
    blocks = (-(-(length - 2 * border) // side) for length in grid.shape[1:3])
    out = torch.empty(len(grid), *blocks, grid.shape[3])
    run_threaded(blocks_kernels.means, out, grid.flatten(2), side, border)
    return out.permute(0, 3, 1, 2)


def develop(brightness: Tensor, tone: Tensor, side: int) -> Tensor:
    if _needs_gradient(brightness, tone):
        return plain.develop(brightness, tone, side)
    if any(side * h < n for h, n in zip(tone.shape[2:], brightness.shape[2:], strict=True)):
        raise ValueError(f"a tone of shape {tuple(tone.shape)} does not cover this picture")
    out = torch.empty(brightness.shape)
    run_threaded(blocks_kernels.toned, out[:, 0], brightness[:, 0], tone, side)
    return out.sigmoid_()


class _ConvGru(Function):
    @staticmethod
    def forward(
        ctx: Any,
        state: Tensor,
        taps: Tensor,
        weight: Tensor,
        bias: Tensor,
        cells: Tensor,
        keep: bool,
    ) -> Tensor:
        out, gates = torch.empty(state.shape), torch.empty(len(state), 6 * keep, *state.shape[2:])
        run_threaded(gru.forward, out, gates, state, taps, cells, weight, bias)
        ctx.save_for_backward(gates, state, cells, weight)
        ctx.taps_shape = taps.shape
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        for_state, for_taps = torch.empty(gradient.shape), torch.zeros(ctx.taps_shape)
        lanes = torch.empty(len(gradient), 6, 19, LANES)
        run_threaded(gru.backward, for_state, for_taps, lanes, gradient, *ctx.saved_tensors)
        sums = lanes.sum((0, 3))
        return for_state, for_taps, sums[:, :18].reshape(6, 2, 3, 3), sums[:, 18], None, None


def conv_gru(
    state: Tensor,
    features: Tensor,
    sites: Sites,
    input_weight: Tensor,
    state_weight: Tensor,
    bias: Tensor,
) -> Tensor:
    batch_size, rows, columns = sites.grid_shape
    if state.shape != (batch_size, 2, rows - 2, columns - 2):
        raise ValueError(f"a state of shape {tuple(state.shape)} does not fit this window")
    to_taps = _in_whole_vectors(input_weight.transpose(0, 1).flatten(1))[None]
    taps = convolve([Term(features, sites.itself, to_taps)], torch.zeros(to_taps.shape[2]))
    inputs = state, taps, state_weight, bias
    return _ConvGru.apply(*inputs, sites.cells, _needs_gradient(*inputs))


def _transform_rows_(transform: Callable[..., np.ndarray], pictures: np.ndarray) -> None:
    def work(rows: np.ndarray) -> None:
        result = transform(rows, overwrite_x=True)
        if not np.may_share_memory(result, rows):  # SciPy may overwrite, and does not promise to
            rows[:] = result

    share_rows(work, pictures.reshape(-1, pictures.shape[2]))


def _solve_poisson(source: Tensor, screening: float) -> Tensor:
    """Overwrites `source` (B, H, W)."""
    spectra = source.numpy()
    _transform_rows_(scipy.fft.dct, spectra)
    if not screening:
        spectra[..., 0] -= spectra[..., 0].mean(1, keepdims=True)
    inverses = poisson.inverse_pivots(*spectra.shape[1:], screening)
    run_threaded(poisson.solve_columns, spectra, inverses)
    if not screening:
        spectra[..., 0] -= spectra[..., 0].mean(1, keepdims=True)
    _transform_rows_(scipy.fft.idct, spectra)
    return source


def _integrate(planes: Tensor, screening: float) -> Tensor:
    source = torch.empty(len(planes), *planes.shape[2:])
    run_threaded(poisson.source_term, source, planes, screening)
    return _solve_poisson(source, screening)[:, None]


class _Integrate(Function):
    @staticmethod
    def forward(ctx: Any, planes: Tensor, screening: float) -> Tensor:
        ctx.shape, ctx.screening = planes.shape, screening
        return _integrate(planes, screening)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        # The solve is symmetric, so it is its own transpose.
        source = gradient[:, 0].clone(memory_format=torch.contiguous_format)
        solved, for_planes = _solve_poisson(source, ctx.screening), torch.zeros(ctx.shape)
        for_planes[:, 0, :, :-1] = solved.diff(dim=2)
        for_planes[:, 1, :-1] = solved.diff(dim=1)
        for_planes[:, 2:3] = ctx.screening * solved[:, None]
        return for_planes, None


def integrate(planes: Tensor, screening: float) -> Tensor:
    solve = _Integrate.apply if _needs_gradient(planes) else _integrate
    return solve(planes, float(screening))


def integrate_cells(grid: Tensor, height: int, width: int, screening: float) -> Tensor:
    if _needs_gradient(grid):
        return plain.integrate_cells(grid, height, width, screening, integrate)
    if grid.shape != (*grid_shape(len(grid), height, width, 2), 16):
        raise ValueError(f"a state of shape {tuple(grid.shape)} does not fit this picture")
    source, detail = torch.empty(2, len(grid), height, width)
    pairs = grid.view(torch.int64)
    run_threaded(poisson.source_term_of_cells, source, detail, pairs, float(screening))
    return detail.add_(_solve_poisson(source, screening))[:, None]
