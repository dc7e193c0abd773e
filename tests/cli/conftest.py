from pathlib import Path

import pytest

from e2vid.cli import main

REPOSITORY = Path(__file__).parents[2]
# These shrink any config to a second, with no data or download.
TINY = [
    "--data.day_photos=null", "--data.night_photos=null", "--data.unseen_noise=null",
    "--data.also_validate=null", "--data.validation_recordings=null",
    "--data.workers=0", "--data.windows=4", "--data.batch_size=2", "--data.batches_per_epoch=3",
    "--data.validation_sequences=2", "--data.validation_windows=5", "--model.loss.vgg=0",
    "--model.loss.lpips=0", "--trainer.max_epochs=1", "--trainer.enable_progress_bar=false",
    "--trainer.accelerator=cpu", "--trainer.devices=1",
    *(
        f"--data.{part}.{setting}"
        for part in ("training", "validation")
        for setting in ("height=24", "width=25", "noise.recorded=none")
    ),
]  # fmt: skip
TINY_STEREO = [
    "--data.source={class_path: Layered, init_args: {photos: null, height: 32, width: 48,"
    " disparity: [1, 14], scenes: [2, 1, 1]}}",
    "--data.also_validate=null",
    "--trainer.precision=32",
    "--trainer.check_val_every_n_epoch=1",
    "--data.crop=[32,48]", "--data.workers=0", "--data.batch_size=2", "--data.batches_per_epoch=2",
    "--model.network.width=4", "--model.network.blocks=[1,1,1,1]",
    "--model.network.max_disparity=16", "--trainer.max_epochs=1", "--trainer.accelerator=cpu",
    "--trainer.enable_progress_bar=false",
]  # fmt: skip


@pytest.fixture
def tiny():
    return TINY


@pytest.fixture
def fit(tiny, tmp_path, monkeypatch):
    """Runs `e2vid fit`, or another command, in a folder of its own."""
    monkeypatch.chdir(tmp_path)

    def run(*options, command="fit", configs=("configs/quick.yaml",)):
        return main([command, *(f"--config={REPOSITORY / c}" for c in configs), *tiny, *options])

    return run
