"""Scores of pictures against their references.

Pictures are (B, 1, H, W) floats in [0, 1], and a score is (B,). All of them differentiate.
"""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional

SSIM_SIGMA = 1.5
SSIM_TAPS = 11  # scikit-image cuts its Gaussian at 3.5 σ
_BLUR_BLOCK = 64
_FLAT_VARIANCE = 1e-12  # rounding leaves a flat float32 picture below this
_PIXELS = (1, 2, 3)


def mse(image: Tensor, reference: Tensor) -> Tensor:
    return (image - reference).square().mean(_PIXELS)


def ssim(image: Tensor, reference: Tensor) -> Tensor:
    """Wang et al. 2004, equal to scikit-image's with EVREAL's arguments.

    Those are `gaussian_weights=True, sigma=1.5, use_sample_covariance=False, data_range=1`.
    """
    height, width = image.shape[-2:]
    if min(height, width) < SSIM_TAPS:
        raise ValueError(f"SSIM needs at least {SSIM_TAPS} pixels a side, not {width}x{height}")
    # Autocast's half precision would lose the variances, which are small differences.
    with torch.autocast(image.device.type, enabled=False):
        kind = torch.promote_types(image.dtype, torch.float32)
        image, reference = image.to(kind), reference.to(kind)
        mean, reference_mean = _blur(image), _blur(reference)
        product = mean * reference_mean
        squares = mean * mean + reference_mean * reference_mean
        covariance = _blur(image * reference) - product
        variances = _blur(image * image + reference * reference) - squares
        luminance = (2 * product + 0.01**2) / (squares + 0.01**2)
        structure = (2 * covariance + 0.03**2) / (variances + 0.03**2)
        return (luminance * structure).mean(_PIXELS)


def correlation(image: Tensor, reference: Tensor) -> Tensor:
    """Pearson's, over the pixels; 0 where either picture is flat."""
    return (_standardised(image) * _standardised(reference)).mean(_PIXELS)


def match(image: Tensor, reference: Tensor) -> Tensor:
    """`image` with its reference's mean and standard deviation, clipped to [0, 1].

    A flat image stays flat.
    """
    deviation, mean = torch.std_mean(reference, _PIXELS, correction=0, keepdim=True)
    return (_standardised(image) * deviation + mean).clamp(0, 1)


def temporal_error(
    earlier: Tensor, later: Tensor, earlier_truth: Tensor, later_truth: Tensor, flow: Tensor
) -> Tensor:
    """Flicker between two pictures, where the truth has none (Eq. 4 of Sparse-E2VID).

    `flow` is (B, 2, H, W): how far, in x and y, each pixel of the earlier frame has moved by the
    later one.
    """
    warped, warped_truth = _warp_back(torch.cat([later, later_truth], 1), flow).chunk(2, 1)
    visible = torch.exp(-50 * (earlier_truth - warped_truth).square())
    error = (earlier - warped).abs() / (earlier.abs() + warped.abs() + 1e-6)
    return (visible * error).mean(_PIXELS)


def _warp_back(later: Tensor, flow: Tensor) -> Tensor:
    height, width = later.shape[-2:]
    x = torch.arange(width, device=flow.device) + flow[:, 0]
    y = torch.arange(height, device=flow.device)[:, None] + flow[:, 1]
    grid = torch.stack([2 * x / (width - 1) - 1, 2 * y / (height - 1) - 1], -1)
    return functional.grid_sample(later, grid, align_corners=True)


def _standardised(image: Tensor) -> Tensor:
    centred = image - image.mean(_PIXELS, keepdim=True)
    variance = centred.square().mean(_PIXELS, keepdim=True)
    return centred * (variance.clamp(min=_FLAT_VARIANCE).rsqrt() * (variance > _FLAT_VARIANCE))


def _blur(image: Tensor) -> Tensor:
    """SSIM's Gaussian, without the border that it would need padding for."""
    return _blur_rows(_blur_rows(image).mT).mT


def _blur_rows(image: Tensor) -> Tensor:
    # A product with a banded matrix beats a one-channel convolution several times over.
    # Overlapping blocks keep the cost linear in the width.
    band = _band(image.dtype, image.device)
    starts = range(0, image.shape[-1] - SSIM_TAPS + 1, _BLUR_BLOCK)
    blocks = [image[..., start : start + len(band)] for start in starts] if starts[1:] else [image]
    rows = [block @ band[: block.shape[-1], : block.shape[-1] - SSIM_TAPS + 1] for block in blocks]
    return torch.cat(rows, -1) if rows[1:] else rows[0]


@lru_cache
@torch.inference_mode(False)  # a band first made while validating must still serve training
def _band(dtype: torch.dtype, device: torch.device) -> Tensor:
    radius = SSIM_TAPS // 2
    distance = torch.arange(_BLUR_BLOCK + 2 * radius)[:, None] - torch.arange(_BLUR_BLOCK) - radius
    weights = torch.exp(-0.5 * (distance.double() / SSIM_SIGMA) ** 2) * (distance.abs() <= radius)
    return (weights / weights.sum(0)).to(dtype).to(device)  # Apple's GPU takes no float64
