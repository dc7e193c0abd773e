"""Checkpoints that survive a failed save, and going on from one."""

import csv
import io
import pickle
import warnings
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.plugins import TorchCheckpointIO
from lightning.pytorch.utilities import rank_zero_only

from e2vid.recordings.atomic import replacing

LAST = "last"


class CheckpointFiles(TorchCheckpointIO):
    """Lightning's own saving copies over the old file from the system's temporary folder."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, *_: Any, **__: Any) -> None:
        if "://" in str(path):
            return super().save_checkpoint(checkpoint, path)
        torch.save(checkpoint, content := io.BytesIO())  # torch hides a file's OSError
        with replacing(path, overwrite=True) as file:
            file.write_bytes(content.getbuffer())

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        """Plain data only, so that it runs no code."""
        try:
            return super().load_checkpoint(path, weights_only=True)
        except (pickle.UnpicklingError, EOFError, RuntimeError) as error:
            raise ValueError(f"{path}: is no checkpoint that e2vid fit wrote") from error


class ScheduleToTheNewEnd(Callback):
    """The learning rate goes on as in a run that always had the present number of steps."""

    def on_load_checkpoint(
        self, trainer: Trainer, module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        checkpoint["lr_schedulers"] = []  # they hold the old number

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        for config in trainer.lr_scheduler_configs if trainer.global_step else ():
            schedule: Any = config.scheduler
            for group in schedule.optimizer.param_groups:
                group["lr"] = group["initial_lr"]
            with warnings.catch_warnings(action="ignore"):  # of steps that no optimiser took
                for _ in range(trainer.global_step):
                    schedule.step()


def continued(logger: CSVLogger, checkpoint: Path) -> CSVLogger | None:
    """A logger that goes on in the checkpoint's folder, if this is that run's latest.

    Any other checkpoint, or another name for the run, starts a branch in a new folder.
    """
    folder = checkpoint.resolve().parent.parent
    is_latest = checkpoint.stem == LAST and (folder / "config.yaml").is_file()
    is_named = isinstance(logger.version, str) or Path(logger.log_dir).exists()
    if not is_latest or folder.parent != Path(logger.root_dir).resolve():
        return None
    if is_named and Path(logger.log_dir).resolve() != folder:
        return None
    logger = CSVLogger(logger.save_dir, logger.name, folder.name)
    _keep_rows(logger, folder / "metrics.csv")
    return logger


@rank_zero_only
def _keep_rows(logger: CSVLogger, table: Path) -> None:
    """A CSVLogger starts by deleting its table."""
    rows = list(csv.DictReader(table.read_text().splitlines())) if table.is_file() else []
    for row in rows:
        values: dict[str, Any] = {name: value for name, value in row.items() if value}
        logger.log_metrics(values, int(row["step"] or 0))
    logger.save()
