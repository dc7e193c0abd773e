"""Model files and checkpoints. They hold plain data, and loading one runs none of its code."""

import dataclasses
import inspect
import json
import pickle
import pkgutil
import re
from annotationlib import Format
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from e2vid.events import CountRule
from e2vid.models import peers
from e2vid.models.event_driven import EventDriven
from e2vid.models.layout import PacedRule
from e2vid.models.network import Network
from e2vid.models.paper import SparseE2VID
from e2vid.models.peers import evreal
from e2vid.models.pyramid import Pyramid
from e2vid.models.stored import (
    DESCRIPTION_KEY,
    FORMAT_VERSION,
    PYRAMID,
    SHIPPED,
    check_stored,
    fitting,
    read_model_file,
)
from e2vid.recordings.atomic import replacing

ARCHITECTURES: dict[str, type[Network]] = {
    PYRAMID: Pyramid,
    "paper": SparseE2VID,
    "event-driven": EventDriven,
}
STEREO = "stereo"
_CLASS_AND_FILE = re.compile(r"(?P<name>\w+(\.\w+)+):(?P<file>.+)")


def described(architecture: str | None, settings: dict[str, Any] | None) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, "architecture": architecture, "settings": settings}


def describe(network: Network) -> dict[str, Any]:
    """What a file needs besides the weights. A network from elsewhere has no architecture."""
    name = next((name for name, kind in ARCHITECTURES.items() if type(network) is kind), None)
    arguments, options = network.built_with
    call = _constructor(type(network)).bind(network, *arguments, **options)
    call.apply_defaults()
    settings = {key: value for key, value in list(call.arguments.items())[1:] if key != "backend"}
    if "window_rule" in settings and isinstance(network.window_rule, CountRule):
        settings["window_rule"] = dataclasses.asdict(network.window_rule)
    try:
        stored = json.loads(json.dumps(settings))
    except TypeError:  # built from objects, which only its user's own code can make again
        stored = None
    return described(name, stored)


def _constructor(kind: type[Network]) -> inspect.Signature:
    return inspect.signature(kind.__init__, annotation_format=Format.STRING)


def save_model(network: Network, path: str | Path, overwrite: bool = False) -> None:
    write_stored(Path(path), describe(network), network.state_dict(), overwrite)


def write_stored(
    path: Path, description: dict[str, Any], weights: dict[str, Tensor], overwrite: bool
) -> None:
    metadata = {DESCRIPTION_KEY: json.dumps(description)}
    packed = {name: tensor.contiguous() for name, tensor in weights.items()}
    with replacing(path, overwrite) as temporary:
        temporary.write_bytes(safetensors.torch.save(packed, metadata))


def load_model(source: str | Path) -> Network:
    """A network ready to run: by name, or from a model file, a `fit` checkpoint or a peer's.

    A network from outside this package is given as `module.Class:FILE`.
    """
    if str(source) in peers.NAMED:
        return peers.NAMED[str(source)]().eval()
    if str(source).startswith(evreal.PREFIX):
        return evreal.from_checkout(str(source))
    kind = None
    if (own := _CLASS_AND_FILE.fullmatch(str(source))) and not Path(source).exists():
        kind, source = _network_class(own["name"]), own["file"]
    path = SHIPPED.get(str(source), Path(source))
    if not path.is_file():
        names = ", ".join([*SHIPPED, *peers.NAMED])
        raise FileNotFoundError(f"model {source}: neither a file nor one of {names}")
    stored = read_stored(source)
    if stored is None:
        if kind:
            raise ValueError(f"{path}: is no model file or checkpoint that e2vid fit wrote")
        return peers.from_checkpoint(path).eval()
    description, weights = stored
    if description.get("architecture") == STEREO:
        raise ValueError(f"{path}: holds a stereo model, which e2vid stereo runs")
    if not (kind := kind or ARCHITECTURES.get(description.get("architecture", ""))):
        raise ValueError(
            f"{path}: holds a network whose class is not part of this package;"
            f" name it, as in my_module.MyNetwork:{path}"
        )
    if (settings := description.get("settings")) is None:
        raise ValueError(f"{path}: its network was built from objects; build it in Python")
    with fitting(path):
        if "window_rule" in _constructor(kind).parameters:
            rule = PacedRule if issubclass(kind, Pyramid) else CountRule
            settings["window_rule"] = rule(**settings["window_rule"])
        if kind in ARCHITECTURES.values():
            with torch.device("meta"):  # so that absurd sizes are refused before they take memory
                kind(**settings).load_state_dict(weights, assign=True)
        network = kind(**settings)
        network.load_state_dict(weights)
    return network.eval()


def _network_class(name: str) -> type[Network]:
    try:
        kind = pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise ImportError(f"model {name}: {error}; is its folder on PYTHONPATH?") from error
    if not (isinstance(kind, type) and issubclass(kind, Network)):
        raise ValueError(f"model {name}: is no subclass of e2vid.Network")
    return kind


def read_stored(source: str | Path) -> tuple[dict[str, Any], dict[str, Tensor]] | None:
    """The description and weights in a file that this package wrote, else None."""
    if stored := read_model_file(source):
        return stored[0], {name: torch.from_numpy(array) for name, array in stored[1].items()}
    try:
        checkpoint = torch.load(source, map_location="cpu", weights_only=True)
        description = checkpoint[DESCRIPTION_KEY]
    except pickle.UnpicklingError, EOFError, LookupError, RuntimeError, TypeError, ValueError:
        return None
    weights = {name.removeprefix("network."): t for name, t in checkpoint["state_dict"].items()}
    check_stored(Path(source), description, all(t.isfinite().all() for t in weights.values()))
    return description, weights
