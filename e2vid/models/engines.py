"""What takes a model through one camera's windows: ONNX Runtime where it can, else torch."""

from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from e2vid.events import Events, WindowRule
from e2vid.models.runtime import OnnxEngine, has_graphs
from e2vid.models.stored import fitting, read_model_file

if TYPE_CHECKING:
    from e2vid.models.network import Network


class Engine(Protocol):
    window_rule: WindowRule

    def reset(self) -> None: ...

    def advance(self, window: Events) -> None: ...

    def picture(self, unfinished: Events) -> np.ndarray:
        """(H, W) float32 in [0, 1], with these events too, which are not remembered."""


def open_engine(model: str | Path | Network, height: int, width: int, device: str) -> Engine:
    if device == "cpu" and isinstance(model, str | Path):
        description, weights = read_model_file(model) or ({}, {})
        if has_graphs(description):
            with fitting(model):
                return OnnxEngine(description["settings"], weights, height, width)

    from e2vid.models.files import describe, load_model
    from e2vid.models.pyramid import Pyramid
    from e2vid.models.streaming import TorchEngine

    network = load_model(model) if isinstance(model, str | Path) else model
    if device == "cpu" and type(network) is Pyramid and has_graphs(described := describe(network)):
        weights = {name: t.float().cpu().numpy() for name, t in network.state_dict().items()}
        return OnnxEngine(described["settings"], weights, height, width)
    return TorchEngine(network, height, width, device)
