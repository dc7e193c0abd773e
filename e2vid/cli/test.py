"""`e2vid test`, which is LightningCLI's."""

from collections.abc import Sequence

from e2vid.training.cli import run


def main(arguments: Sequence[str]) -> None:
    run("test", arguments)
