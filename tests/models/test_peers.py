import os
import sys

import numpy as np
import pytest
import torch

from e2vid import Reconstructor
from e2vid.events import Events
from e2vid.models.files import load_model
from e2vid.models.old_pickles import load_weights
from e2vid.models.peers.unet import RecurrentUNet
from e2vid.sparse.window import Window

HEIGHT, WIDTH = 29, 42


def random_events(seed, count=600):
    rng = np.random.default_rng(seed)
    x, y, t, p = (rng.integers(limit, size=count) for limit in (WIDTH, HEIGHT, 200_000, 2))
    return Events.checked(x, y, np.sort(t) + 200_000 * seed, p, WIDTH, HEIGHT)


def voxels_of(events):
    place = 4 * (events.t - events.t[0]) / np.ptp(events.t)
    grid = np.zeros((5, HEIGHT, WIDTH), np.float32)
    for index, plane in enumerate(grid):
        weights = (1 - abs(place - index)).clip(0) * (2.0 * events.p - 1)
        np.add.at(plane, (events.y, events.x), weights)
    return torch.from_numpy(grid)[None]


@torch.no_grad()
def picture_after(network, windows):
    state = network.initial_state(1, HEIGHT, WIDTH)
    for events in windows:
        state = network.step(state, Window.of([events], HEIGHT, WIDTH))
    return network.image(state)


@pytest.mark.parametrize("events_per_pixel", [0.01, 5])
def test_the_integrator_sums_decayed_events_whatever_the_window(events_per_pixel):
    events = random_events(0)
    expected = np.full((HEIGHT, WIDTH), 0.5)
    steps = (0.2 * events.p - 0.1) * np.exp((events.t - events.t[-1]) / 500_000)
    np.add.at(expected, (events.y, events.x), steps)
    camera = Reconstructor(WIDTH, HEIGHT, "integrator", events_per_pixel)
    camera.push(*events.columns)
    np.testing.assert_allclose(camera.intensity(), expected.clip(0, 1), atol=1e-5)


@pytest.mark.parametrize("name", ["firenet.pth", "firenet_plus.pth"])
def test_a_published_firenet_loads_whole_and_a_picture_leaves_its_state_alone(shared_data, name):
    network = load_model(shared_data / "weights" / name)
    assert sum(weights.numel() for weights in network.parameters()) == 37_777
    watched, unwatched = (Reconstructor(WIDTH, HEIGHT, network) for _ in range(2))
    for seed in range(3):
        for camera in watched, unwatched:
            camera.push(*random_events(seed).columns)
        assert watched.image().std() > 0
    np.testing.assert_array_equal(watched.image(), unwatched.image())


@pytest.mark.parametrize("variant", ["pie-net", "pie-net-lite"])
def test_pie_net_gives_the_pictures_of_its_own_package(variant):
    pie_net = pytest.importorskip("pie_net", reason="needs the extra pienet")
    windows = [random_events(seed) for seed in range(3)]
    theirs = pie_net.load_model(pretrained=True, device="cpu", variant=variant)
    with torch.no_grad():
        expected = [theirs(voxels_of(events))["image"] for events in windows][-1]
    network = load_model(variant)
    picture_after(network, windows[:1])  # must leave nothing behind
    torch.testing.assert_close(picture_after(network, windows), expected, atol=1e-3, rtol=0)


def test_pie_net_without_its_package_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pie_net", None)
    with pytest.raises(ImportError, match=r"pip install .*event-pienet"):
        load_model("pie-net")


def saved_unet(path, settings, **options):
    torch.manual_seed(0)
    unet = RecurrentUNet(channels=4, **options).eval().requires_grad_(False)
    torch.save({**settings, "state_dict": unet.state_dict(prefix="unetrecurrent.")}, path)
    return unet


def test_e2vid_normalises_its_voxels_and_stretches_its_picture(tmp_path):
    options = {"batch_norm": True, "transposed": True, "sigmoid": True}
    unet = saved_unet(tmp_path / "a.pth.tar", {"arch": "E2VIDRecurrent", "model": {}}, **options)
    voxels = voxels_of(random_events(0))
    active = voxels[voxels != 0]
    voxels[voxels != 0] = (active - active.mean()) / active.std(correction=0)
    raw = unet(torch.nn.functional.pad(voxels, (3, 3, 2, 1)))[0][..., 2:-1, 3:-3]
    low, high = np.percentile(raw, [1, 99]).tolist()
    picture = picture_after(load_model(tmp_path / "a.pth.tar"), [random_events(0)])
    torch.testing.assert_close(picture, (raw - low) / (high - low), atol=1e-3, rtol=0)


def test_e2vid_plus_does_neither(tmp_path):
    unet = saved_unet(tmp_path / "a.pth", {"config": {"arch": {"args": {"unet_kwargs": {}}}}})
    raw = unet(torch.nn.functional.pad(voxels_of(random_events(0)), (3, 3, 2, 1)))[0]
    picture = picture_after(load_model(tmp_path / "a.pth"), [random_events(0)])
    torch.testing.assert_close(picture, raw[..., 2:-1, 3:-3])


def test_a_file_from_before_torch_1_6_gives_the_same_tensors(tmp_path):
    whole = torch.rand(5, 4)
    saved = {"turned": whole.T, "part": whole[2:], "count": torch.tensor(7), "rest": [(1, None)]}
    torch.save(saved, tmp_path / "a.pth", _use_new_zipfile_serialization=False)
    loaded = load_weights(tmp_path / "a.pth")
    assert loaded.pop("rest") == saved.pop("rest")
    torch.testing.assert_close(loaded, saved)


@pytest.mark.parametrize("zipped", [True, False])
def test_a_checkpoint_that_would_run_code_is_refused(tmp_path, zipped):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    saved = {"state_dict": {}, "config": MakesFolder()}
    torch.save(saved, tmp_path / "a.pth", _use_new_zipfile_serialization=zipped)
    with pytest.raises(ValueError, match="something other than plain data"):
        load_model(tmp_path / "a.pth")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("contents", [{"state_dict": {"fc.weight": torch.ones(1)}}, [1], {}])
def test_another_networks_checkpoint_is_refused(tmp_path, contents):
    torch.save(contents, tmp_path / "a.pth")
    with pytest.raises(ValueError, match="is no checkpoint of FireNet"):
        load_model(tmp_path / "a.pth")
