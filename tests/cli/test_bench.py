"""What the benchmark counts and writes. No test depends on a time."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

from e2vid.cli import main
from e2vid.simulation.scenes import in_bytes

pytest.importorskip("onnxruntime")


def test_every_study_is_printed_saved_and_plotted(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("e2vid.evaluation.benchmark.costs.peak_megabytes", lambda *job: 0)
    assert main(["bench", "--model=paper", "--size=48x32", "--repeats=1", f"-o{tmp_path}"]) == 0
    assert len(list(tmp_path.glob("*.json"))) == 6
    assert {path.stem for path in tmp_path.glob("*.png")} == {"scaling", "sparsity"}
    assert "FireNet+, ONNX Runtime" in capsys.readouterr().out

    paper, _, _, peer = json.loads((tmp_path / "profile.json").read_text())["rows"]
    pixels, events = 48 * 32, 15
    assert (paper["parameters"], peer["parameters"]) == (25_570, 37_777)
    gru, sparse = 9 * 18 * 6, 9 * (5 * 32 + 2 * 32 * 32 + 32 * 16)
    assert 1e6 * paper["M multiply-adds, dense"] == pytest.approx(gru * pixels)
    assert 1e6 * paper["with sparse, at most"] == pytest.approx(gru * pixels + sparse * events)
    biases = 16 * 11 + 1
    assert 1e6 * peer["M multiply-adds, dense"] == pytest.approx((37_777 - biases) * pixels)


def test_peak_memory_is_that_of_the_job_alone():
    from e2vid.evaluation.benchmark.costs import peak_megabytes

    assert 400 < peak_megabytes(np.random.default_rng(0).random, 50_000_000) < 550


def test_geometry_measures_a_known_delay(monkeypatch):
    from e2vid.evaluation.benchmark import behaviour

    cameras, circling = [], behaviour._circling
    monkeypatch.setattr(
        behaviour, "_circling", lambda *a, **k: cameras.append(circling(*a, **k)) or cameras[-1]
    )

    def eight_ms_late(reconstructor):
        (camera,) = cameras
        return in_bytes(camera.scene.render(np.array([camera.travel - 0.008 * camera.speed]))[0])

    monkeypatch.setattr(behaviour.Reconstructor, "image", eight_ms_late)
    (row,) = behaviour.geometry(SimpleNamespace(models=["grey"]))
    assert row["detected, %"] == 100
    assert row["lag, ms"] == pytest.approx(8, abs=0.1)
    assert row["bias, px"] < 0.05


def test_the_default_model_holds_still_and_does_not_drift():
    from e2vid.evaluation.benchmark.behaviour import stability

    (row,) = stability(SimpleNamespace(models=["default"]), minutes=0.4)
    assert row["last lap"] > 0.95 * row["correlation, 4 to 8 s"] > 0.6
    assert row["10 s later"] > 0.9 * row["at the stop"]
