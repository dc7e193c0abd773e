"""The primitives that the sparse networks are written in, and their back ends.

`plain` defines and documents them in torch, for any device. `tuned` gives the same answers from
numba kernels on a CPU. `spconv` hands the submanifold convolution to that library.
"""

from typing import Literal, Protocol, get_args

import torch
from torch import Tensor

from e2vid.sparse import launch, plain
from e2vid.sparse.sites import Sites
from e2vid.sparse.window import Window

Backend = Literal["auto", "plain", "tuned", "spconv"]


class Primitives(Protocol):
    def voxelise(self, window: Window, bins: int, /) -> tuple[Sites, Tensor]: ...

    def submanifold_gelu(
        self, x: Tensor, sites: Sites, weight: Tensor, bias: Tensor, /
    ) -> Tensor: ...

    def conv_gru(
        self,
        state: Tensor,
        x: Tensor,
        sites: Sites,
        of_x: Tensor,
        of_state: Tensor,
        bias: Tensor,
        /,
    ) -> Tensor: ...

    def integrate(self, planes: Tensor, screening: float, /) -> Tensor: ...


def primitives(backend: Backend, device: torch.device) -> Primitives:
    """Those of a back end. "auto" is the fastest one for the device."""
    if backend not in get_args(Backend):
        raise ValueError(f"no back end {backend!r}; choose from {', '.join(get_args(Backend))}")
    if backend == "auto":
        backend = "tuned" if device.type == "cpu" and launch.threads_work else "plain"
    if backend == "tuned":
        from e2vid.sparse import tuned

        return tuned
    if backend == "spconv":
        from e2vid.sparse import spconv

        return spconv
    return plain


def dense_voxels(window: Window, bins: int = 5) -> Tensor:
    """(B, bins, H, W) signed voxel grids, for dense networks."""
    sites, voxels = primitives("auto", window.t.device).voxelise(window, bins)
    return sites.to_planes(voxels)
