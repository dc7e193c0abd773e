"""Every back end against dense torch layers and loops over the events."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from e2vid.events import Events
from e2vid.sparse import dense_voxels, plain, primitives, tuned
from e2vid.sparse.launch import share_rows
from e2vid.sparse.window import Window

# Events in each sample, height, width.
CASES = [((300, 0, 40), 13, 21), ((1,), 1, 1), ((0,), 4, 5), ((900,), 31, 32), ((60, 7), 2, 47)]
each_case = pytest.mark.parametrize("case", CASES, ids=str)
each_backend = pytest.mark.parametrize("ops", [plain, tuned], ids=["plain", "tuned"])


def random_window(counts, height, width):
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    samples = [
        Events.checked(
            rng.integers(width, size=count),
            rng.integers(height, size=count),
            1_700_000_000_000_000 + np.sort(rng.integers(5000, size=count)),
            rng.integers(2, size=count),
            width,
            height,
        )
        for count in counts
    ]
    return Window.of(samples, height, width), samples


def parameter(*shape):
    return (0.3 * torch.randn(shape)).requires_grad_()


def at_sites(planes, sites):
    return F.pad(planes, (1, 1, 1, 1)).permute(0, 2, 3, 1).flatten(0, 2)[sites.cells]


def assert_same_with_gradients(actual, expected, inputs):
    torch.testing.assert_close(actual, expected, atol=2e-4, rtol=1e-4)
    direction = torch.randn_like(expected)
    gradients = [torch.autograd.grad(out, inputs, direction) for out in (actual, expected)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


@each_case
@pytest.mark.parametrize(("ops", "options"), [(plain, (5,)), (tuned, (5,)), (plain, (2, 2, True))])
def test_voxels_follow_equation_two(ops, case, options):
    bins, cell, split = (*options, 1, False)[:3]
    window, samples = random_window(*case)
    rows, columns = -(-window.height // cell), -(-window.width // cell)
    expected = np.zeros((len(samples), cell, cell, 1 + split, bins, rows, columns), np.float32)
    for sample, events in enumerate(samples):
        for x, y, t, p in zip(*(column.tolist() for column in events.columns), strict=True):
            position = (bins - 1) * (t - events.t[0]) / max(events.t[-1] - events.t[0], 1)
            share = np.maximum(0, 1 - abs(np.arange(bins) - position))
            voxel = expected[sample, y % cell, x % cell, p * split, :, y // cell, x // cell]
            voxel += share if split else share * (2 * p - 1)
    sites, voxels = ops.voxelise(window, *options)
    expected = expected.reshape(len(samples), -1, rows, columns)
    np.testing.assert_allclose(sites.to_planes(voxels), expected, atol=1e-5)


@each_backend
def test_a_site_whose_events_cancel_is_active_and_no_duration_means_bin_zero(ops):
    events = Events.checked([1, 1, 2], [0, 0, 0], [7, 7, 7], [1, -1, 1], 3, 1)
    sites, _ = ops.voxelise(Window.of([events], 1, 3), 5)
    assert (sites.cells > 0).sum() == 2
    assert dense_voxels(Window.of([events], 1, 3))[0, :, 0, 2].tolist() == [1, 0, 0, 0, 0]


def test_a_hand_made_window_off_the_sensor_is_refused():
    _, samples = random_window((50,), 9, 9)
    with pytest.raises(ValueError, match="outside"):
        tuned.voxelise(Window.of(samples, 4, 9), 5)


@each_case
@pytest.mark.parametrize("backend", ["plain", "tuned", "spconv"])
@pytest.mark.parametrize(("inputs", "outputs"), [(5, 48), (32, 7), (16, 16)])
def test_submanifold_is_a_masked_dense_convolution(backend, case, inputs, outputs):
    if backend == "spconv":
        pytest.importorskip("spconv")
    ops = primitives(backend, torch.device("cpu"))
    window, _ = random_window(*case)
    sites, _ = ops.voxelise(window, 5)
    mask = sites.to_planes(torch.ones(len(sites.cells), 1))
    planes = parameter(window.batch_size, inputs, window.height, window.width)
    weight, bias = parameter(9, inputs, outputs), parameter(outputs)
    dense = F.conv2d(planes * mask, weight.permute(2, 1, 0).unflatten(2, (3, 3)), bias, padding=1)
    expected = F.gelu(dense) * mask

    def sparse():
        features = at_sites(planes, sites)
        return sites.to_planes(ops.submanifold_gelu(features, sites, weight, bias))

    with torch.no_grad():
        torch.testing.assert_close(sparse(), expected, atol=2e-5, rtol=1e-5)
    if backend != "spconv":  # its backward pass needs a GPU
        assert_same_with_gradients(sparse(), expected, (planes, weight, bias))


@each_case
@each_backend
def test_conv_gru_is_the_textbook_one(ops, case):
    window, _ = random_window(*case)
    sites, _ = ops.voxelise(window, 5)
    mask = sites.to_planes(torch.ones(len(sites.cells), 1))
    size = window.height, window.width
    state, planes = parameter(window.batch_size, 2, *size), parameter(window.batch_size, 16, *size)
    weight, bias = parameter(6, 18, 3, 3), parameter(6)
    both = torch.cat([planes * mask, state], 1)
    reset, update = F.conv2d(both, weight[:4], bias[:4], padding=1).sigmoid().chunk(2, 1)
    both = torch.cat([planes * mask, reset * state], 1)
    candidate = F.conv2d(both, weight[4:], bias[4:], padding=1).tanh()
    expected = (1 - update) * state + update * candidate
    features = at_sites(planes, sites)
    actual = ops.conv_gru(state, features, sites, weight[:, :16], weight[:, 16:], bias)
    assert_same_with_gradients(actual, expected, (state, planes, weight, bias))


@each_backend
@pytest.mark.parametrize("size", [(1, 1), (1, 9), (23, 37), (180, 241)])
@pytest.mark.parametrize("screening", [0.0, 0.01])
def test_integration_recovers_a_picture_from_its_gradient(ops, size, screening):
    torch.manual_seed(0)
    picture = torch.rand(2, 1, *size) + torch.linspace(0, 1, size[1])
    right = F.pad(picture.diff(dim=3), (0, 1), value=9.0)  # steps past the border are ignored
    down = F.pad(picture.diff(dim=2), (0, 0, 0, 1), value=9.0)
    expected = picture if screening else picture - picture.mean((2, 3), keepdim=True)
    actual = ops.integrate(torch.cat([right, down, picture], 1), screening)
    torch.testing.assert_close(actual, expected, atol=5e-4, rtol=0)


@pytest.mark.parametrize(("channels", "screening"), [(2, 0.0), (2, 0.003), (3, 0.003)])
def test_integration_of_any_field_agrees_between_back_ends(channels, screening):
    torch.manual_seed(0)
    planes = parameter(2, channels, 19, 34)
    results = tuned.integrate(planes, screening), plain.integrate(planes, screening)
    assert_same_with_gradients(*results, (planes,))


def test_a_fault_in_work_that_threads_share_is_raised():
    def work(rows):
        if 7 in rows:
            raise MemoryError

    with pytest.raises(MemoryError):
        share_rows(work, np.arange(1 << 20))
