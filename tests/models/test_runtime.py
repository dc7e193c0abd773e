"""The default network on ONNX Runtime, against its definition in torch."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from e2vid import CountRule, Events, Reconstructor, load_model
from e2vid.evaluation.benchmark.streams import moving_edges
from e2vid.models.files import save_model
from e2vid.models.pyramid import Pyramid, ranked_voxels
from e2vid.sparse.window import Window


def in_torch(network, windows, width, height):
    state = network.initial_state(1, height, width)
    with torch.inference_mode():
        for events in windows:
            state = network.step(state, Window.of([events], height, width))
        return network.image(state)[0, 0].numpy()


def test_voxels_share_each_event_by_its_rank_and_clip_a_hot_pixel():
    few = Events.checked([0, 1, 2, 2], [0, 0, 1, 1], [0, 1, 2, 900], [1, 0, 1, 1], 3, 2)
    hot = Events.checked([1] * 90, [1] * 90, range(90), [0] * 90, 3, 2)
    expected = np.zeros((2, 2, 3, 4))
    expected[0, 0, :2] = [0.75, 0.25, 0, 1], [-0.25, -0.75, 0, 1]
    expected[0, 1, 2], expected[1, 1, 1] = [0, 1, 1, 2], [-8, -8, -8, 8]
    np.testing.assert_allclose(
        ranked_voxels(Window.of([few, hot], 2, 3), torch.zeros(2), 2, 3), expected
    )


@pytest.mark.parametrize(
    ("name", "size", "stride"),
    [
        ("default", (1, 1), 1),
        ("default", (346, 260), 1),
        ("default", (640, 480), 2),
        ("default", (1280, 720), 4),
        ("default-1", (400, 301), 1),
        ("default-2", (37, 21), 2),
        ("default-4", (50, 67), 4),
    ],
    ids=str,
)
def test_the_shipped_graphs_give_the_picture_of_the_network(name, size, stride):
    rng = np.random.default_rng(0)
    x, y, p = rng.integers((*size, 2), size=(9000, 3)).T
    x[::20] = y[::20] = 0  # a hot pixel
    p[::4] = 1  # and unequal thresholds
    events = Events.checked(x, y, np.arange(9000), p, *size)
    camera = Reconstructor(*size, name, window_rule=CountRule(4000 / (size[0] * size[1])))
    camera.push(events)
    windows = events[:4000], events[4000:8000], events[8000:]
    expected = in_torch(load_model(f"default-{stride}"), windows, *size)
    np.testing.assert_allclose(camera.intensity(), expected, atol=1e-4)


@pytest.mark.parametrize("settings", [{}, {"decoder": 8}], ids=["with graphs", "without"])
def test_a_pyramid_of_ones_own_runs_with_its_own_weights(settings, tmp_path):
    network, events = Pyramid(**settings).eval(), moving_edges(40, 30, 500)
    save_model(network, tmp_path / "mine.safetensors")
    for model in network, tmp_path / "mine.safetensors":
        camera = Reconstructor(40, 30, model, events_per_pixel=1)
        camera.push(events)
        np.testing.assert_allclose(
            camera.intensity(), in_torch(network, [events], 40, 30), atol=1e-5
        )


@pytest.mark.parametrize("rate_hz", [1e7, 1e8])
def test_windows_in_a_second_have_a_ceiling(rate_hz):
    rule, t = load_model("default").window_rule, (np.arange(8e6) * 1e6 / rate_hz).astype(int)
    assert t[rule.window_length(t, 1280 * 720, 0)] >= 40_000


@pytest.mark.parametrize("model", ["default", "paper"])
def test_one_thread_may_look_while_another_pushes(model):
    events = moving_edges(64, 48, 30_000, rate_hz=1e5)
    alone, watched = Reconstructor(64, 48, model), Reconstructor(64, 48, model)
    alone.push(events)
    with ThreadPoolExecutor(1) as pool:
        pushing = pool.submit(
            lambda: [watched.push(events[k : k + 300]) for k in range(0, 30_000, 300)]
        )
        while not pushing.done():
            watched.image()
    np.testing.assert_allclose(watched.intensity(), alone.intensity(), atol=1e-6)


PROGRAM = """
import multiprocessing, sys
import numpy as np
import e2vid

def picture(model):
    x, y, p = np.random.default_rng(0).integers((320, 240, 2), size=(9000, 3)).T
    camera = e2vid.Reconstructor(320, 240, model)
    camera.push(x, y, np.arange(9000), p)
    return camera.intensity()

for model in "default", "paper":
    own = picture(model)
    assert ("torch" in sys.modules) == (model == "paper")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_allclose(pool.apply_async(picture, [model]).get(200), own, atol=2e-3)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forking is safe only on Linux")
def test_default_needs_no_torch_and_a_forked_pool_gives_the_parents_pictures(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setenv("NUMBA_NUM_THREADS", "2")
    subprocess.run([sys.executable, "-c", PROGRAM], check=True)
