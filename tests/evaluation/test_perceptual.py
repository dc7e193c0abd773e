from functools import partial

import pytest
import torch
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from skimage import data
from torch import nn
from torchmetrics.functional.image import lpips as reference

from e2vid.evaluation import perceptual
from e2vid.evaluation.perceptual import Lpips, VggDistance, WeightsUnavailable

POOL = "pool"
VGG16 = [64, 64, POOL, 128, 128, POOL, *[256] * 3, POOL, *[512] * 3, POOL, *[512] * 3, POOL]


@pytest.fixture(scope="module")
def pictures():
    photos = torch.tensor(data.camera()[100:196:2, 180:300:2]), torch.tensor(data.coins()[:48, :60])
    return [photo[None, None] / 255 for photo in photos]


@pytest.fixture(scope="module")
def vgg16():
    try:
        VggDistance()
    except WeightsUnavailable as error:
        pytest.skip(str(error))
    layers, inputs = nn.Sequential(), 3
    for outputs in VGG16:
        if outputs == POOL:
            layers.append(nn.MaxPool2d(2))
        else:
            layers.extend([nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU()])
            inputs = outputs
    path = hf_hub_download("timm/vgg16.tv_in1k", "model.safetensors", local_files_only=True)
    with safe_open(path, "pt") as file:
        layers.load_state_dict({k: file.get_tensor(f"features.{k}") for k in layers.state_dict()})
    return layers


def torchmetrics_lpips(monkeypatch, net, layers, pictures):
    monkeypatch.setattr(reference, "_get_tv_model_features", lambda *_, **__: layers)
    # Its own weights, which are in a form that torch now loads only when told to trust them.
    monkeypatch.setattr(torch, "load", partial(torch.load, weights_only=False))
    colour = [picture.expand(-1, 3, -1, -1) for picture in pictures]
    return reference.learned_perceptual_image_patch_similarity(*colour, net, normalize=True).item()


def test_lpips_on_vgg_equals_torchmetrics(monkeypatch, vgg16, pictures):
    expected = torchmetrics_lpips(monkeypatch, "vgg", vgg16, pictures)
    assert Lpips("vgg")(*pictures).item() == pytest.approx(expected, rel=1e-4)


def test_lpips_on_alexnet_equals_torchmetrics_given_the_same_weights(monkeypatch, pictures):
    torch.manual_seed(0)
    layers = nn.Sequential(
        nn.Conv2d(3, 64, 11, 4, 2), nn.ReLU(), nn.MaxPool2d(3, 2),
        nn.Conv2d(64, 192, 5, 1, 2), nn.ReLU(), nn.MaxPool2d(3, 2),
        nn.Conv2d(192, 384, 3, 1, 1), nn.ReLU(),
        nn.Conv2d(384, 256, 3, 1, 1), nn.ReLU(),
        nn.Conv2d(256, 256, 3, 1, 1), nn.ReLU(),
    )  # fmt: skip
    weights = layers.state_dict(prefix="features.")
    monkeypatch.setattr(torch.hub, "load_state_dict_from_url", lambda *_, **__: weights)
    expected = torchmetrics_lpips(monkeypatch, "alex", layers, pictures)
    assert Lpips("alex")(*pictures).item() == pytest.approx(expected, rel=1e-4)


def test_the_papers_distance_weighs_the_first_layer_of_each_stage(vgg16, pictures):
    x = (2 * torch.cat(pictures) - 1).expand(-1, 3, -1, -1)
    stages = {2: 1 / 32, 7: 1 / 16, 12: 1 / 8, 19: 1 / 4, 26: 1}
    errors = [weight * vgg16[:end](x).diff(dim=0).square().mean() for end, weight in stages.items()]
    assert VggDistance()(*pictures).item() == pytest.approx(sum(errors).item() / 5, rel=1e-4)


def test_a_failed_download_names_the_network_and_its_source(monkeypatch):
    def offline(*_):
        raise ConnectionError("no route")

    monkeypatch.setattr(perceptual, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(perceptual, "hf_hub_download", offline)
    with pytest.raises(WeightsUnavailable, match=r"VGG16 from .*timm/vgg16.*no route"):
        Lpips("vgg")
