"""Every back end against dense torch layers and loops over the events."""

import cv2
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
@each_backend
@pytest.mark.parametrize(("bins", "cell", "split"), [(5, 1, False), (2, 2, True)])
def test_voxels_follow_equation_two(ops, case, bins, cell, split):
    window, samples = random_window(*case)
    rows, columns = -(-window.height // cell), -(-window.width // cell)
    expected = np.zeros((len(samples), cell, cell, 1 + split, bins, rows, columns), np.float32)
    for sample, events in enumerate(samples):
        for x, y, t, p in zip(*(column.tolist() for column in events.columns), strict=True):
            position = (bins - 1) * (t - events.t[0]) / max(events.t[-1] - events.t[0], 1)
            share = np.maximum(0, 1 - abs(np.arange(bins) - position))
            voxel = expected[sample, y % cell, x % cell, p * split, :, y // cell, x // cell]
            voxel += share if split else share * (2 * p - 1)
    sites, voxels = ops.voxelise(window, bins, cell, split)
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
@pytest.mark.parametrize(
    ("inputs", "outputs", "activation"), [(5, 48, "gelu"), (32, 7, "relu"), (16, 16, "tanh")]
)
def test_submanifold_is_a_masked_dense_convolution(backend, case, inputs, outputs, activation):
    if backend == "spconv":
        pytest.importorskip("spconv")
    ops = primitives(backend, torch.device("cpu"))
    window, _ = random_window(*case)
    sites, _ = ops.voxelise(window, 5)
    mask = sites.to_planes(torch.ones(len(sites.cells), 1))
    planes = parameter(window.batch_size, inputs, window.height, window.width)
    weight, bias = parameter(9, inputs, outputs), parameter(outputs)
    dense = F.conv2d(planes * mask, weight.permute(2, 1, 0).unflatten(2, (3, 3)), bias, padding=1)
    expected = getattr(F, activation)(dense) * mask

    def sparse():
        features = at_sites(planes, sites)
        return sites.to_planes(ops.submanifold(features, sites, weight, bias, activation))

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


@each_backend
@pytest.mark.parametrize("size", [(1, 1), (2, 9), (23, 37), (301, 250)], ids=str)
def test_cells_that_hold_a_pictures_steps_give_it_back_with_their_detail(ops, size):
    torch.manual_seed(0)
    picture, detail = torch.rand(2, 2, 1, *size)
    right = F.pad(picture.diff(dim=3), (0, 1), value=9.0)
    down = F.pad(picture.diff(dim=2), (0, 0, 0, 1), value=9.0)
    planes = torch.cat([right, down, picture, detail], 1)
    planes = F.pad(planes, (2, 2 + size[1] % 2, 2, 2 + size[0] % 2), value=9.0)
    grid = F.pixel_unshuffle(planes, 2).permute(0, 2, 3, 1).contiguous()
    actual = ops.integrate_cells(grid, *size, 0.01)
    torch.testing.assert_close(actual, picture + detail, atol=5e-4, rtol=0)


def test_a_fault_in_work_that_threads_share_is_raised():
    def work(rows):
        if 7 in rows:
            raise MemoryError

    with pytest.raises(MemoryError):
        share_rows(work, np.arange(1 << 20))


def random_grid(sites, channels):
    return F.pad(parameter(*np.subtract(sites.grid_shape, (0, 2, 2)), channels), (0, 0, 1, 1, 1, 1))


@each_case
@each_backend
def test_a_gated_update_changes_only_the_active_cells(ops, case):
    window, _ = random_window(*case)
    sites, _ = ops.voxelise(window, 2, 2)
    mask = F.pad(sites.to_planes(torch.ones(len(sites.cells), 1)), (1,) * 4).permute(0, 2, 3, 1)
    grid, drive = random_grid(sites, 32), parameter(*sites.grid_shape, 80)
    written = grid * (-drive[..., :32]).sigmoid() + drive[..., 32:64] / 2
    target = grid.lerp(written, drive[..., 64 + np.arange(32) % 16].sigmoid()).clamp(-0.5, 0.5)
    expected = grid + mask * (target - grid)
    values = ops.gated_update(grid, sites, drive.flatten(0, 2)[sites.cells], 0.5)
    inner = slice(None), slice(1, -1), slice(1, -1)
    actual = ops.scatter(grid, sites, values)
    assert_same_with_gradients(actual[inner], expected[inner], (grid, drive))

    with torch.no_grad():
        swapped, values = grid.clone(), values.clone()
        ops.swap_(swapped, sites, values)
        assert swapped.equal(actual)
        ops.swap_(swapped, sites, values)
        assert swapped.equal(grid)


@each_backend
def test_scattered_events_are_likely_noise_but_not_an_edge_or_a_small_object_among_them(ops):
    rng = np.random.default_rng(0)
    noise = rng.integers(200, size=(2, 1600))
    edge, spot = rng.integers([[8], [200]], size=(2, 1600)), rng.integers(8, size=(2, 60))
    samples = [np.hstack(parts) for parts in ([noise], [noise, edge], [noise, spot])]
    events = [Events.checked(x, y, 0 * x, x % 2, 200, 200) for x, y in samples]
    sites, voxels = ops.voxelise(Window.of(events, 200, 200), 2, 2, split_polarity=True)
    alone, with_edge, with_spot = sites.to_planes(ops.likely_noise(sites, voxels))[:, 0]
    assert alone[noise[1] // 2, noise[0] // 2].mean() > 0.8
    assert with_edge.max() == 0
    assert with_spot[noise[1] // 2, noise[0] // 2].mean() > 0.5
    assert with_spot[spot[1] // 2, spot[0] // 2].mean() < 0.05


@each_case
def test_both_back_ends_find_the_same_noise(case):
    window, _ = random_window(*case)
    found = []
    for ops in plain, tuned:
        sites, voxels = ops.voxelise(window, 2, 2, split_polarity=True)
        found.append(sites.to_planes(ops.likely_noise(sites, voxels)))
    torch.testing.assert_close(*found, atol=1e-4, rtol=0)


@each_case
@each_backend
def test_recency_falls_with_the_age_of_each_surrounding_stamp(ops, case):
    window, samples = random_window(*case)
    sites, _ = ops.voxelise(window, 2, 2)
    stamps = 1_700_000_000_000_000 - torch.randint(200_000, sites.grid_shape)
    features, now = ops.recency(stamps, sites, window)
    for site in sites.cells.nonzero()[:, 0]:
        sample, row, column = np.unravel_index(sites.cells[site].item(), sites.grid_shape)
        t = samples[sample].t
        then = [
            *stamps[sample, row - 1 : row + 2, column - 1 : column + 2].flatten().tolist(),
            t[0],
        ]
        assert now[site] == t[-1]
        expected = 1 / (1 + np.sqrt((t[-1] - np.array(then)) / 30_000))
        np.testing.assert_allclose(features[site], expected, atol=1e-6)


@each_backend
@pytest.mark.parametrize(
    ("size", "side", "border"), [((1, 1), 8, 0), ((13, 22), 4, 1), ((16, 9), 8, 0)]
)
def test_block_means_leave_out_the_border_and_what_lies_past_the_edge(ops, size, side, border):
    inside = torch.randn(2, *size, 35)
    means = ops.block_means(F.pad(inside, (0, 0, *[border] * 4), value=99), side, border)
    bands = [band.split(side, 2) for band in inside.split(side, 1)]
    expected = torch.stack([torch.stack([b.mean((1, 2)) for b in row], 2) for row in bands], 2)
    torch.testing.assert_close(means, expected)


@each_backend
@pytest.mark.parametrize("size", [(1, 1), (9, 17), (40, 8)], ids=str)
def test_developing_is_what_opencv_would_do(ops, size):
    brightness, tone = torch.randn(size), torch.randn(3, *(-(-side // 8) for side in size))
    gain, offset, smoothing = (
        cv2.resize(plane.numpy(), None, fx=8, fy=8)[: size[0], : size[1]] for plane in tone
    )
    u = brightness.numpy()
    blurred = cv2.GaussianBlur(u, (3, 3), 0, borderType=cv2.BORDER_REPLICATE)
    expected = 1 / (1 + np.exp(-(gain * u + offset + smoothing * (blurred - u))))
    developed = ops.develop(brightness[None, None], tone[None], 8)
    np.testing.assert_allclose(developed[0, 0], expected, atol=1e-5)
