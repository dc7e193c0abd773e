import tomllib
from pathlib import Path

import pytest

from e2vid.cli import COMMANDS, main

SUBCOMMANDS = [f"ied2s {name}" for name in ("fit", "validate", "test", "compare")]


def test_version_is_the_packages(capsys):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    assert main(["--version"]) == 0
    assert capsys.readouterr().out == f"e2vid {project['project']['version']}\n"


@pytest.mark.parametrize("command", ["", *COMMANDS, *SUBCOMMANDS])
def test_help_prints_in_a_windows_code_page(command, capsys):
    with pytest.raises(SystemExit) as stop:
        main([*command.split(), "--help"])
    text = capsys.readouterr().out
    assert stop.value.code == 0 and "usage:" in text
    assert not {letter for letter in text if not letter.encode("cp1252", "ignore")}
