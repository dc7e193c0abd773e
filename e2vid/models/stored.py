"""What a model file holds, and the shipped ones. Needs no torch."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

FORMAT_VERSION = 1
DESCRIPTION_KEY = "e2vid"
PYRAMID = "pyramid"
_WEIGHTS = Path(__file__).with_name("weights")
# The default model, starting from that stride on any sensor.
FIXED_STRIDES = {"default-1": 1, "default-2": 2, "default-4": 4}
SHIPPED = {
    "default": _WEIGHTS / "default.safetensors",
    "paper": _WEIGHTS / "paper.safetensors",
    **dict.fromkeys(FIXED_STRIDES, _WEIGHTS / "default.safetensors"),
}

Description = dict[str, Any]


def read_model_file(source: str | Path) -> tuple[Description, dict[str, np.ndarray]] | None:
    """The description and weights of a shipped name or a model file; None for anything else."""
    path = SHIPPED.get(str(source), Path(source))
    try:
        with safetensors.safe_open(path, "numpy") as file:
            description = json.loads((file.metadata() or {})[DESCRIPTION_KEY])
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except safetensors.SafetensorError, KeyError, OSError, TypeError:
        return None
    check_stored(path, description, all(np.isfinite(array).all() for array in weights.values()))
    if stride := FIXED_STRIDES.get(str(source)):
        description["settings"]["stride"] = stride
    return description, weights


def check_stored(path: Path, description: Description, finite: bool) -> None:
    if description.get("format_version") != FORMAT_VERSION:
        raise ValueError(
            f"{path}: model format {description.get('format_version')}, but this release reads "
            f"{FORMAT_VERSION}; upgrade sparse-e2vid"
        )
    if not finite:
        raise ValueError(f"{path}: some weights are not numbers; its training diverged")


@contextmanager
def fitting(path: str | Path) -> Iterator[None]:
    """Around building a network from a file's description and giving it the file's weights."""
    try:
        yield
    except (KeyError, TypeError, RuntimeError) as error:
        raise ValueError(f"{path}: its weights and its description do not fit") from error
