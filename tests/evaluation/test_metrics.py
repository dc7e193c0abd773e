import numpy as np
import pytest
import torch
from skimage import data
from skimage.metrics import mean_squared_error, structural_similarity

from e2vid.evaluation import flow, metrics


def batch(*pictures):
    return torch.tensor(np.stack(pictures), dtype=torch.float32)[:, None]


@pytest.fixture(params=[(11, 11), (75, 74), (180, 240), (33, 301)], ids=str)
def pair(request):
    height, width = request.param
    truth = data.camera()[100 : 100 + height, 150 : 150 + width] / 255
    noise = np.random.default_rng(0).normal(0, 0.05, truth.shape)
    return (0.6 * truth**2 + 0.2 + noise).clip(0, 1), truth


def test_scores_equal_scikit_image_and_numpy(pair):
    image, truth = pair
    tensors = batch(image, truth), batch(truth, truth)
    ssim = structural_similarity(
        truth, image, gaussian_weights=True, sigma=1.5, use_sample_covariance=False, data_range=1
    )
    correlation = np.corrcoef(image.ravel(), truth.ravel())[0, 1]
    assert metrics.mse(*tensors).tolist() == pytest.approx([mean_squared_error(truth, image), 0])
    assert metrics.ssim(*tensors).tolist() == pytest.approx([ssim, 1], abs=2e-5)
    assert metrics.correlation(*tensors).tolist() == pytest.approx([correlation, 1], abs=1e-5)


def test_matching_undoes_gain_and_offset(pair):
    truth = batch(pair[1])
    torch.testing.assert_close(metrics.match(0.1 * truth + 0.7, truth), truth, atol=1e-5, rtol=0)


def test_a_flat_picture_stays_flat_and_correlates_with_nothing(pair):
    truth = batch(pair[1])
    flat = torch.full_like(truth, 0.3)
    torch.testing.assert_close(metrics.match(flat, truth), truth.mean().expand_as(truth))
    assert metrics.correlation(flat, truth).item() == 0


def test_ssim_refuses_a_picture_smaller_than_its_window():
    with pytest.raises(ValueError, match="at least 11 pixels"):
        metrics.ssim(torch.zeros(1, 1, 10, 40), torch.zeros(1, 1, 10, 40))


def test_temporal_error_is_the_papers_equation_4():
    earlier, later, earlier_truth, later_truth = np.random.default_rng(0).random((4, 20, 30))
    motion = torch.tensor([2.0, 1.0]).view(1, 2, 1, 1).expand(1, 2, 20, 30)
    warped, warped_truth = (np.pad(x[1:, 2:], ((0, 1), (0, 2))) for x in (later, later_truth))
    mask = np.exp(-50 * (earlier_truth - warped_truth) ** 2)
    expected = (mask * abs(earlier - warped) / (earlier + warped + 1e-6)).mean()
    pictures = map(batch, (earlier, later, earlier_truth, later_truth))
    assert metrics.temporal_error(*pictures, motion).item() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("height", [24, 120])
def test_dis_finds_how_far_the_earlier_frame_moved(height):
    gravel = data.gravel()
    motion = flow.dis(gravel[10:][:height, 10:170], gravel[9:][:height, 7:167])
    assert motion.shape == (2, height, 160)
    assert motion.flatten(1).median(1).values.tolist() == pytest.approx([3, 1], abs=0.2)
