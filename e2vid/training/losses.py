"""What training minimises."""

from dataclasses import dataclass, replace
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from e2vid.evaluation import metrics
from e2vid.evaluation.perceptual import FeatureDistance, Lpips, VggDistance

_FAINT_VARIANCE = 2e-3
_FAINT_STEP = 0.01
_PATCH = 8


@dataclass(frozen=True)
class Loss:
    """The weight of each term. The defaults are the paper's Eq. 3.

    Attributes:
        mse: squared error.
        vgg: the paper's five-layer VGG16 distance.
        ssim: 1 - SSIM.
        l1: absolute error.
        gradient: absolute error of the steps between pixels, at three scales.
        contrast: SSIM's structure term over the whole picture. The other terms reward a
            network for fading what it is unsure of; this one is least at the truth's contrast.
        crispness: the same for the steps between pixels, in small patches at three scales.
        lpips: LPIPS on VGG16.
        own: the network's `own_loss`.
        exposure: if set, the other terms see each picture shifted to its truth's mean, which
            events hardly tell, and the size of that shift is a term of its own.
        usual_mean: if set, that term aims halfway between the truth's mean and this, since cues
            to exposure that hold in the simulator mislead on real cameras.
        perceptual_from: the share of the training before `vgg` and `lpips` join. They are slow,
            and sharpen what the other terms have found.
        perceptual_pictures: at most this many, drawn at random, go through VGG16 in a step.
        perceptual_side: pictures are first cut into tiles of this many pixels a side.
        perceptual_bfloat16: run VGG16 in bfloat16, which recent processors do faster.
    """

    mse: float = 0.2
    vgg: float = 1.0
    ssim: float = 1.0
    l1: float = 0.0
    gradient: float = 0.0
    contrast: float = 0.0
    crispness: float = 0.0
    lpips: float = 0.0
    own: float = 0.0
    exposure: float | None = None
    usual_mean: float | None = None
    perceptual_from: float = 0.0
    perceptual_pictures: int | None = None
    perceptual_side: int | None = None
    perceptual_bfloat16: bool = False

    def at(self, progress: float) -> Loss:
        """The loss after this share of the training."""
        return self if progress >= self.perceptual_from else replace(self, vgg=0, lpips=0)

    def terms(self, images: Tensor, truths: Tensor) -> dict[str, Tensor]:
        """Each weighted term that is in use, for pictures (B, 1, H, W)."""
        terms = {}
        if self.exposure is not None:
            own, true = (pictures.mean((1, 2, 3), keepdim=True) for pictures in (images, truths))
            aim = true if self.usual_mean is None else (true + self.usual_mean) / 2
            terms["exposure"] = self.exposure * (own - aim).abs().mean()
            images = images + true - own
        measures = {
            "mse": lambda: metrics.mse(images, truths),
            "ssim": lambda: 1 - metrics.ssim(images, truths),
            "l1": lambda: (images - truths).abs(),
            "gradient": lambda: _step_error(images - truths),
            "contrast": lambda: _contrast_error(images, truths),
            "crispness": lambda: _crispness_error(images, truths),
            "vgg": lambda: self._perceptual("vgg", images, truths),
            "lpips": lambda: self._perceptual("lpips", images, truths),
        }
        for name, measure in measures.items():
            if weight := getattr(self, name):
                terms[name] = weight * measure().mean()
        return terms

    def _perceptual(self, name: str, images: Tensor, truths: Tensor) -> Tensor:
        if side := self.perceptual_side:
            images, truths = _tiles(images, side), _tiles(truths, side)
        if self.perceptual_pictures:
            order = torch.rand(len(images), device=images.device).argsort()
            drawn = order[: self.perceptual_pictures]
            images, truths = images[drawn], truths[drawn]
        kind = torch.bfloat16 if self.perceptual_bfloat16 else torch.float32
        return _frozen_distance(name, images.device, kind)(images.to(kind), truths.to(kind)).float()


@cache  # held here, not in the LightningModule, so that VGG16 stays out of checkpoints
@torch.inference_mode(False)
def _frozen_distance(name: str, device: torch.device, kind: torch.dtype) -> FeatureDistance:
    return (VggDistance() if name == "vgg" else Lpips("vgg")).to(device, kind)


def _tiles(pictures: Tensor, side: int) -> Tensor:
    side = min(side, *pictures.shape[2:])
    return pictures.unfold(2, side, side).unfold(3, side, side).reshape(-1, 1, side, side)


def _steps(pictures: Tensor) -> list[Tensor]:
    """To the next pixel down and across, at three scales."""
    scales = [pictures, half := F.avg_pool2d(pictures, 2), F.avg_pool2d(half, 2)]
    return [scale.diff(dim=axis) for scale in scales for axis in (2, 3)]


def _step_error(error: Tensor) -> Tensor:
    return torch.stack([steps.abs().mean() for steps in _steps(error)]).mean()


def _crispness_error(images: Tensor, truths: Tensor) -> Tensor:
    def energy(steps: Tensor) -> Tensor:
        return F.avg_pool2d(steps.square(), _PATCH, ceil_mode=True)

    errors = [
        (energy(own - true) / (energy(own) + energy(true) + _FAINT_STEP**2)).mean()
        for own, true in zip(_steps(images), _steps(truths), strict=True)
    ]
    return torch.stack(errors).mean()


def _contrast_error(images: Tensor, truths: Tensor) -> Tensor:
    error, own, true = (pictures.var((1, 2, 3)) for pictures in (images - truths, images, truths))
    return error / (own + true + _FAINT_VARIANCE)
