"""The plain primitives, with spconv's submanifold convolution. Its backward pass needs a GPU."""

from functools import cache

import torch
from torch import Tensor

from e2vid.sparse.plain import *  # noqa: F403
from e2vid.sparse.sites import Sites

try:
    import spconv.pytorch as spconv
except ImportError as error:
    raise ImportError("the spconv back end needs the extra: pip install '.[spconv]'") from error


@cache
def _layer(inputs: int, outputs: int) -> torch.nn.Module:
    # No bias, and left in training mode: spconv's CPU build asserts otherwise.
    with torch.inference_mode(False), torch.random.fork_rng([]):
        return spconv.SubMConv2d(inputs, outputs, 3, bias=False)


def submanifold_gelu(  # type: ignore[no-redef]
    features: Tensor, sites: Sites, weight: Tensor, bias: Tensor
) -> Tensor:
    used = sites.cells.nonzero()[:, 0]
    out = features.new_zeros(len(features), len(bias))
    if len(used):
        indices = torch.stack(torch.unravel_index(sites.cells[used], sites.grid_shape), 1).int()
        batch_size, *size = sites.grid_shape
        tensor = spconv.SparseConvTensor(features[used], indices, size, batch_size)
        filters = weight.unflatten(0, (3, 3)).permute(3, 0, 1, 2).contiguous()
        result = torch.func.functional_call(_layer(*weight.shape[1:]), {"weight": filters}, tensor)
        out = out.index_copy(0, used, result.features.to(out.dtype))
    return torch.nn.functional.gelu(out + bias)
