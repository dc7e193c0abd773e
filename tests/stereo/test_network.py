import os
import subprocess
import sys

import pytest
import torch
import torch.nn.functional as F

from e2vid.models.files import STEREO, described, write_stored
from e2vid.stereo import losses, metrics
from e2vid.stereo.files import load_stereo
from e2vid.stereo.network import StereoNetwork, cost_volume, likeliest


def small(**settings):
    torch.manual_seed(0)
    return StereoNetwork(width=4, blocks=(1, 1, 1, 1), max_disparity=16, **settings)


@pytest.mark.parametrize(
    ("settings", "count"),
    [
        ({"bins": 3}, 5_224_768),  # PSMNet itself
        ({"bins": 0, "picture": "camera"}, 5_224_192),
        ({"width": 8, "blocks": (1, 2, 1, 1)}, 187_424),
    ],
)
def test_it_has_psmnets_parameters(settings, count):
    assert sum(weight.numel() for weight in StereoNetwork(**settings).parameters()) == count


def test_disparity_is_the_peak_of_trilinear_scores_on_an_odd_sensor():
    network, pair = small().eval(), torch.randn(1, 2, 5, 21, 37)
    scores = network(pair.expand(2, -1, -1, -1, -1)).scores[-1][:1]
    upsampled = F.interpolate(scores[:, None], scale_factor=4, mode="trilinear")[0, 0, :, -21:, :37]
    expected = likeliest(upsampled.flatten(1).T)[0].view(1, 21, 37)
    torch.testing.assert_close(network.estimate(pair)[0], expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize("absurd", [{"width": 10**6}, {"blocks": [10**9] * 4}, {"bins": 10**9}])
def test_a_file_that_declares_an_absurd_size_is_refused(absurd, tmp_path):
    write_stored(tmp_path / "big", described(STEREO, absurd), {}, overwrite=False)
    with pytest.raises(ValueError, match="from 1 to"):
        load_stereo(tmp_path / "big")


def test_a_lesser_peak_lowers_the_confidence_and_leaves_the_disparity():
    chances = torch.zeros(1, 64)
    chances[0, [2, 40, 41]] = torch.tensor([0.4, 0.3, 0.3])
    assert likeliest(chances.log())[:, 0].tolist() == pytest.approx([40.5, 0.6])


def test_a_plane_of_the_volume_holds_its_shifted_features():
    ramp = torch.arange(12.0).expand(1, 1, 2, 12)
    plain = cost_volume(ramp, ramp, 5, None)
    assert plain[0, :, 3, 0, 7].tolist() == [7, 4]
    assert not plain[0, :, 3, :, :3].any()
    torch.testing.assert_close(cost_volume(ramp, ramp, 5, torch.tensor([[0.0, 1.0]])), plain)
    between = cost_volume(ramp, ramp, 5, torch.tensor([[0.1, 0.9]]))
    assert between[0, :, 3, 0, 7].tolist() == pytest.approx([6.7, 4.3])


def test_distillation_costs_nothing_when_the_branches_agree():
    a, b = torch.randn(2, 3, 20, 8)
    for loss in losses.focal_loss, losses.logit_loss:
        assert loss(a, a) == 0 < loss(a, b)
    torch.testing.assert_close(losses.GlobalContext(8)(a), a)
    taught = torch.distributions.Categorical(logits=b)
    divergence = torch.distributions.kl_divergence(
        taught, torch.distributions.Categorical(logits=a)
    )
    torch.testing.assert_close(losses.logit_loss(a, b), divergence.mean())


def test_consistency_is_best_at_the_true_disparity():
    scene = torch.rand(12, 45, generator=torch.Generator().manual_seed(0))
    images, aligned = torch.stack([scene[:, :40], scene[:, 5:]])[None], torch.tensor([[0.0, 1.0]])
    near, true, far = (
        losses.consistency_loss(torch.full((1, 12, 40), d), images, aligned)
        for d in (3.0, 5.0, 7.0)
    )
    assert true < 0.02 < 0.3 < min(near, far)


def test_unknown_and_too_large_disparities_are_left_out():
    truth, guess = torch.tensor([[2.0, 4.0, 0.0, 20.0]]), torch.tensor([[2.5, 7.0, 9.0, 20.0]])
    assert losses.disparity_loss([guess] * 3, truth, 16) == pytest.approx(2.2 * (0.125 + 2.5) / 2)
    assert losses.disparity_loss([guess] * 3, 0 * truth, 16) == 0
    found = {name: value.item() for name, value in metrics.scores(guess, truth, 10).items()}
    expected = {"mae": 3.5 / 3, "rmse": (9.25 / 3) ** 0.5, "1pe": 100 / 3, "2pe": 100 / 3}
    expected |= {"1pa": 200 / 3, "mde_cm": 100 * (1 + 2.5 - 10 / 7) / 3}
    assert found == pytest.approx(expected)


def test_a_narrow_network_trains_on_avx2():
    script = """
import torch
from e2vid.stereo.network import StereoNetwork
for width in range(2, 8):
    extractor = StereoNetwork(width=width, blocks=(1, 1, 1, 1)).extractor
    planes = torch.randn(4, 5, 32, 48).contiguous(memory_format=torch.channels_last)
    extractor(planes).square().sum().backward()
"""
    limits = {"ONEDNN_MAX_CPU_ISA": "AVX2", "OMP_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "-c", script], env=os.environ | limits, check=True, timeout=300)
