"""Reads the checkpoints of rpg_e2vid and event_cnn_minimal without running anything in them."""

import pickle
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from e2vid.models.old_pickles import load_weights
from e2vid.models.peers.firenet import FireNet
from e2vid.models.peers.peer import Peer
from e2vid.models.peers.unet import RecurrentUNet

# What the training scripts saved beside the weights.
_CONFIG = "parse_config.ConfigParser"
_FOREIGN_NAMES = (
    "logger.logger.Logger",
    "pathlib.PosixPath",
    "pathlib.WindowsPath",
    "numpy.dtype",
    "numpy.core.multiarray.scalar",
    "numpy._core.multiarray.scalar",
)
_FIRST_FIRENET_LAYERS = {
    "net.head.conv.": "head.",
    "net.head.recurrent_block.": "G1.",
    "net.resblocks.0.conv.": "R1.",
    "net.resblocks.0.recurrent_block.": "G2.",
    "net.resblocks.1.": "R2.",
    "net.pred.": "pred.",
}


class _Inert:
    """Stands in for a foreign object, and only keeps its data."""

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, data: Any) -> None:
        self.data = data


def foreign_objects(config_class: type = _Inert) -> AbstractContextManager[Any]:
    """Lets `torch.load` past them, with a stand-in for each."""
    stand_ins: list[Any] = [(_Inert, name) for name in _FOREIGN_NAMES]
    return torch.serialization.safe_globals([(config_class, _CONFIG), *stand_ins])


def from_checkpoint(path: str | Path) -> Peer:
    """FireNet, FireNet+, E2VID or E2VID+, told apart by the names of their weights."""
    unknown = f"{path} is no checkpoint of FireNet, FireNet+, E2VID or E2VID+"
    with foreign_objects():
        try:
            checkpoint = load_weights(Path(path))
        except pickle.UnpicklingError as error:
            raise ValueError(f"{unknown}: it holds something other than plain data") from error
        except Exception as error:  # a damaged pickle can fail in almost any way
            raise ValueError(f"{unknown}: it is damaged or of another format") from error
    try:
        weights = checkpoint["state_dict"]
        is_unet = next(iter(weights)).startswith(("unetrecurrent.", "unetflow."))
        peer = _e2vid(weights, checkpoint) if is_unet else _firenet(weights)
    except (LookupError, TypeError, AttributeError, RuntimeError, StopIteration) as error:
        raise ValueError(f"{unknown}: its layers are not theirs") from error
    return peer.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def _firenet(weights: dict[str, Tensor]) -> Peer:
    is_first = "net.pred.conv2d.weight" in weights
    for old, new in (_FIRST_FIRENET_LAYERS | {"conv2d.": ""}).items():
        weights = {key.replace(old, new): value for key, value in weights.items()}
    channels, bins = weights["head.weight"].shape[:2]
    dense = FireNet(bins, channels)
    dense.load_state_dict(weights)
    return Peer(dense, bins=bins, normalise=is_first, stride=16 if is_first else 1)


def _e2vid(weights: dict[str, Tensor], checkpoint: dict[str, Any]) -> Peer:
    weights = {key.partition(".")[2]: value for key, value in weights.items()}
    config = checkpoint.get("config", {})
    is_first = "model" in checkpoint or (isinstance(config, dict) and "model" in config)
    if is_first:
        sigmoid = True
    else:
        config = config.data["_config"] if isinstance(config, _Inert) else config
        sigmoid = config["arch"]["args"]["unet_kwargs"].get("final_activation") == "sigmoid"

    def count(blocks: str) -> int:
        return len({key.split(".")[1] for key in weights if key.startswith(blocks)})

    channels, bins, size, _ = weights["head.conv2d.weight"].shape
    dense = RecurrentUNet(
        bins,
        channels,
        size,
        levels=count("encoders."),
        residuals=count("resblocks."),
        outputs=len(weights["pred.conv2d.weight"]),
        batch_norm="pred.norm_layer.weight" in weights,
        transposed="decoders.0.transposed_conv2d.weight" in weights,
        sigmoid=sigmoid,
    )
    dense.load_state_dict(weights)
    stride = 2 ** len(dense.encoders)
    return Peer(dense, bins=bins, normalise=is_first, stride=stride, stretch=is_first)
