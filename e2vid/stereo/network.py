"""PSMNet (Chang and Chen, 2018), which is both of IED²S's branches."""

from typing import Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

STRIDE = 4  # pixels and disparities for each cell and plane of the volume
MULTIPLE = 16
MAX_DISPARITY = 256  # a 16-bit PNG of 256 × disparity holds no more
MIN_CONFIDENCE = 0.6  # below it a disparity counts as a guess
_PEAK_PX, _CLOSE_PX = 4, 2
_NEIGHBOURHOOD_PX, _LEAST_ACTIVE = 9, 3
_MAX_WIDTH, _MAX_BLOCKS, _MAX_BINS = 64, 32, 64  # a model file cannot ask for all the memory
_POOLS = (8, 16, 32, 64)
_PIXELS_AT_ONCE = 1 << 12


class Matching(NamedTuple):
    """What a branch makes of a pair. Volumes are (B, C, D / 4, H / 4, W / 4), padded."""

    volume: Tensor
    deep: Tensor
    scores: list[Tensor]  # of the three heads, each (B, D / 4, H / 4, W / 4)


class StereoNetwork(nn.Module):
    """One branch. Left pixel x matches right pixel x − d.

    Args:
        bins: of each camera's voxel grid. 0 for the teacher, which sees only a picture.
        picture: where a further input plane comes from: the frame "camera", or the shipped
            model that reconstructs it from the events.
        width: PSMNet has 32.
        blocks: in each of the extractor's four layers.
        max_disparity: a multiple of 16. It can be changed after training.
        volume: "joined" is PSMNet's. "compared" replaces the right features by their distance
            from the left ones, which a short training learns to read much sooner.
    """

    def __init__(
        self,
        bins: int = 5,
        picture: Literal["none", "camera", "default", "paper"] = "none",
        width: int = 32,
        blocks: tuple[int, int, int, int] = (3, 16, 3, 3),
        max_disparity: int = 48,
        volume: Literal["joined", "compared"] = "joined",
    ) -> None:
        super().__init__()
        if picture not in ("none", "camera", "default", "paper") or not bins + (picture != "none"):
            raise ValueError(f"a branch cannot be fed {bins} bins and the picture {picture!r}")
        if max_disparity % MULTIPLE or not 0 < max_disparity <= MAX_DISPARITY:
            raise ValueError(f"max_disparity must be a multiple of 16 up to {MAX_DISPARITY}")
        if len(blocks) != 4 or not all(0 < count <= _MAX_BLOCKS for count in blocks):
            raise ValueError(f"blocks must be four counts from 1 to {_MAX_BLOCKS}")
        if not (0 < width <= _MAX_WIDTH and 0 <= bins <= _MAX_BINS):
            raise ValueError(f"width must be from 1 to {_MAX_WIDTH}, and bins at most {_MAX_BINS}")
        self.bins, self.picture, self.width, self.blocks = bins, picture, width, list(blocks)
        self.max_disparity, self.volume = max_disparity, volume
        self.extractor = _Extractor(bins + (picture != "none"), width, blocks)
        self.entry = nn.Sequential(_conv3d(2 * width, width), _relu(), _conv3d(width), _relu())
        self.entry_block = nn.Sequential(_conv3d(width), _relu(), _conv3d(width))
        self.hourglasses = nn.ModuleList(_Hourglass(width) for _ in range(3))
        self.heads = nn.ModuleList(
            nn.Sequential(_conv3d(width), _relu(), _Conv3d(width, 1, 3, padding=1, bias=False))
            for _ in range(3)
        )

    def forward(self, pair: Tensor, offsets: Tensor | None = None) -> Matching:
        """`pair` is (B, 2, C, H, W). See `cost_volume` for `offsets`."""
        height, width = pair.shape[-2:]
        padded = F.pad(pair.flatten(0, 1), (0, -width % MULTIPLE, -height % MULTIPLE, 0))
        features = self.extractor(padded.contiguous(memory_format=torch.channels_last))
        left, right = features.unflatten(0, (-1, 2)).unbind(1)
        volume = cost_volume(left, right, self.max_disparity // STRIDE, offsets, self.volume)
        entered = self.entry(volume.contiguous(memory_format=torch.channels_last_3d))
        deep = start = entered + self.entry_block(entered)
        first_down, up, score, scores = None, None, 0, []
        for hourglass, head in zip(self.hourglasses, self.heads, strict=True):
            change, down, up = hourglass(deep, first_down, up)
            first_down, deep = down if first_down is None else first_down, change + start
            scores.append(score := head(deep)[:, 0].float() + score)
        return Matching(volume, deep, scores)

    @torch.inference_mode()
    def estimate(self, pair: Tensor) -> tuple[Tensor, Tensor]:
        """The left camera's disparity in pixels and its confidence in [0, 1], each (B, H, W)."""
        scores = at_pixels(self(pair).scores[-1], *pair.shape[-2:])
        parts = [likeliest(logits(part)) for part in scores.flatten(0, 2).split(_PIXELS_AT_ONCE)]
        disparity, confidence = torch.cat(parts, 1).view(2, *scores.shape[:3])
        if self.bins:
            confidence = confidence * _seen_by_both(pair[:, :, : self.bins], disparity)
        return disparity, confidence


def cost_volume(
    left: Tensor, right: Tensor, planes: int, offsets: Tensor | None, kind: str = "joined"
) -> Tensor:
    """Plane k holds left(x − a·k) and right(x − b·k), and zeros where x < k.

    `offsets` (B, 2) are a and b, for frame cameras that sit between the event cameras.
    Without them a is 0 and b is 1.
    """
    width = left.shape[-1]
    x, k = torch.arange(width, device=left.device), torch.arange(planes, device=left.device)
    if offsets is None:
        shifted = [F.pad(right, (plane, 0))[..., :width] for plane in range(planes)]
        left, right = left[:, :, None].expand(-1, -1, planes, -1, -1), torch.stack(shifted, 2)
    else:
        places = x - offsets[:, :, None, None, None] * k[:, None, None]  # (B, 2, K, 1, W)
        left, right = (
            sample_rows(side[:, :, None], places[:, n, None])
            for n, side in enumerate([left, right])
        )
    other = (left - right).abs() if kind == "compared" else right
    return torch.cat([left, other], 1) * (x >= k[:, None, None])


def sample_rows(planes: Tensor, places: Tensor) -> Tensor:
    """`planes` at fractional `places` along their last axis; the other axes broadcast."""
    planes, places = torch.broadcast_tensors(planes, places.clamp(0, planes.shape[-1] - 1))
    before = places.floor().long().clamp(max=planes.shape[-1] - 2)
    low, high = planes.gather(-1, before), planes.gather(-1, before + 1)
    return low + (places - before) * (high - low)


def at_pixels(scores: Tensor, height: int, width: int) -> Tensor:
    """(B, H, W, D / 4) from a head's scores, without the padding."""
    fine = F.interpolate(
        scores.contiguous(memory_format=torch.channels_last), scale_factor=STRIDE, mode="bilinear"
    )
    return fine.permute(0, 2, 3, 1)[:, -height:, :width]


def logits(scores: Tensor) -> Tensor:
    """(..., D). With `at_pixels` this is PSMNet's trilinear upsampling."""
    planes = torch.eye(scores.shape[-1], device=scores.device)
    with torch.autocast(scores.device.type, enabled=False):
        return scores @ F.interpolate(planes[None], scale_factor=STRIDE, mode="linear")[0]


def expected(logits: Tensor) -> Tensor:
    with torch.autocast(logits.device.type, enabled=False):
        return logits.softmax(-1) @ torch.arange(float(logits.shape[-1]), device=logits.device)


def likeliest(logits: Tensor) -> Tensor:
    """(2, N) from (N, D): the mean of the highest peak, and the chance of being close to it.

    `expected` is drawn towards every other peak, which sparse events leave at small disparities.
    """
    chances, planes = (
        logits.softmax(-1),
        torch.arange(float(logits.shape[-1]), device=logits.device),
    )
    bands = (abs(planes[:, None] - planes) <= _PEAK_PX).float()
    peak = chances * bands[(chances @ bands).argmax(-1)]
    disparity = peak @ planes / peak.sum(-1)
    close = abs(planes - disparity[:, None]) <= _CLOSE_PX
    return torch.stack([disparity, (chances * close).sum(-1).clamp(max=1)])


def _seen_by_both(voxels: Tensor, disparity: Tensor) -> Tensor:
    """Whether each camera has events near the match. The network is sure of empty places too."""
    active, side = (voxels != 0).any(2).float(), _NEIGHBOURHOOD_PX
    left, right = F.avg_pool2d(active, side, 1, side // 2, divisor_override=1).unbind(1)
    places = torch.arange(disparity.shape[-1], device=disparity.device) - disparity
    return (torch.minimum(left, sample_rows(right, places)) >= _LEAST_ACTIVE) & (places >= 0)


class _Extractor(nn.Module):
    def __init__(self, inputs: int, w: int, blocks: tuple[int, ...]) -> None:
        super().__init__()
        stem = [_conv2d(inputs, w, stride=2), _relu(), _conv2d(w, w), _relu(), _conv2d(w, w)]
        self.stem = nn.Sequential(*stem, _relu())
        self.shallow = _layer(w, w, blocks[0]) + _layer(w, 2 * w, blocks[1], stride=2)
        self.deep = _layer(2 * w, 4 * w, blocks[2]) + _layer(4 * w, 4 * w, blocks[3], dilation=2)
        self.pyramid = nn.ModuleList(nn.Sequential(_conv2d(4 * w, w, 1), _relu()) for _ in _POOLS)
        self.fusion = nn.Sequential(
            _conv2d(10 * w, 4 * w), _relu(), nn.Conv2d(4 * w, w, 1, bias=False)
        )

    def forward(self, planes: Tensor) -> Tensor:
        shallow = self.shallow(self.stem(planes))
        deep = self.deep(shallow)
        size = deep.shape[-2:]
        pooled = [
            F.interpolate(
                level(F.avg_pool2d(deep, [min(pool, s) for s in size])), size, mode="bilinear"
            )
            for pool, level in zip(_POOLS, self.pyramid, strict=True)
        ]
        return self.fusion(torch.cat([shallow, deep, *pooled], 1))


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, dilation: int) -> None:
        super().__init__()
        first = _conv2d(inputs, outputs, 3, stride, dilation)
        self.body = nn.Sequential(first, _relu(), _conv2d(outputs, outputs, 3, 1, dilation))
        same = stride == 1 and inputs == outputs
        self.shortcut = nn.Identity() if same else _conv2d(inputs, outputs, 1)
        self.stride = stride

    def forward(self, planes: Tensor) -> Tensor:
        # Not the layer's own stride: on AVX2, oneDNN's gradient of a strided 1×1 convolution
        # of under 8 channels, stored last, writes past its buffer.
        return self.body(planes) + self.shortcut(planes[..., :: self.stride, :: self.stride])


class _Hourglass(nn.Module):
    def __init__(self, w: int) -> None:
        super().__init__()
        self.down = nn.Sequential(_conv3d(w, 2 * w, 2), _relu(), _conv3d(2 * w))
        waist = [_conv3d(2 * w, stride=2), _relu(), _conv3d(2 * w), _relu()]
        self.waist = nn.Sequential(*waist, _up3d(2 * w, 2 * w))
        self.up = _up3d(2 * w, w)

    def forward(
        self, volume: Tensor, first_down: Tensor | None, last_up: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        down = F.relu(self.down(volume) + (0 if last_up is None else last_up))
        up = F.relu(self.waist(down) + (down if first_down is None else first_down))
        return self.up(up), down, up


class _Conv3d(nn.Conv3d):
    """For a single pair torch passes over oneDNN, for a fallback that is ten times slower."""

    def forward(self, volume: Tensor) -> Tensor:
        plain = volume.is_cpu and not (self.training or torch.is_autocast_enabled("cpu"))
        if not (plain and torch.backends.mkldnn.is_available()):
            return super().forward(volume)
        shape = self.padding, self.stride, self.dilation, self.groups
        return torch.ops.aten.mkldnn_convolution(volume, self.weight, self.bias, *shape)


def _layer(
    inputs: int, outputs: int, blocks: int, stride: int = 1, dilation: int = 1
) -> nn.Sequential:
    rest = (_Block(outputs, outputs, 1, dilation) for _ in range(blocks - 1))
    return nn.Sequential(_Block(inputs, outputs, stride, dilation), *rest)


def _relu() -> nn.Module:
    return nn.ReLU(inplace=True)


def _conv2d(
    inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1
) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2 * dilation, dilation, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs))


def _conv3d(inputs: int, outputs: int | None = None, stride: int = 1) -> nn.Module:
    layer = _Conv3d(inputs, outputs or inputs, 3, stride, 1, bias=False)
    return nn.Sequential(layer, nn.BatchNorm3d(outputs or inputs))


def _up3d(inputs: int, outputs: int) -> nn.Module:
    layer = nn.ConvTranspose3d(inputs, outputs, 3, 2, 1, output_padding=1, bias=False)
    return nn.Sequential(layer, nn.BatchNorm3d(outputs))
