"""The scores of the MVSEC and DSEC benchmarks."""

from torch import Tensor

SCORES = ("mae", "rmse", "1pe", "2pe", "1pa", "mde_cm")
_LEAST_DISPARITY = 1e-3


def scores(disparity: Tensor, truth: Tensor, focal_baseline: float = 0) -> dict[str, Tensor]:
    """Of one (H, W) map, over the pixels where `truth` is above 0. Benchmarks average the frames.

    The depth error needs `focal_baseline`, in pixel metres.
    """
    disparity, truth = disparity[truth > 0], truth[truth > 0]
    if not len(truth):
        return {}
    error = (disparity - truth).abs()
    found = {
        "mae": error.mean(),
        "rmse": error.square().mean().sqrt(),
        "1pe": 100 * (error > 1).float().mean(),
        "2pe": 100 * (error > 2).float().mean(),
        "1pa": 100 * (error <= 1).float().mean(),
    }
    if focal_baseline:
        depth_error = (
            focal_baseline / disparity.clamp(min=_LEAST_DISPARITY) - focal_baseline / truth
        )
        found["mde_cm"] = 100 * depth_error.abs().mean()
    return found
