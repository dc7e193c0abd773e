"""A network as one ONNX graph: a window and the state in, the picture and the next state out."""

import copy
import json
import logging
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import Dim

from e2vid.models.event_driven import CELL, NEVER_US, CellState, EventDriven
from e2vid.models.files import DESCRIPTION_KEY, describe
from e2vid.models.network import Network, State
from e2vid.models.paper import SparseE2VID
from e2vid.sparse.window import Window

EVENT_INPUTS = ("x", "y", "t", "p")


class _Step(nn.Module):
    """`sensor` is (H, W, 0): it carries only the size. Every state starts as zeros."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = copy.deepcopy(network)
        self.network.backend = "plain"  # type: ignore[assignment]

    def forward(self, events: list[Tensor], sensor: Tensor, state: list[Tensor]) -> list[Tensor]:
        x, y, t, p = events
        height, width, _ = sensor.shape
        window = Window(x, y, t, (p > 0).long(), torch.arange(2) * t.shape[0], height, width)
        if isinstance(self.network, SparseE2VID):
            gradient = self.network.step(state[0], window)
            return [self.network.image(gradient)[0, 0].clamp(0, 1), gradient]
        memory, planes, stamps = state
        new = self.network.step(CellState(memory, planes, stamps + NEVER_US, height, width), window)
        return [self.network.image(new)[0, 0], new.memory, new.planes, new.stamps_us - NEVER_US]


def traced(module: nn.Module, inputs: tuple[Any, ...], **options: Any) -> Any:
    """torch's ONNX program, without the exporter's chatter."""
    for talkative in "torch.onnx", "onnx_ir":
        logging.getLogger(talkative).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        return torch.onnx.export(module.eval(), inputs, dynamo=True, verbose=False, **options)


def export_onnx(network: Network, path: Path) -> None:
    """For any sensor size. The metadata holds the window rule, and how to size the state."""
    if not isinstance(network, SparseE2VID | EventDriven):
        raise ValueError("only this package's two networks are exported")
    height, width, count = 85, 138, 50  # large enough that no layer is one block wide
    initial: State = network.initial_state(1, height, width)
    free = Dim.DYNAMIC
    if isinstance(network, SparseE2VID):
        state, sides = {"gradient": initial}, {2: free, 3: free}
        layout = {"cell": 1, "border": 0}
    else:
        state = {"memory": initial.memory, "planes": initial.planes, "stamps": initial.stamps_us}
        sides, layout = {1: free, 2: free}, {"cell": CELL, "border": 1}
    events = [torch.zeros(count, dtype=torch.int64) for _ in EVENT_INPUTS]

    program = traced(
        _Step(network),
        (events, torch.zeros(height, width, 0), list(state.values())),
        input_names=[*EVENT_INPUTS, "sensor", *state],
        output_names=["image", *(f"next_{name}" for name in state)],
        dynamic_shapes=([{0: free}] * 4, {0: free, 1: free}, [sides] * len(state)),
    )
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with the paths of whoever exported
    description = describe(network) | layout
    program.model.metadata_props[DESCRIPTION_KEY] = json.dumps(description)
    path.write_bytes(program.model_proto.SerializeToString())
