import json
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


@pytest.mark.parametrize("file", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda file: file.stem)
def test_a_notebook_runs_from_top_to_bottom(file, monkeypatch, capsys):
    monkeypatch.chdir(NOTEBOOKS)
    monkeypatch.setenv("E2VID_SMALL", "1")
    plt.switch_backend("agg")
    cells, names = json.loads(file.read_bytes())["cells"], {}
    for cell in (cell for cell in cells if cell["cell_type"] == "code"):
        exec("".join(line for line in cell["source"] if not line.startswith("%")), names)
    plt.close("all")
    assert any(map(str.isdigit, capsys.readouterr().out))


@pytest.mark.parametrize("file", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda file: file.stem)
def test_a_notebook_is_committed_with_its_pictures_and_its_answer(file):
    cells = json.loads(file.read_bytes())["cells"]
    outputs = [output for cell in cells for output in cell.get("outputs", ())]
    assert any({"image/png", "image/jpeg"} & set(output.get("data", ())) for output in outputs)
    assert cells[-1]["source"][0].startswith("## Answer")
    assert file.stat().st_size < 1e6
