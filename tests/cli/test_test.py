import csv
import json
from pathlib import Path

import pytest
import torch
from lightning import __version__ as lightning_version

from e2vid.cli import main
from e2vid.evaluation.compare import evaluate
from e2vid.models.files import DESCRIPTION_KEY, describe, save_model
from e2vid.models.paper import SparseE2VID

CONFIG = Path(__file__).parents[2] / "configs" / "paper.yaml"


@pytest.fixture(autouse=True)
def weights(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(1)
    network = SparseE2VID()
    save_model(network, "model.safetensors")
    checkpoint = {
        "state_dict": network.state_dict(prefix="network."),
        "pytorch-lightning_version": lightning_version,
        DESCRIPTION_KEY: describe(network),
    }
    torch.save(checkpoint, "last.ckpt")


def run_test(line):
    return main(["test", "--config", str(CONFIG), "--trainer.accelerator=cpu", *line.split()])


@pytest.mark.parametrize(
    "source", ["--ckpt_path last.ckpt", "--model.initial_weights model.safetensors"]
)
def test_it_scores_as_evaluate_does_and_needs_no_training_data(source):
    options = "--data.test.data suite:slow --data.test.metrics [mse,ssim] --data.test.every 20"
    assert run_test(f"{source} {options}") == 0
    models = {"model": "model.safetensors", "grey": "grey"}
    expected = evaluate("suite:slow", models, metrics=["mse", "ssim"], every=20)
    [results] = Path().glob("runs/*/*/test.json")
    assert json.loads(results.read_text()) == expected
    [logged] = csv.DictReader(results.with_name("metrics.csv").read_text().splitlines())
    assert float(logged["test/suite/ssim"]) == pytest.approx(expected[0]["ssim"])


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("", "nothing trained to test"),
        ("--ckpt_path last.ckpt --model.network.screening 0.5", "not of the config's network"),
    ],
)
def test_it_refuses_a_network_that_the_weights_do_not_describe(capsys, line, complaint):
    assert run_test(line) == 1
    assert complaint in capsys.readouterr().err
