"""examples/small_dense.py, through every command that takes a model."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

import e2vid
from e2vid.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"
FILE = "runs/paper/version_0/model.safetensors"
MODEL = f"small_dense.SmallDense:{FILE}"
NETWORK = "--model.network=small_dense.SmallDense", "--model.network.channels=3"


@pytest.fixture
def trained(fit, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    assert fit(*NETWORK, configs=["configs/paper.yaml"]) == 0


def test_it_is_scored_timed_and_makes_frames(trained):
    assert e2vid.load_model(MODEL).read_out.in_channels == 3
    assert main(["evaluate", "suite:day", "--model", MODEL, "--metrics=mse", "--json=e.json"]) == 0
    assert [row["model"] for row in json.loads(Path("e.json").read_text())] == [MODEL]
    assert main(["bench", "scaling", "--model", MODEL, "--size=48x32", "--repeats=1"]) == 0
    np.savez("in.npz", x=[1, 5], y=[2, 2], t=[0, 10], p=[1, 0], width=9, height=7)
    assert main(["reconstruct", "in.npz", "-o", "out.npy", "--model", MODEL]) == 0
    assert np.load("out.npy").std() > 0


def test_its_class_is_imported_only_when_the_user_names_it(trained):
    del sys.modules["small_dense"]
    for file in FILE, "runs/paper/version_0/checkpoints/last.ckpt":
        with pytest.raises(ValueError, match="name it"):
            e2vid.load_model(file)
    assert "small_dense" not in sys.modules
    with pytest.raises(ValueError, match="no subclass"):
        e2vid.load_model(f"os.system:{FILE}")


def test_it_goes_through_a_sweep(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(EXAMPLES.parent)
    monkeypatch.setenv("PYTHONPATH", str(EXAMPLES))
    assert (
        main(["sweep", "sweeps/smoke.yaml", f"-o{tmp_path}", "--job=0", "--", *tiny, *NETWORK]) == 0
    )
    assert "SmallDense" in next(tmp_path.rglob("config.yaml")).read_text()
