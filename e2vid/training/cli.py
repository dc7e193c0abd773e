"""LightningCLI with this project's defaults: local logs, and checkpoints that run no code."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jsonargparse import Namespace
from lightning import Callback, LightningDataModule, LightningModule
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.cli import ArgsType, LightningArgumentParser, LightningCLI
from lightning.pytorch.loggers import CSVLogger, Logger, WandbLogger
from lightning.pytorch.utilities.exceptions import SIGTERMException

from e2vid.training import callbacks, resuming, testing
from e2vid.training.advice import without_advice
from e2vid.training.data import SimulatedData
from e2vid.training.module import Reconstruction
from e2vid.training.real_footage import RealFootage
from e2vid.training.sweeps import RUN_FOLDER_VARIABLE

TRAINER_DEFAULTS = {
    "logger": {
        "class_path": "lightning.pytorch.loggers.CSVLogger",
        "init_args": {"save_dir": "runs", "name": "e2vid"},
    },
    "max_epochs": 200,
    "num_sanity_val_steps": 0,
    "use_distributed_sampler": False,  # each rank simulates its own sequences
}


class _Parser(LightningArgumentParser):
    def format_usage(self) -> str:
        """An error would follow a list of two hundred options."""
        return f"usage: {self.prog} [--config FILE] [options]; --help lists them\n"


class Cli(LightningCLI):
    """What every kind of training shares. `best.ckpt` follows `BEST`, unless the config says."""

    BEST = "val/ssim", "max"

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        for key, name, at_epoch_end in ("checkpoint", resuming.LAST, True), ("best", "best", False):
            parser.add_lightning_class_args(ModelCheckpoint, key)
            defaults = {
                "filename": name,
                "enable_version_counter": False,
                "save_on_train_epoch_end": at_epoch_end,
            }
            parser.set_defaults({f"{key}.{option}": value for option, value in defaults.items()})

    def parse_arguments(self, parser: LightningArgumentParser, args: ArgsType) -> None:
        super().parse_arguments(parser, args)
        # Lightning would now import the classes that the checkpoint names. Only configs may.
        self.ckpt_path, self.options.ckpt_path = self.options.ckpt_path, None

    @property
    def options(self) -> Namespace:
        return self.config[self.config.subcommand]

    def before_instantiate_classes(self) -> None:
        options = self.options
        options.ckpt_path = self.ckpt_path
        options.data.seed = options.seed_everything or 0
        if options.best.monitor is None:
            options.best.monitor, options.best.mode = self.BEST

    def after_instantiate_classes(self) -> None:
        self.trainer.loggers = _with_a_folder_of_its_own(self.trainer.loggers)
        self.trainer.strategy.checkpoint_io = resuming.CheckpointFiles()

    def before_fit(self) -> None:
        first = self.trainer.logger
        if not (self.ckpt_path and isinstance(first, CSVLogger)):
            return
        if logger := resuming.continued(first, Path(self.ckpt_path)):
            self.trainer.loggers = [logger, *self.trainer.loggers[1:]]
            for callback in self.trainer.callbacks:  # type: ignore[attr-defined]
                if isinstance(callback, callbacks.ResolvedConfig):
                    callback.overwrite = True


class ReconstructionCli(Cli):
    def before_instantiate_classes(self) -> None:
        if self.options.data.validation_recordings:
            self.BEST = "real/ssim", "max"
        super().before_instantiate_classes()
        if self.config.subcommand == "test":
            testing.prepare(self.options)

    def before_test(self) -> None:
        testing.check_network(self.model.network, self.options)


def _with_a_folder_of_its_own(loggers: list[Logger]) -> list[Logger]:
    """The first logger names the run's folder, and W&B's would give every run the same one.

    A sweep passes only the arguments in its file, so its runner speaks through the environment.
    """
    others = [logger for logger in loggers if not isinstance(logger, CSVLogger)]
    if folder := os.environ.get(RUN_FOLDER_VARIABLE):
        return [CSVLogger(folder, name=""), *others]
    if sweep := os.environ.get("WANDB_SWEEP_ID"):
        local = CSVLogger("runs", f"sweep-{sweep}", os.environ.get("WANDB_RUN_ID"))
        has_wandb = any(isinstance(logger, WandbLogger) for logger in others)
        return [local, *others] if has_wandb else [local, *others, WandbLogger()]
    if loggers and isinstance(loggers[0], WandbLogger):
        tables = [logger for logger in loggers if isinstance(logger, CSVLogger)]
        return [*(tables or [CSVLogger("runs", "e2vid")]), *others]
    return loggers


def launch(
    cli: type[Cli],
    module: type[LightningModule],
    data: type[LightningDataModule],
    arguments: Sequence[str],
    program: str,
    own_callbacks: Sequence[Callback] = (),
) -> Any:
    # Or each worker of each epoch would import torch for itself.
    multiprocessing.set_forkserver_preload([data.__module__])
    shared = [
        callbacks.ModelFile(),
        callbacks.UploadWeights(),
        callbacks.Throughput(),
        resuming.ScheduleToTheNewEnd(),
    ]
    try:
        with without_advice():
            return cli(
                module,
                data,
                args=list(arguments),
                seed_everything_default=0,
                auto_configure_optimizers=False,
                save_config_callback=callbacks.ResolvedConfig,
                parser_class=_Parser,
                parser_kwargs={"prog": program},
                trainer_defaults={**TRAINER_DEFAULTS, "callbacks": [*own_callbacks, *shared]},
            )
    except SIGTERMException as stop:  # whose own status is 0
        print(f"{program}: terminated; --ckpt_path goes on from the last epoch", file=sys.stderr)
        raise SystemExit(128 + signal.SIGTERM) from stop


def run(subcommand: str, arguments: Sequence[str]) -> Any:
    words, own = [subcommand, *arguments], [callbacks.Samples(), RealFootage()]
    return launch(ReconstructionCli, Reconstruction, SimulatedData, words, "e2vid", own)
