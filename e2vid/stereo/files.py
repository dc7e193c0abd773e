"""Stereo model files, in the format of the other models."""

import inspect
from pathlib import Path
from typing import Any

from e2vid.models.files import STEREO, described, fitting, read_stored
from e2vid.stereo.network import StereoNetwork

SHIPPED = Path(__file__).with_name("weights") / "stereo.safetensors"


def describe(network: StereoNetwork) -> dict[str, Any]:
    settings = {
        name: getattr(network, name) for name in inspect.signature(StereoNetwork).parameters
    }
    return described(STEREO, settings)


def load_stereo(source: str | Path = "default") -> StereoNetwork:
    """The shipped network, or the branch that a model file or checkpoint trained."""
    path = SHIPPED if source == "default" else Path(source)
    if not path.is_file():
        raise FileNotFoundError(f"model {source}: neither a file nor default")
    stored = read_stored(path)
    if stored is None or stored[0].get("architecture") != STEREO:
        raise ValueError(f"{path}: holds no stereo model")
    with fitting(path):
        network = StereoNetwork(**stored[0]["settings"])
        network.load_state_dict({name: stored[1][name] for name in network.state_dict()})
    return network.eval()
