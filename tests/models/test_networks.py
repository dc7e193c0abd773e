"""Our networks, each through every path that runs it."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch

import e2vid
from e2vid.evaluation.benchmark.streams import moving_edges
from e2vid.events import Events
from e2vid.models.event_driven import EventDriven
from e2vid.models.paper import SparseE2VID
from e2vid.models.pyramid import Pyramid
from e2vid.sparse.window import Window

NETWORKS = {
    "paper": SparseE2VID,
    "direct": lambda: SparseE2VID("image"),
    "event-driven": lambda: EventDriven(tone=8),
    "pyramid": Pyramid,
    "pyramid-4": lambda: Pyramid(stride=4),
}
with_kernels = pytest.mark.parametrize("network", ["paper", "direct"], indirect=True)
each_size = pytest.mark.parametrize("size", [(1, 1), (15, 23), (32, 50)], ids=str)


@pytest.fixture(params=NETWORKS)
def network(request):
    torch.manual_seed(0)
    return NETWORKS[request.param]()


def windows(height, width, counts=(200, 1, 700, 90), batch_size=1):
    rng = np.random.default_rng(1)

    def events(step, count):
        x, y = rng.integers(width, size=count), rng.integers(height, size=count)
        t = 9000 * step + np.sort(rng.integers(9000, size=count))
        return Events.checked(x, y, t, rng.integers(2, size=count), width, height)

    return [
        Window.of([events(step, count) for _ in range(batch_size)], height, width)
        for step, count in enumerate(counts)
    ]


def last_image(network, steps):
    state = network.initial_state(steps[0].batch_size, steps[0].height, steps[0].width)
    for window in steps:
        state = network.step(state, window)
    return network.image(state)


def test_the_paper_network_has_the_parameters_of_its_layers():
    sparse = sum(9 * i * o + o for i, o in [(5, 32), (32, 32), (32, 32), (32, 16)])
    gru = 3 * (9 * (16 + 2) * 2 + 2)
    assert sum(weight.numel() for weight in SparseE2VID().parameters()) == sparse + gru == 25_570


@each_size
@with_kernels
def test_kernels_give_the_plain_picture_and_gradients(network, size):
    steps, results = windows(*size, batch_size=2), []
    direction = torch.randn(2, 1, *size)
    for network.backend in ("plain", "tuned"):
        image = last_image(network, steps)
        results.append((image, torch.autograd.grad(image, network.parameters(), direction)))
    assert results[0][0].shape == (2, 1, *size)
    torch.testing.assert_close(*results, atol=2e-3, rtol=2e-3)


@each_size
def test_training_and_streaming_agree_and_a_step_leaves_the_old_state(network, size):
    steps = windows(*size)
    expected = [last_image(network, steps[: n + 1]).detach() for n in range(len(steps))]
    with torch.inference_mode():
        state = network.initial_state(1, *size)
        for window, picture in zip(steps, expected, strict=True):
            old, before = state, network.image(state)
            state = network.step(old, window)
            assert network.image(old).equal(before)
            torch.testing.assert_close(network.image(state), picture, atol=1e-4, rtol=0)


def test_one_thread_gives_the_picture_of_two(network):
    threads, steps, images = torch.get_num_threads(), windows(70, 90, (3000, 5000)), []
    try:
        for count in 1, 2:
            torch.set_num_threads(count)
            with torch.inference_mode():
                images.append(last_image(network, steps))
    finally:
        torch.set_num_threads(threads)
    torch.testing.assert_close(*images, atol=1e-5, rtol=0)


def test_samples_of_a_batch_do_not_touch_each_other(network):
    together = windows(9, 12, batch_size=2)
    alone = [
        Window(*(column[w.offsets[1] :] for column in w[:4]), w.offsets[1:] - w.offsets[1], 9, 12)
        for w in together
    ]
    torch.testing.assert_close(last_image(network, together)[1:], last_image(network, alone))


@pytest.mark.parametrize("model", ["paper", "default"])
def test_off_the_cpu_no_step_waits_for_a_value(model, monkeypatch):
    """The meta device has shapes and no values, so whatever would synchronise a GPU fails on it."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    network = e2vid.load_model(model).to("meta")
    window = Window.of([Events.checked([1, 2], [3, 3], [0, 9], [1, 0], 9, 7)], 7, 9).to("meta")
    state = network.step(network.initial_state(1, 7, 9), window)
    assert network.image(network.step(state, window)).shape == (1, 1, 7, 9)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU: the CUDA path is untested")
@pytest.mark.parametrize("model", ["paper", "default"])
def test_a_gpu_makes_the_picture_of_the_cpu(model):
    cameras = [e2vid.Reconstructor(65, 47, model, device=device) for device in ("cpu", "cuda")]
    for camera in cameras:
        camera.push(moving_edges(65, 47, 20_000))
    np.testing.assert_allclose(*(camera.intensity() for camera in cameras), atol=1 / 255)
