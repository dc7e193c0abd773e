import runpy
from pathlib import Path

import numpy as np
import pytest

import e2vid
from e2vid.cli import main
from e2vid.evaluation.benchmark.streams import moving_edges

pytest.importorskip("onnxscript")
EXAMPLE = Path(__file__).parents[2] / "examples" / "run_onnx.py"


@pytest.mark.parametrize("model", ["paper", "default"])
def test_onnx_runtime_follows_the_package_on_any_sensor(model, tmp_path):
    file = tmp_path / "model.onnx"
    assert main(["export", "--model", model, "-o", str(file)]) == 0
    assert b"site-packages" not in file.read_bytes()
    pictures = runpy.run_path(str(EXAMPLE))["pictures"]
    for width, height, count, windows in (47, 31, 150_000, 400), (64, 48, 1, 1), (90, 121, 9000, 3):
        events = moving_edges(width, height, count, rate_hz=5000)
        events.t[:] += 1_700_000_000_000_000
        exported = list(pictures(file, *events.columns, width, height))
        camera = e2vid.Reconstructor(width, height, model)
        camera.push(events)
        assert len(exported) >= windows
        np.testing.assert_allclose(exported[-1], camera.intensity(), atol=1 / 255)


def test_a_peer_is_refused_and_nothing_is_left(tmp_path, capsys):
    assert main(["export", "--model", "grey", "-o", str(tmp_path / "grey.onnx")]) == 1
    assert "own networks" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
