"""What a run leaves in its folder and in W&B, besides metrics and checkpoints."""

import time
from pathlib import Path
from typing import Any

import torch
import yaml
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.cli import SaveConfigCallback
from lightning.pytorch.loggers import WandbLogger
from torch import Tensor

from e2vid.models.files import write_stored
from e2vid.reconstruction.output import Output
from e2vid.reconstruction.writers.folders import png_bytes

MODEL_FILE = "model.safetensors"


def run_folder(trainer: Trainer) -> Path:
    """Every rank must call this."""
    return Path(trainer.log_dir or trainer.default_root_dir)


def sample_file(trainer: Trainer, kind: str) -> Path:
    """Every rank must call this."""
    folder = run_folder(trainer) / "samples"
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"{kind}_{trainer.global_step:07d}.png"


def wandb_loggers(trainer: Trainer) -> list[WandbLogger]:
    return [logger for logger in trainer.loggers if isinstance(logger, WandbLogger)]


class ResolvedConfig(SaveConfigCallback):
    """Gives W&B the whole config that the run's folder gets."""

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if not self.overwrite:
            super().setup(trainer, pl_module, stage)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """A run that goes on keeps its old config until its checkpoint has proved to fit."""
        super().setup(trainer, pl_module, "fit")

    def save_config(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        for logger in wandb_loggers(trainer):
            logger.log_hyperparams({"resolved": yaml.safe_load(self.parser.dump(self.config))})


class Samples(Callback):
    """The first validation sequences above their truths: the last pictures, and a video."""

    def __init__(self, count: int = 8) -> None:
        self.count = count
        self._columns: list[Tensor] = []

    def on_validation_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *_: Any, **__: Any
    ) -> None:
        if len(self._columns) < self.count:
            self._columns.append(outputs)

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        columns, self._columns, picture = self._columns, [], sample_file(trainer, "step")
        if trainer.sanity_checking or not trainer.is_global_zero or not columns:
            return
        sheets = (255 * torch.cat(columns, 2)).round().byte().cpu().numpy()
        picture.write_bytes(png_bytes(sheets[-1]))
        for logger in wandb_loggers(trainer):
            video = picture.with_suffix(".mp4")
            Output(video, overwrite=True).write(enumerate(sheets), playback_fps=5)
            logger.log_image("val/samples", [str(picture)], trainer.global_step)
            logger.log_video("val/video", [str(video)], trainer.global_step, format=["mp4"])


class ModelFile(Callback):
    """Keeps `model.safetensors`, the latest weights without the optimiser, for `--model`."""

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        path = run_folder(trainer) / MODEL_FILE
        if trainer.is_global_zero:
            write_stored(path, module.description(), module.network.state_dict(), overwrite=True)


class UploadWeights(Callback):
    """Hands W&B the last weights. Its logger's own `log_model` refuses to work offline."""

    def on_fit_end(self, trainer: Trainer, module: LightningModule) -> None:
        folder = run_folder(trainer)
        for logger in wandb_loggers(trainer) if trainer.is_global_zero else ():
            for file in *folder.glob(MODEL_FILE), *folder.glob("checkpoints/*.ckpt"):
                name = f"{file.stem}-{logger.version}"
                logger.experiment.log_artifact(str(file), name, type="model")


class Throughput(Callback):
    """Logs each epoch's sequences a second, on all devices, and its seconds waiting for data."""

    def on_train_epoch_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._sequences, self._waiting_s = 0, 0.0
        self._started = self._idle_since = time.perf_counter()

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self.on_train_epoch_start(trainer, module)  # a run may go on in mid-epoch

    def on_train_batch_start(self, *_: Any) -> None:
        self._waiting_s += time.perf_counter() - self._idle_since

    def on_train_batch_end(
        self, trainer: Trainer, module: LightningModule, outputs: Any, batch: Any, index: int
    ) -> None:
        self._sequences += batch.size * trainer.world_size
        self._idle_since = time.perf_counter()

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        if not self._sequences:
            return
        figures = {
            "speed/sequences_per_s": self._sequences / (self._idle_since - self._started),
            "speed/waiting_for_data_s": self._waiting_s,
        }
        module.log_dict(figures, sync_dist=True)
