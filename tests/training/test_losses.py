import numpy as np
import pytest
import torch
from skimage.metrics import structural_similarity

from e2vid.evaluation.perceptual import VggDistance, WeightsUnavailable
from e2vid.training.losses import Loss
from e2vid.training.soap import Soap


@pytest.fixture
def pictures():
    truth = torch.rand(1, 1, 32, 32, generator=torch.Generator().manual_seed(0))
    return 0.6 * truth + 0.2 * truth.flip(2), truth


def test_the_default_loss_is_equation_three(pictures):
    try:
        vgg = VggDistance()(*pictures).item()
    except WeightsUnavailable as error:
        pytest.skip(str(error))
    image, truth = (picture[0, 0].numpy() for picture in pictures)
    ssim = structural_similarity(
        image, truth, gaussian_weights=True, use_sample_covariance=False, data_range=1
    )
    total = sum(Loss().terms(*pictures).values()).item()
    assert total == pytest.approx(0.2 * np.mean((image - truth) ** 2) + vgg + 1 - ssim, rel=1e-4)


def test_with_an_exposure_term_a_shift_costs_nothing_else(pictures):
    _, truth = pictures
    terms = Loss(vgg=0, l1=1, gradient=1, exposure=2).terms(truth + 0.1, truth)
    expected = {"exposure": 0.2, "mse": 0, "ssim": 0, "l1": 0, "gradient": 0}
    assert {name: term.item() for name, term in terms.items()} == pytest.approx(expected, abs=1e-5)


def test_soap_solves_an_ill_conditioned_fit_that_adam_does_not():
    torch.manual_seed(0)
    inputs = torch.randn(200, 12) * torch.logspace(0, -2, 12) @ torch.randn(12, 12)
    targets = inputs @ torch.randn(12, 4)

    def final_loss(kind):
        weight = torch.zeros(12, 4, requires_grad=True)
        optimiser = kind([weight], lr=0.05, weight_decay=0)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 300)
        for _ in range(300):
            optimiser.zero_grad()
            (loss := (inputs @ weight - targets).square().mean()).backward()
            optimiser.step()
            schedule.step()
        return loss.item()

    assert final_loss(Soap) < 0.01 * final_loss(torch.optim.AdamW)
