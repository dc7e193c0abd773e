"""The primitives of `plain` on numba kernels, for float32 on a CPU. Sites are in reading order."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.fft
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd import Function

from e2vid.sparse.kernels import convolution, gru, poisson, voxels
from e2vid.sparse.kernels.vectors import LANES
from e2vid.sparse.launch import run, run_threaded, share_rows, thread_count
from e2vid.sparse.sites import Sites, grid_shape
from e2vid.sparse.window import Window


def _needs_gradient(*tensors: Tensor) -> bool:
    return torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)


def _in_whole_vectors(tensor: Tensor) -> Tensor:
    missing = -tensor.shape[-1] % LANES
    return F.pad(tensor, (0, missing)) if missing else tensor


def voxelise(window: Window, bins: int) -> tuple[Sites, Tensor]:
    x, y, t, p, offsets, height, width = window
    places, cells, neighbours = run(voxels.find_sites, x, y, offsets, height, width)
    features = torch.empty(len(cells), bins)
    run(voxels.add_events, features, places, t, p, offsets)
    shape = grid_shape(window.batch_size, height, width)
    return Sites(torch.from_numpy(cells), torch.from_numpy(neighbours), shape), features


def _convolve(
    features: Tensor, table: Tensor, weight: Tensor, bias: Tensor, gelu: bool, slopes: bool = False
) -> tuple[Tensor, Tensor]:
    """The outputs and, if asked for, the slope of GELU at each."""
    if weight.shape != (len(table), features.shape[1], len(bias)):
        raise ValueError(f"a weight of shape {tuple(weight.shape)} does not fit its features")
    wide_bias = _in_whole_vectors(bias)
    out, kept = (torch.empty(table.shape[1] * used, len(wide_bias)) for used in (True, slopes))
    inputs = features, table, _in_whole_vectors(weight), wide_bias, gelu
    run_threaded(convolution.forward, out, kept, *inputs)
    if wide_bias is bias:
        return out, kept
    return out[:, : len(bias)].contiguous(), kept[:, : len(bias)]


class _Convolve(Function):
    @staticmethod
    def forward(
        ctx: Any, features: Tensor, table: Tensor, weight: Tensor, bias: Tensor, gelu: bool
    ) -> Tensor:
        out, slopes = _convolve(features, table, weight, bias, gelu, slopes=gelu)
        ctx.save_for_backward(features, table, weight, slopes)
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        features, table, weight, slopes = ctx.saved_tensors
        gradient, for_features = gradient * slopes if len(slopes) else gradient, None
        if ctx.needs_input_grad[0]:
            transposed = _in_whole_vectors(weight.transpose(1, 2))
            out = torch.zeros(len(features), transposed.shape[2])
            run_threaded(convolution.add_feature_gradient, out, gradient, table, transposed)
            for_features = out[:, : features.shape[1]]
        wide = _in_whole_vectors(gradient)
        parts = torch.zeros(thread_count(), *weight.shape[:2], wide.shape[1])
        run_threaded(convolution.add_weight_gradient, parts, features, table, wide)
        return for_features, None, parts.sum(0)[..., : weight.shape[2]], gradient.sum(0), None


def _layer(features: Tensor, table: Tensor, weight: Tensor, bias: Tensor, gelu: bool) -> Tensor:
    if _needs_gradient(features, weight, bias):
        return _Convolve.apply(features, table, weight, bias, gelu)
    return _convolve(features, table, weight, bias, gelu)[0]


def submanifold_gelu(features: Tensor, sites: Sites, weight: Tensor, bias: Tensor) -> Tensor:
    return _layer(features, sites.neighbours, weight, bias, gelu=True)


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
    taps = _layer(features, sites.itself, to_taps, torch.zeros(to_taps.shape[2]), gelu=False)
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
