"""LightningCLI with this project's defaults: local logs, and checkpoints that run no code."""

import logging
import os
import pickle
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from lightning import Callback, LightningDataModule, LightningModule
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.loggers import CSVLogger, Logger, WandbLogger

from e2vid.training import callbacks, testing
from e2vid.training.data import SimulatedData
from e2vid.training.module import Reconstruction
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
_ADVICE = (
    "LightningCLI's args parameter",
    ".*does not have many workers",
    ".*smaller than the logging interval",
    ".*LeafSpec",
    ".*has `__len__` defined",
    "(?s).*(deprecated in v4|JsonargparseDeprecationWarning)",
)


class Cli(LightningCLI):
    """What every kind of training shares."""

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_lightning_class_args(ModelCheckpoint, "checkpoint")
        parser.set_defaults(
            {"checkpoint.filename": "last", "checkpoint.enable_version_counter": False}
        )

    def before_instantiate_classes(self) -> None:
        options = self.config[self.config.subcommand]
        options.data.seed = options.seed_everything or 0
        options.weights_only = True

    def after_instantiate_classes(self) -> None:
        self.trainer.loggers = _with_a_folder_of_its_own(self.trainer.loggers)

    def _run_subcommand(self, subcommand: str) -> None:
        try:
            super()._run_subcommand(subcommand)
        except pickle.UnpicklingError as error:
            path = self.config[subcommand].ckpt_path
            raise ValueError(f"{path}: is no checkpoint that e2vid fit wrote") from error

    def _parse_ckpt_path(self) -> None:
        """Lightning would import the classes that a checkpoint names. Only configs may do that."""


class ReconstructionCli(Cli):
    def before_instantiate_classes(self) -> None:
        super().before_instantiate_classes()
        if self.config.subcommand == "test":
            testing.prepare(self.config.test)

    def before_test(self) -> None:
        testing.check_network(self.model.network, self.config.test)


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


@contextmanager
def _without_advice() -> Iterator[None]:
    def is_no_tip(record: logging.LogRecord) -> bool:
        return "Tip:" not in record.getMessage()

    logging.getLogger("lightning.pytorch.utilities.rank_zero").addFilter(is_no_tip)
    with warnings.catch_warnings():
        for advice in _ADVICE:
            warnings.filterwarnings("ignore", advice)
        yield


def launch(
    cli: type[Cli],
    module: type[LightningModule],
    data: type[LightningDataModule],
    arguments: Sequence[str],
    program: str,
    own_callbacks: Sequence[Callback] = (),
) -> Any:
    shared = [callbacks.ModelFile(), callbacks.UploadWeights(), callbacks.Throughput()]
    with _without_advice():
        return cli(
            module,
            data,
            args=list(arguments),
            seed_everything_default=0,
            auto_configure_optimizers=False,
            save_config_callback=callbacks.ResolvedConfig,
            parser_kwargs={"prog": program},
            trainer_defaults={**TRAINER_DEFAULTS, "callbacks": [*own_callbacks, *shared]},
        )


def run(subcommand: str, arguments: Sequence[str]) -> Any:
    words, own = [subcommand, *arguments], [callbacks.Samples()]
    return launch(ReconstructionCli, Reconstruction, SimulatedData, words, "e2vid", own)
