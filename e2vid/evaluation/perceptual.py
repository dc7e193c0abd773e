"""Distances between pictures in the features of networks trained on ImageNet.

Each is called as `(image, reference)` on (B, 1, H, W) in [0, 1], returns (B,) and differentiates.
The networks' weights are downloaded once; where that fails, `WeightsUnavailable` is raised.
"""

from collections.abc import Sequence
from importlib.metadata import distribution
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import safe_open
from torch import Tensor, nn

from e2vid.models.old_pickles import load_weights

VGG16_REPOSITORY = "timm/vgg16.tv_in1k"
ALEXNET_URL = "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth"


class WeightsUnavailable(OSError):
    """A score's pretrained network could not be downloaded."""


class FeatureDistance(nn.Module):
    """Compares the outputs of the layers `taps` of a frozen network.

    `features` and `between` are the two halves of a call, so that one reference's features can
    serve many images.
    """

    def __init__(self, layers: nn.Sequential, taps: Sequence[int], min_side: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(*list(layers)[: taps[-1] + 1]).requires_grad_(False)
        self.layers.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.taps, self.min_side = taps, min_side

    def forward(self, image: Tensor, reference: Tensor) -> Tensor:
        return self.between(self.features(image), self.features(reference))

    def features(self, image: Tensor) -> list[Tensor]:
        if min(image.shape[-2:]) < self.min_side:
            raise ValueError(
                f"this perceptual distance needs at least {self.min_side} pixels a side,"
                f" not {image.shape[-1]}x{image.shape[-2]}"
            )
        x = self._colours(2 * image - 1).contiguous(memory_format=torch.channels_last)
        tapped = []
        for index, layer in enumerate(self.layers):
            x = layer(x)
            if index in self.taps:
                tapped.append(self._tapped(x))
        return tapped

    def between(self, features: list[Tensor], reference_features: list[Tensor]) -> Tensor:
        pairs = enumerate(zip(features, reference_features, strict=True))
        return torch.stack([self._weighted(k, (a - b).square()) for k, (a, b) in pairs]).sum(0)

    def _colours(self, grey: Tensor) -> Tensor:
        return grey.expand(-1, 3, -1, -1)

    def _tapped(self, x: Tensor) -> Tensor:
        return x

    def _weighted(self, tap: int, squared_error: Tensor) -> Tensor:
        raise NotImplementedError


class VggDistance(FeatureDistance):
    """What Sparse-E2VID calls LPIPS: weighted squared errors at five depths of VGG16.

    The weights are the paper's. The layers (relu1_1 to relu5_1), the input range of [-1, 1] and
    the division by five follow its authors' code.
    """

    WEIGHTS = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 1)

    def __init__(self) -> None:
        super().__init__(_vgg16(), taps=(1, 6, 11, 18, 25), min_side=16)

    def _weighted(self, tap: int, squared_error: Tensor) -> Tensor:
        return squared_error.mean((1, 2, 3)) * (self.WEIGHTS[tap] / len(self.WEIGHTS))


class Lpips(FeatureDistance):
    """Zhang et al. 2018, version 0.1, on `net`: "vgg" or "alex".

    The `lpips` package and torchmetrics need torchvision, and cannot use one truth's features for
    several pictures. The learned weights here are torchmetrics', and the tests hold it to that.
    """

    shift: Tensor
    scale: Tensor

    def __init__(self, net: str = "vgg") -> None:
        if net == "vgg":
            super().__init__(_vgg16(), taps=(3, 8, 15, 22, 29), min_side=16)
        elif net == "alex":
            super().__init__(_alexnet(), taps=(1, 4, 7, 9, 11), min_side=31)
        else:
            raise ValueError(f"LPIPS runs on vgg or alex, not {net!r}")
        self.register_buffer("shift", torch.tensor([-0.030, -0.088, -0.188]).view(3, 1, 1))
        self.register_buffer("scale", torch.tensor([0.458, 0.448, 0.450]).view(3, 1, 1))
        # Located without importing torchmetrics, which takes a second.
        name = f"torchmetrics/functional/image/lpips_models/{net}.pth"
        path = Path(str(distribution("torchmetrics").locate_file(name)))
        learned = load_weights(path)
        self.channel_weights = nn.ParameterList(
            learned[f"lin{tap}.model.1.weight"].flatten() for tap in range(5)
        ).requires_grad_(False)

    def _colours(self, grey: Tensor) -> Tensor:
        return (grey - self.shift) / self.scale

    def _tapped(self, x: Tensor) -> Tensor:
        x = x.permute(0, 2, 3, 1)  # (B, H, W, C), which is how it lies in memory
        return x / (torch.linalg.vector_norm(x, dim=-1, keepdim=True) + 1e-10)

    def _weighted(self, tap: int, squared_error: Tensor) -> Tensor:
        return (squared_error @ self.channel_weights[tap]).mean((1, 2))


def _vgg16() -> nn.Sequential:
    layers, inputs = nn.Sequential(), 3
    for outputs, depth in (64, 2), (128, 2), (256, 3), (512, 3), (512, 3):
        for _ in range(depth):
            layers += _convolution(inputs, outputs)
            inputs = outputs
        layers.append(nn.MaxPool2d(2))
    file = VGG16_REPOSITORY, "model.safetensors"
    try:
        cached = try_to_load_from_cache(*file)
        path = cached if isinstance(cached, str) else hf_hub_download(*file)
    except Exception as error:  # the hub's client raises its HTTP library's own classes
        raise unavailable("VGG16", f"huggingface.co/{VGG16_REPOSITORY}", error) from error
    with safe_open(path, "pt") as stored:
        weights = {key: stored.get_tensor(f"features.{key}") for key in layers.state_dict()}
    layers.load_state_dict(weights, assign=True)
    return layers


def _alexnet() -> nn.Sequential:
    layers = nn.Sequential(
        *_convolution(3, 64, size=11, stride=4, padding=2),
        nn.MaxPool2d(3, 2),
        *_convolution(64, 192, size=5, padding=2),
        nn.MaxPool2d(3, 2),
        *_convolution(192, 384),
        *_convolution(384, 256),
        *_convolution(256, 256),
    )
    try:
        stored = torch.hub.load_state_dict_from_url(
            ALEXNET_URL, map_location="cpu", check_hash=True, weights_only=True
        )
    except (OSError, RuntimeError) as error:
        raise unavailable("AlexNet", ALEXNET_URL, error) from error
    layers.load_state_dict({k: stored[f"features.{k}"] for k in layers.state_dict()}, assign=True)
    return layers


def _convolution(
    inputs: int, outputs: int, size: int = 3, stride: int = 1, padding: int = 1
) -> nn.Sequential:
    """Has no weights until they are loaded, so it can never run on random ones."""
    layer = nn.Conv2d(inputs, outputs, size, stride, padding, device="meta")
    return nn.Sequential(layer, nn.ReLU(inplace=True))


def unavailable(network: str, source: str, error: Exception) -> WeightsUnavailable:
    cause = str(error).partition("\n")[0]
    return WeightsUnavailable(f"could not download {network} from {source}: {cause}")
