import csv
import os
from pathlib import Path

import pytest
import torch
import yaml

from e2vid import load_model
from e2vid.cli import main
from e2vid.training.module import Reconstruction

CONFIGS = Path(__file__).parents[2] / "configs"
TINY = [
    "--data.day_photos=null", "--data.night_photos=null", "--data.workers=0", "--data.windows=4",
    "--data.batch_size=2", "--data.batches_per_epoch=3", "--data.validation_sequences=1",
    "--data.validation_windows=5", "--model.loss.vgg=0", "--model.loss.lpips=0",
    "--trainer.max_epochs=1", "--trainer.enable_progress_bar=false", "--trainer.accelerator=cpu",
    *(
        f"--data.{part}.{setting}"
        for part in ("take", "validation")
        for setting in ("height=24", "width=25", "noise.recorded=none")
    ),
]  # fmt: skip


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*options, command="fit", config="quick.yaml"):
    return main([command, f"--config={CONFIGS / config}", *TINY, *options])


def logged(name, folder="runs/quick/version_0"):
    with Path(folder, "metrics.csv").open() as file:
        return [float(row[name]) for row in csv.DictReader(file) if row[name]]


@pytest.mark.parametrize("config", sorted(path.name for path in CONFIGS.glob("*.yaml")))
def test_every_config_trains_and_leaves_files_that_load(config):
    assert run(config=config) == 0
    (folder,) = Path("runs").glob("*/version_0")
    checkpoint, model = folder / "checkpoints" / "last.ckpt", folder / "model.safetensors"
    torch.testing.assert_close(load_model(checkpoint).state_dict(), load_model(model).state_dict())
    assert yaml.safe_load((folder / "config.yaml").read_text())["data"]["windows"] == 4
    assert len(list(folder.glob("samples/*.png"))) == 1


def test_the_quick_config_learns_and_validate_repeats_its_score():
    longer = "--data.validation_sequences=6", "--data.validation_windows=12", "--data.windows=8"
    assert run(*longer, command="validate") == 0
    assert run(*longer, "--data.batches_per_epoch=150", "--data.batch_size=4") == 0
    checkpoint = "--ckpt_path=runs/quick/version_1/checkpoints/last.ckpt"
    assert run(*longer, checkpoint, command="validate") == 0
    before, after, again = (logged("val/correlation", f"runs/quick/version_{n}") for n in range(3))
    assert after[0] > before[0] + 0.1
    assert again == pytest.approx(after)


def test_a_run_that_died_goes_on_to_the_weights_of_one_that_did_not(monkeypatch):
    assert run("--trainer.max_epochs=3") == 0
    step = Reconstruction.training_step

    def dies_in_the_second_epoch(self, batch):
        if self.global_step == 4:
            raise MemoryError
        return step(self, batch)

    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(Reconstruction, "training_step", dies_in_the_second_epoch)
        run("--trainer.max_epochs=3")
    checkpoint = "--ckpt_path=runs/quick/version_1/checkpoints/last.ckpt"
    assert run("--trainer.max_epochs=3", checkpoint) == 0
    whole, resumed = (load_model(f"runs/quick/version_{n}/model.safetensors") for n in (0, 2))
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), atol=1e-6, rtol=0)


@pytest.mark.parametrize("command", ["fit", "validate"])
def test_a_checkpoint_to_resume_from_runs_no_code(command, tmp_path, capsys):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"state_dict": MakesAFolder()}, "other.ckpt")
    assert run("--ckpt_path=other.ckpt", command=command) == 1
    assert "other.ckpt" in capsys.readouterr().err
    assert not (tmp_path / "ran").exists()


def test_a_missing_folder_is_one_line_that_names_the_option(capsys):
    assert run("--data.day_photos=nowhere") == 1
    assert "data.day_photos: there is no folder nowhere" in capsys.readouterr().err
