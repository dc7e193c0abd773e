"""What a run leaves in its folder, besides metrics and checkpoints."""

from pathlib import Path
from typing import Any

import cv2
import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import WandbLogger
from torch import Tensor

from e2vid.models.files import save_model
from e2vid.training.module import Reconstruction


def run_folder(trainer: Trainer) -> Path:
    """Every rank must call this."""
    return Path(trainer.log_dir or trainer.default_root_dir)


class SamplePictures(Callback):
    """Logs the first validation sequences' last pictures, above their truths."""

    def __init__(self, count: int = 8) -> None:
        self.count = count
        self._columns: list[Tensor] = []

    def on_validation_batch_end(
        self, trainer: Trainer, module: LightningModule, outputs: Any, *_: Any, **__: Any
    ) -> None:
        if len(self._columns) < self.count:
            self._columns.append(outputs)

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        columns, self._columns, folder = self._columns, [], run_folder(trainer) / "samples"
        if trainer.sanity_checking or not trainer.is_global_zero or not columns:
            return
        sheet = (255 * torch.cat(columns, 1)).round().byte().cpu().numpy()
        folder.mkdir(parents=True, exist_ok=True)
        cv2.imencode(".png", sheet)[1].tofile(folder / f"step_{trainer.global_step:07d}.png")
        for logger in trainer.loggers:
            if isinstance(logger, WandbLogger):
                logger.log_image("val/samples", [sheet], trainer.global_step)


class ModelFile(Callback):
    """Keeps `model.safetensors`, the latest weights without the optimiser, for `--model`."""

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        assert isinstance(module, Reconstruction)
        path = run_folder(trainer) / "model.safetensors"
        if trainer.is_global_zero:
            save_model(module.network, path, overwrite=True)
