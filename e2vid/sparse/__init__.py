"""The primitives that the sparse networks are written in, and their back ends.

`plain` defines and documents them in torch, for any device. `tuned` gives the same answers from
numba kernels on a CPU. `spconv` hands the submanifold convolution to that library.
"""

from importlib import import_module
from types import ModuleType
from typing import Literal, get_args

import torch
from torch import Tensor

from e2vid.sparse import launch
from e2vid.sparse.window import Window

Backend = Literal["auto", "plain", "tuned", "spconv"]


def primitives(backend: Backend, device: torch.device) -> ModuleType:
    """The module that implements a back end. "auto" is the fastest one for the device."""
    if backend not in get_args(Backend):
        raise ValueError(f"no back end {backend!r}; choose from {', '.join(get_args(Backend))}")
    if backend == "auto":
        backend = "tuned" if device.type == "cpu" and launch.threads_work else "plain"
    return import_module(f"e2vid.sparse.{backend}")


def dense_voxels(window: Window, bins: int = 5) -> Tensor:
    """(B, bins, H, W) signed voxel grids, for dense networks."""
    sites, voxels = primitives("auto", window.t.device).voxelise(window, bins)
    return sites.to_planes(voxels)
