import csv
import errno
import os
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

from e2vid import load_model
from e2vid.cli import main
from e2vid.evaluation.compare import evaluate
from e2vid.evaluation.perceptual import WeightsUnavailable
from e2vid.models.event_driven import EventDriven
from e2vid.models.files import save_model
from e2vid.simulation.photos import sample_photo
from e2vid.training.module import Reconstruction

LAST = "--ckpt_path=runs/quick/version_0/checkpoints/last.ckpt"
RECIPES = [
    ["configs/ablation.yaml"],
    ["configs/paper.yaml", "configs/gpu.yaml"],
    ["configs/quick.yaml"],
    ["e2vid/models/weights/default.yaml", "configs/default_gpu.yaml"],
    ["e2vid/models/weights/default.yaml"],
    ["e2vid/models/weights/paper.yaml"],
]


def logged(name, folder="runs/quick/version_0"):
    with Path(folder, "metrics.csv").open() as file:
        return [float(row[name]) for row in csv.DictReader(file) if row[name]]


@pytest.mark.parametrize("configs", RECIPES, ids=" ".join)
def test_every_config_trains_and_leaves_files_that_load(fit, configs):
    assert fit("--model.initial_weights=null", configs=configs) == 0
    (folder,) = Path("runs").glob("*/version_0")
    checkpoint, model = folder / "checkpoints" / "last.ckpt", folder / "model.safetensors"
    torch.testing.assert_close(load_model(checkpoint).state_dict(), load_model(model).state_dict())
    assert yaml.safe_load((folder / "config.yaml").read_text())["data"]["windows"] == 4
    assert len(list(folder.glob("samples/*.png"))) == 1


def test_the_quick_config_learns_and_validate_repeats_its_score(fit):
    longer = "--data.validation_sequences=6", "--data.validation_windows=12", "--data.windows=8"
    assert fit(*longer, command="validate") == 0
    assert fit(*longer, "--data.batches_per_epoch=150", "--data.batch_size=4") == 0
    checkpoint = "--ckpt_path=runs/quick/version_1/checkpoints/last.ckpt"
    assert fit(*longer, checkpoint, command="validate") == 0
    before, after, again = (logged("val/correlation", f"runs/quick/version_{n}") for n in range(3))
    assert after[0] > before[0] + 0.1
    assert again == pytest.approx(after)


def test_a_run_that_died_goes_on_to_the_weights_of_one_that_did_not(fit, monkeypatch):
    assert fit("--trainer.max_epochs=3") == 0
    step = Reconstruction.training_step

    def dies_in_the_second_epoch(self, batch):
        if self.global_step == 4:
            raise MemoryError
        return step(self, batch)

    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(Reconstruction, "training_step", dies_in_the_second_epoch)
        fit("--trainer.max_epochs=3")
    checkpoint = "--ckpt_path=runs/quick/version_1/checkpoints/last.ckpt"
    assert fit("--trainer.max_epochs=3", checkpoint) == 0
    whole, resumed = (load_model(f"runs/quick/version_{n}/model.safetensors") for n in (0, 1))
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), atol=1e-6, rtol=0)
    losses = logged("train/loss", "runs/quick/version_1")
    assert losses == pytest.approx(logged("train/loss"), rel=1e-4)
    assert not Path("runs/quick/version_2").exists()


def at_step(monkeypatch, number, act):
    step = Reconstruction.training_step

    def watched(self, batch):
        if number in (None, self.global_step):
            act(self)
        return step(self, batch)

    monkeypatch.setattr(Reconstruction, "training_step", watched)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to catch")
@pytest.mark.parametrize("saving", [[], ["--checkpoint.every_n_train_steps=2"]])
def test_a_terminated_run_fails_and_goes_on_to_a_later_end(fit, monkeypatch, saving):
    with monkeypatch.context() as patch, pytest.raises(SystemExit) as stop:
        at_step(patch, 4, lambda _: signal.raise_signal(signal.SIGTERM))
        fit("--trainer.max_epochs=2", *saving)
    assert stop.value.code == 143
    rates = []
    at_step(
        monkeypatch, None, lambda m: rates.append(m.trainer.optimizers[0].param_groups[0]["lr"])
    )
    assert fit("--trainer.max_epochs=4", LAST, *saving) == 0
    resumed, rates[:] = rates[:], []
    assert fit("--trainer.max_epochs=4") == 0
    assert resumed == pytest.approx(rates[4 if saving else 3 :])
    config = yaml.safe_load(Path("runs/quick/version_0/config.yaml").read_text())
    assert config["trainer"]["max_epochs"] == 4


def test_a_finished_run_goes_on_and_its_best_checkpoint_starts_a_branch(fit):
    assert fit() == 0
    assert fit("--trainer.max_epochs=2", LAST) == 0
    assert logged("epoch")[-1] == 1
    assert fit("--trainer.max_epochs=3", LAST.replace("last", "best")) == 0
    assert (logged("epoch")[-1], logged("epoch", "runs/quick/version_1")[-1]) == (1, 2)


@pytest.fixture
def recordings(fit, monkeypatch):
    """Two folders of simulated clips, and no VGG16."""

    def offline(net):
        raise WeightsUnavailable("offline")

    monkeypatch.setattr("e2vid.evaluation.scoring.Lpips", offline)
    for seed, path in enumerate(["train/a.npz", "held/b.npz", "held/c.npz"]):
        small = "--width=40", "--height=32", "--seconds=0.3", f"--seed={seed}"
        assert main(["simulate", str(sample_photo("camera.png")), "-o", path, *small]) == 0
    return "--data.recordings=train", "--data.validation_recordings=held"


def test_fine_tuning_logs_what_evaluate_gives_and_keeps_the_best(fit, recordings, monkeypatch):
    @torch.no_grad()
    def spoil(module):
        for weight in module.network.parameters():
            weight.zero_()

    at_step(monkeypatch, 4, spoil)
    assert fit(*recordings, "--trainer.max_epochs=2", configs=["configs/finetune.yaml"]) == 0
    folder = Path("runs/finetune/version_0")
    assert len(list(folder.glob("samples/real_*.png"))) == 2
    for epoch, name in enumerate(["best", "last"]):
        file = folder / f"checkpoints/{name}.ckpt"
        rows = evaluate("held", file, "matched", metrics=["matched_ssim"])
        scores = [row["matched_ssim"] for row in rows]
        assert logged("real/b/ssim", folder)[epoch] == pytest.approx(scores[0], abs=1e-4)
        assert logged("real/ssim", folder)[epoch] == pytest.approx(np.mean(scores), abs=1e-4)
    assert logged("real/correlation", folder)[0] > 0.3


def test_a_recording_is_not_both_trained_and_validated_on(fit, recordings, capsys):
    assert fit(*recordings, "--data.recordings=[train, held/c.npz]") == 1
    assert "c.npz is in data.recordings too" in capsys.readouterr().err


def test_a_failed_save_keeps_the_last_checkpoint(fit, monkeypatch, capsys):
    assert fit() == 0
    before = (file := Path(LAST.partition("=")[2])).read_bytes()

    def full_disk(path, content, write=Path.write_bytes):
        if path.suffix != ".ckpt":
            return write(path, content)
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full_disk)
    assert fit("--trainer.max_epochs=2", "--best.save_top_k=0", LAST) == 1
    assert "last.ckpt" in capsys.readouterr().err.splitlines()[-1]
    assert file.read_bytes() == before


def test_a_wrong_option_is_a_few_lines(fit, capsys):
    with pytest.raises(SystemExit):
        fit("--data.batch_size=many")
    error = capsys.readouterr().err
    assert "batch_size" in error
    assert len(error.splitlines()) < 6


def test_a_checkpoint_imports_no_class_that_it_names(fit, monkeypatch, tmp_path):
    assert fit() == 0
    Path("planted.py").write_text("open('ran', 'w')")
    monkeypatch.syspath_prepend(tmp_path)
    checkpoint = torch.load(LAST.partition("=")[2])
    checkpoint["hyper_parameters"] = {"network": {"class_path": "planted.Network"}}
    torch.save(checkpoint, "other.ckpt")
    assert fit("--ckpt_path=other.ckpt", command="validate") == 0
    assert not Path("ran").exists()


@pytest.mark.parametrize("command", ["fit", "validate"])
def test_a_checkpoint_to_resume_from_runs_no_code(fit, command, tmp_path, capsys):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"state_dict": MakesAFolder()}, "other.ckpt")
    assert fit("--ckpt_path=other.ckpt", command=command) == 1
    assert "other.ckpt" in capsys.readouterr().err
    assert not (tmp_path / "ran").exists()


def test_a_part_that_the_initial_weights_lack_can_be_trained_alone(fit, capsys):
    save_model(old := EventDriven(), "old.safetensors")
    options = (
        "--model.network=e2vid.models.event_driven.EventDriven",
        "--model.network.tone=4",
        "--model.initial_weights=old.safetensors",
    )
    for rate in 1e-9, 1e-2:
        assert fit(*options, "--model.trained_weights=tone", f"--model.learning_rate={rate}") == 0
    still, moved = (load_model(f"runs/quick/version_{n}/model.safetensors") for n in (0, 1))
    assert all(moved.get_parameter(name).equal(weight) for name, weight in old.named_parameters())
    assert not moved.tone.read_views.weight.allclose(still.tone.read_views.weight, atol=1e-4)
    assert fit(*options, "--model.trained_weights=tome") == 1
    assert "tome matches none of" in capsys.readouterr().err


def test_a_missing_folder_is_one_line_that_names_the_option(fit, capsys):
    assert fit("--data.day_photos=nowhere") == 1
    assert "data.day_photos: there is no folder nowhere" in capsys.readouterr().err


def test_the_same_seed_gives_the_same_run_and_another_does_not(fit):
    for seed in 1, 1, 2:
        assert fit(f"--seed_everything={seed}") == 0
    first, again, other = (
        load_model(f"runs/quick/version_{n}/model.safetensors").gru_input for n in range(3)
    )
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


@pytest.mark.parametrize("network", ["paper.SparseE2VID", "event_driven.EventDriven"])
def test_the_gpu_recipe_runs_the_plain_back_end_in_mixed_precision(fit, network):
    options = f"--model.network=e2vid.models.{network}", "--model.network.backend=plain"
    assert fit(*options, configs=["configs/paper.yaml", "configs/gpu.yaml"]) == 0
    assert np.isfinite(logged("train/loss", "runs/paper/version_0")).all()


@pytest.mark.parametrize("asked_by", ["config", "agent"])
def test_wandb_gets_the_config_metrics_video_and_weights(
    fit, recordings, asked_by, monkeypatch, tmp_path
):
    wandb = pytest.importorskip("wandb")
    for name in "DIR", "CACHE_DIR", "CONFIG_DIR", "DATA_DIR":
        monkeypatch.setenv(f"WANDB_{name}", str(tmp_path))
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    configs, folder = ["configs/quick.yaml", "configs/wandb.yaml"], "runs/*/version_0"
    if asked_by == "agent":
        monkeypatch.setenv("WANDB_SWEEP_ID", "abc")
        monkeypatch.setenv("WANDB_RUN_ID", "first")
        configs, folder = configs[:1], "runs/sweep-abc/first"
    try:
        assert fit(*recordings, configs=configs) == 0
        assert wandb.run.config["resolved"]["data"]["windows"] == 4
    finally:
        wandb.finish()
        wandb.teardown()
    assert list(tmp_path.glob(f"{folder}/config.yaml"))
    assert list(tmp_path.rglob("offline-run-*/files/media/videos/**/*.mp4"))
    record = next(tmp_path.rglob("offline-run-*/*.wandb")).read_bytes()
    for logged_name in (
        b"val/correlation",
        b"real/ssim",
        b"real/samples",
        b"best.ckpt",
        b"model.safetensors",
    ):
        assert logged_name in record


def test_without_being_asked_wandb_is_not_started(fit, monkeypatch, tmp_path):
    monkeypatch.setattr(pytest.importorskip("wandb"), "init", pytest.fail)
    assert fit() == 0
    assert [path.name for path in tmp_path.iterdir()] == ["runs"]
