"""The terms of IED²S's loss. The paper names them; the formulas are ours (docs/stereo.md)."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from e2vid.stereo.network import sample_rows

HEAD_WEIGHTS = (0.5, 0.7, 1.0)
ATTENTION_TEMPERATURE = 0.5


@dataclass(frozen=True)
class Weights:
    """Of each term beside the disparity loss. 0 switches it off.

    Attributes:
        context: long-range relations in the first cost volume.
        focal: that volume's values where the teacher attends, and the attention itself.
        deep: the last hourglass's output.
        logit: the distributions over disparity.
        consistency: the images, warped by the student's disparity, and its smoothness.
    """

    context: float = 1.0
    focal: float = 0.6
    deep: float = 1.0
    logit: float = 1.0
    consistency: float = 0.1


def disparity_loss(heads: list[Tensor], truth: Tensor, max_disparity: int) -> Tensor:
    """`truth` is 0 where unknown."""
    valid = (truth > 0) & (truth < max_disparity)
    errors = [(F.smooth_l1_loss(head, truth, reduction="none") * valid).sum() for head in heads]
    total = torch.stack([w * error for w, error in zip(HEAD_WEIGHTS, errors, strict=True)]).sum()
    return total / valid.sum().clamp(min=1)


def slices(volume: Tensor) -> Tensor:
    """(B × planes, pixels, C)."""
    return volume.permute(0, 2, 3, 4, 1).flatten(2, 3).flatten(0, 1).float()


class GlobalContext(nn.Module):
    """Adds to each slice a summary of all its pixels. It starts as the identity."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.attention, last = nn.Linear(channels, 1), nn.Linear(channels // 2, channels)
        self.transform = nn.Sequential(
            nn.Linear(channels, channels // 2), nn.LayerNorm(channels // 2), nn.ReLU(), last
        )
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)

    def forward(self, slices: Tensor) -> Tensor:
        return slices + self.transform(self.attention(slices).softmax(1).mT @ slices)


def focal_loss(student: Tensor, teacher: Tensor) -> Tensor:
    def attention(slices: Tensor) -> list[Tensor]:
        sizes = slices.abs() / ATTENTION_TEMPERATURE
        return [sizes.mean(3 - axis, True).softmax(axis) * sizes.shape[axis] for axis in (1, 2)]

    (places, channels), (own_places, own_channels) = attention(teacher), attention(student)
    values = (places * channels * (teacher - student).square()).mean()
    return values + F.l1_loss(own_places, places) + F.l1_loss(own_channels, channels)


def logit_loss(student: Tensor, teacher: Tensor) -> Tensor:
    own, taught = student.log_softmax(-1), teacher.log_softmax(-1)
    return (taught.exp() * (taught - own)).sum(-1).mean()


def consistency_loss(disparity: Tensor, images: Tensor, offsets: Tensor) -> Tensor:
    """`disparity` is (B, H, W), `images` (B, 2, H, W) and `offsets` (B, 2)."""
    width = disparity.shape[-1]
    x = torch.arange(width, device=disparity.device)
    places = x - offsets[..., None, None] * disparity[:, None]
    left, right = sample_rows(images, places).unbind(1)
    inside = ((places >= 0) & (places <= width - 1)).all(1)[:, 1:-1, 1:-1]
    unlike = (inside * (1 - _small_ssim(left, right)) / 2).sum() / inside.sum().clamp(min=1)
    relative = disparity / disparity.mean((1, 2), keepdim=True).clamp(min=1e-6)
    steps = [
        (relative.diff(dim=axis).abs() * torch.exp(-images[:, 0].diff(dim=axis).abs())).mean()
        for axis in (1, 2)
    ]
    return unlike + 0.1 * (steps[0] + steps[1])


def _small_ssim(a: Tensor, b: Tensor) -> Tensor:
    """Over 3×3 boxes, at each pixel."""
    moments = F.avg_pool2d(torch.stack([a, b, a * b, a * a + b * b], 1), 3, 1)
    mean_a, mean_b, cross, squares = moments.unbind(1)
    product, mean_squares = mean_a * mean_b, mean_a.square() + mean_b.square()
    luminance = (2 * product + 0.01**2) / (mean_squares + 0.01**2)
    return luminance * (2 * (cross - product) + 0.03**2) / (squares - mean_squares + 0.03**2)
