"""LightningCLI with this project's defaults: local logs, and checkpoints that run no code."""

import warnings
from collections.abc import Sequence
from typing import Any

from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI

from e2vid.training import testing
from e2vid.training.callbacks import ModelFile, SamplePictures
from e2vid.training.data import SimulatedData
from e2vid.training.module import Reconstruction

TRAINER_DEFAULTS = {
    "logger": {
        "class_path": "lightning.pytorch.loggers.CSVLogger",
        "init_args": {"save_dir": "runs", "name": "e2vid"},
    },
    "max_epochs": 200,
    "num_sanity_val_steps": 0,
    "use_distributed_sampler": False,  # each rank simulates its own sequences
}


class TrainingCli(LightningCLI):
    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_lightning_class_args(ModelCheckpoint, "checkpoint")
        parser.set_defaults(
            {"checkpoint.filename": "last", "checkpoint.enable_version_counter": False}
        )

    def before_instantiate_classes(self) -> None:
        options = self.config[self.config.subcommand]
        options.data.seed = options.seed_everything or 0
        options.weights_only = True
        if self.config.subcommand == "test":
            testing.prepare(options)

    def before_test(self) -> None:
        testing.check_network(self.model.network, self.config.test)

    def _parse_ckpt_path(self) -> None:
        """Lightning would import the classes that a checkpoint names. Only configs may do that."""


def run(subcommand: str, arguments: Sequence[str]) -> Any:
    with warnings.catch_warnings():
        for advice in ("LightningCLI's args parameter", ".*does not have many workers"):
            warnings.filterwarnings("ignore", advice)
        return TrainingCli(
            Reconstruction,
            SimulatedData,
            args=[subcommand, *arguments],
            seed_everything_default=0,
            auto_configure_optimizers=False,
            parser_kwargs={"prog": "e2vid"},
            trainer_defaults={**TRAINER_DEFAULTS, "callbacks": [SamplePictures(), ModelFile()]},
        )
