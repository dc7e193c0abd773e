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


def test_with_a_usual_mean_the_best_exposure_lies_halfway_to_it():
    truth, loss = torch.full((1, 1, 16, 16), 0.1), Loss(vgg=0, exposure=1, usual_mean=0.5)
    costs = [sum(loss.terms(truth + shift, truth).values()).item() for shift in (0, 0.2, 0.3)]
    assert costs == pytest.approx([0.2, 0, 0.1], abs=1e-3)


@pytest.mark.parametrize(("gain", "expected"), [(1, 0), (0.5, 0.2), (2, 0.2), (0, 1), (-1, 2)])
def test_crispness_is_the_squared_error_of_steps_over_their_energy(pictures, gain, expected):
    _, truth = pictures
    terms = Loss(mse=0, vgg=0, ssim=0, crispness=1).terms(gain * truth + 0.3, truth)
    assert terms["crispness"].item() == pytest.approx(expected, abs=0.01)


def test_soap_finds_the_least_squares_solution():
    torch.manual_seed(0)
    inputs, targets = torch.randn(200, 12) * torch.logspace(0, -1, 12), torch.randn(200, 4)
    weight = torch.zeros(12, 4, requires_grad=True)
    optimiser = Soap([weight], lr=0.1, weight_decay=0)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 300)
    for _ in range(300):
        optimiser.zero_grad()
        (inputs @ weight - targets).square().mean().backward()
        optimiser.step()
        schedule.step()
    expected = torch.linalg.lstsq(inputs, targets).solution
    torch.testing.assert_close(weight.detach(), expected, atol=5e-3, rtol=0)
