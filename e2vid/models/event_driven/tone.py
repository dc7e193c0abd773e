"""The part of the picture that no cell can judge alone: brightness, contrast and grain."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from e2vid.sparse.plain import integrate

BLOCK = 8  # pixels along a block's side
# Two wide blurs, of about 22 and 70 pixels, with which to undo the pull towards the anchor.
BLUR_SCREENINGS = (0.002 * BLOCK**2, 0.0002 * BLOCK**2)
BLUR_GAINS = (2.0, 3.0)
NEUTRAL_TONE = (1.0, 0.0, 0.5)  # gain, offset and smoothing, as `tone_map` takes them
TONE_SCALES = (1.0, 1.0, 2.0)


def _layer(inputs: int, outputs: int) -> nn.Conv2d:
    # With zeros beyond the border, small training crops would not look like a large sensor.
    return nn.Conv2d(inputs, outputs, 3, padding=1, padding_mode="replicate")


class Tone(nn.Module):
    """A small U-Net over blocks of pixels. It runs only when a picture is asked for."""

    neutral: Tensor
    scales: Tensor

    def __init__(self, memory: int, width: int) -> None:
        super().__init__()
        views, wide = 1 + len(BLUR_SCREENINGS), 2 * width
        self.read_memory = nn.Linear(memory, width)
        self.read_views = nn.Linear(views, width, bias=False)
        self.down = nn.ModuleList([_layer(width, wide), _layer(wide, wide)])
        self.from_whole_picture = nn.Linear(wide, wide)
        self.up = nn.ModuleList([_layer(wide, wide), _layer(wide, width)])
        self.from_features = _layer(width, len(NEUTRAL_TONE))
        self.from_views = nn.Linear(views, len(NEUTRAL_TONE))
        for layer in self.from_features, self.from_views:
            for parameter in layer.parameters():
                parameter.data *= 0.02
        for name, values in ("neutral", NEUTRAL_TONE), ("scales", TONE_SCALES):
            self.register_buffer(name, torch.tensor(values).view(-1, 1, 1), persistent=False)

    def forward(self, memory: Tensor, brightness: Tensor) -> Tensor:
        """(B, 3, h, w) from each block's mean memory and brightness, (B, C or 1, h, w)."""
        anchor_alone = F.pad(brightness, (0, 0, 0, 0, 2, 0))
        blurs = zip(BLUR_GAINS, BLUR_SCREENINGS, strict=True)
        views = torch.cat([brightness, *(g * integrate(anchor_alone, s) for g, s in blurs)], 1)

        # The channels lie last in memory from here on, which halves the time.
        memory, views = (part.movedim(1, 3).contiguous() for part in (memory, views))
        near = self.read_memory(memory).add_(self.read_views(views)).relu_().movedim(3, 1)
        middle = self.down[0](_halved(near)).relu_()
        far = self.down[1](_halved(middle)).relu_()
        far = self.up[0](far + self.from_whole_picture(far.mean((2, 3)))[..., None, None]).relu_()
        middle = self.up[1](_doubled(far, middle).add_(middle)).relu_()
        tone = self.from_features(_doubled(middle, near).add_(near))
        tone = tone.add_(self.from_views(views).movedim(3, 1)).contiguous()
        return torch.addcmul(self.neutral, self.scales, tone)


def _halved(features: Tensor) -> Tensor:
    return F.avg_pool2d(features, 2, ceil_mode=True, count_include_pad=False)


def _doubled(features: Tensor, like: Tensor) -> Tensor:
    doubled = F.interpolate(features, scale_factor=2.0, mode="bilinear")
    return doubled[..., : like.shape[2], : like.shape[3]]


def block_means(grid: Tensor, side: int, border: int = 0) -> Tensor:
    """(B, C, h, w): the means over squares of `grid` (B, H, W, C), without its `border`."""
    inside = grid[:, border : grid.shape[1] - border, border : grid.shape[2] - border]
    return F.avg_pool2d(inside.permute(0, 3, 1, 2), side, ceil_mode=True, count_include_pad=False)


def tone_map(brightness: Tensor, tone: Tensor, side: int) -> Tensor:
    """sigmoid(gain × u + offset + smoothing × (blurred u − u)) of `brightness` u (B, 1, H, W).

    `tone` (B, 3, h, w) holds those three for each square of `side` pixels, and is interpolated.
    """
    tone = F.interpolate(tone, scale_factor=float(side), mode="bilinear")
    gain, offset, smoothing = tone[..., : brightness.shape[2], : brightness.shape[3]].split(1, 1)
    blurred = F.pad(brightness, (1, 1, 1, 1), mode="replicate")
    blurred = blurred[..., :-2] + 2 * blurred[..., 1:-1] + blurred[..., 2:]
    blurred = (blurred[..., :-2, :] + 2 * blurred[..., 1:-1, :] + blurred[..., 2:, :]) / 16
    return (gain * brightness + offset + smoothing * (blurred - brightness)).sigmoid()
