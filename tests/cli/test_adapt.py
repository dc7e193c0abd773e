import numpy as np
import pytest

import e2vid
from e2vid.cli import main


def covered_lens(path, count):
    rng = np.random.default_rng(0)
    x, y, p = rng.integers((64, 48, 2), size=(count, 3)).T
    np.savez(path, x=x, y=y, p=p, t=np.sort(rng.integers(10**7, size=count)), width=64, height=48)
    return str(path)


@pytest.mark.parametrize("model", ["default", "paper"])
def test_it_leaves_a_model_near_the_shipped_one_and_nothing_else(
    model, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("e2vid.training.adapting.VALIDATION_SEQUENCES", 1)
    noise = covered_lens("dark.npz", 20_000)
    assert (
        main(["adapt", noise, "-o", "mine.safetensors", "--steps=4", "-q", f"--model={model}"]) == 0
    )
    assert "before" in capsys.readouterr().out
    assert sorted(path.name for path in tmp_path.iterdir()) == ["dark.npz", "mine.safetensors"]
    mine, shipped = e2vid.load_model("mine.safetensors"), e2vid.load_model(model)
    assert mine.window_rule == shipped.window_rule
    pairs = zip(mine.parameters(), shipped.parameters(), strict=True)
    assert 0 < max((new - old).abs().max() for new, old in pairs) < 0.01


@pytest.mark.parametrize(("count", "complaint"), [(10, "too few"), (5000, "exists")])
def test_a_refusal_keeps_the_old_model(count, complaint, tmp_path, capsys):
    (old := tmp_path / "mine.safetensors").write_text("old")
    overwrite = ["--overwrite"] * (complaint != "exists")
    assert main(["adapt", covered_lens(tmp_path / "d.npz", count), f"-o{old}", *overwrite]) == 1
    assert complaint in capsys.readouterr().err
    assert old.read_text() == "old"
