import json
import os
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

import e2vid
from e2vid import Reconstructor, load_model, open_recording
from e2vid.events import CountRule
from e2vid.models.event_driven import EventDriven
from e2vid.models.files import ARCHITECTURES, describe, save_model
from e2vid.models.paper import SparseE2VID
from e2vid.models.pyramid import Pyramid


@pytest.mark.parametrize(
    "network",
    [SparseE2VID("image", 0.1, 0.5, CountRule(0.3)), EventDriven(hidden=16, screening=0.3, tone=4)],
    ids=["paper", "event-driven"],
)
def test_a_saved_model_comes_back_whole(network, tmp_path):
    save_model(network, tmp_path / "net.safetensors")
    loaded = load_model(tmp_path / "net.safetensors")
    assert type(loaded) is type(network)
    assert (loaded.window_rule, loaded.screening) == (network.window_rule, network.screening)
    torch.testing.assert_close(loaded.state_dict(), network.state_dict(), atol=0, rtol=0)


def test_the_shipped_names_are_the_two_networks():
    assert type(load_model("paper")) is SparseE2VID
    assert type(load_model("default")) is Pyramid


def test_a_checkpoint_never_runs_its_pickled_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    network = SparseE2VID()
    checkpoint = {"e2vid": describe(network), "state_dict": network.state_dict()}
    torch.save(checkpoint | {"extra": MakesAFolder()}, tmp_path / "net.ckpt")
    with pytest.raises(ValueError, match=r"net\.ckpt"):
        load_model(tmp_path / "net.ckpt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"format_version": 99}, "upgrade"),
        ({"architecture": "os.system"}, "not part of this package"),
        ({"architecture": "event-driven"}, "do not fit"),
        ({"settings": {}}, "do not fit"),
    ],
)
def test_a_description_that_does_not_fit_is_named(tmp_path, change, complaint):
    network, path = SparseE2VID(), tmp_path / "net.safetensors"
    metadata = {"e2vid": json.dumps(describe(network) | change)}
    safetensors.torch.save_file(network.state_dict(), path, metadata)
    with pytest.raises(ValueError, match=complaint):
        load_model(path)


def test_diverged_weights_are_refused(tmp_path):
    network = SparseE2VID()
    network.gru_bias.data[0] = torch.nan
    save_model(network, tmp_path / "net.safetensors")
    with pytest.raises(ValueError, match="diverged"):
        load_model(tmp_path / "net.safetensors")


@pytest.mark.parametrize("content", [b"", b"not a model", b"PK\x03\x04", bytes(64)])
def test_a_file_of_something_else_is_named(tmp_path, content):
    (tmp_path / "net.pth").write_bytes(content)
    with pytest.raises(ValueError, match=r"net\.pth"):
        load_model(tmp_path / "net.pth")


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(FileNotFoundError, match=r"default, paper, .*grey"):
        load_model("papr")


@pytest.mark.parametrize("change", [{"decoder": 10**6}, {"widths": [10**6] * 5}, {"stride": 3}])
@pytest.mark.parametrize("opened_by", [load_model, partial(Reconstructor, 8, 8)])
def test_absurd_sizes_are_refused_before_they_take_memory(tmp_path, change, opened_by):
    network, path = Pyramid(), tmp_path / "net.safetensors"
    description = describe(network)
    description["settings"] |= change
    safetensors.torch.save_file(network.state_dict(), path, {"e2vid": json.dumps(description)})
    with pytest.raises(ValueError, match=r"do not fit|a stride of"):
        opened_by(path)


@pytest.mark.parametrize("file", ["cells.safetensors", "cells.ckpt"])
def test_files_of_the_first_release_give_the_picture_that_it_gave(file):
    folder = Path(__file__).with_name("release_0_1")
    recording = open_recording(folder / "events.h5")
    camera = Reconstructor(recording.width, recording.height, folder / file)
    camera.push(recording.read())
    np.testing.assert_allclose(camera.intensity(), np.load(folder / "picture.npy"), atol=1e-4)


def test_a_listed_network_that_takes_no_window_rule_opens_by_its_file(tmp_path, monkeypatch):
    class Small(e2vid.Network):
        window_rule = e2vid.CountRule(0.2)

        def __init__(self, bins=3):
            super().__init__()
            self.layer = torch.nn.Conv2d(bins, 1, 1)

    monkeypatch.setitem(ARCHITECTURES, "small", Small)
    save_model(network := Small(bins=2), tmp_path / "small.safetensors")
    assert load_model(tmp_path / "small.safetensors").layer.weight.equal(network.layer.weight)
