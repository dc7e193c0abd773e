"""Networks as ONNX: whole, for users' own programs, and in parts, for `runtime`."""

import copy
import json
import logging
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import Dim

from e2vid.models import layout
from e2vid.models.event_driven import CELL, NEVER_US, CellState, EventDriven
from e2vid.models.files import describe
from e2vid.models.network import Network
from e2vid.models.paper import SparseE2VID
from e2vid.models.pyramid import Pyramid, PyramidState
from e2vid.models.runtime import GRAPHS
from e2vid.models.stored import DESCRIPTION_KEY
from e2vid.sparse.window import Window

EVENT_INPUTS = ("x", "y", "t", "p")
_HEIGHT, _WIDTH = 85, 138  # to trace with: large enough that no layer is one cell wide


class _Step(nn.Module):
    """`sensor` is (H, W, 0): it carries only the size. Every state starts as zeros."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, events: list[Tensor], sensor: Tensor, state: list[Tensor]) -> list[Tensor]:
        x, y, t, p = events
        height, width, _ = sensor.shape
        window = Window(x, y, t, (p > 0).long(), torch.arange(2) * t.shape[0], height, width)
        new: Any
        if isinstance(self.network, Pyramid):
            *memories, tally = state
            new = self.network.step(PyramidState(tuple(memories), tally, height, width), window)
            state = [*new.memories, new.tally]
        elif isinstance(self.network, EventDriven):
            cells = CellState(state[0], state[1], state[2] + NEVER_US, height, width)
            new = self.network.step(cells, window)
            state = [new.memory, new.planes, new.stamps_us - NEVER_US]
        else:
            state = [new := self.network.step(state[0], window)]
        return [self.network.image(new)[0, 0].clamp(0, 1), *state]


class _Part(nn.Module):
    """One method of a pyramid, with the names that its weights have in a model file."""

    def __init__(self, network: Pyramid, method: Callable[..., Any]) -> None:
        super().__init__()
        self._method = method
        for name, child in network.named_children():
            self.add_module(name, child)

    def forward(self, inputs: list[Tensor]) -> Any:
        return self._method(*inputs)


def traced(module: nn.Module, inputs: tuple[Any, ...], **options: Any) -> Any:
    """torch's ONNX model, without the exporter's chatter."""
    for talkative in "torch.onnx", "onnx_ir":
        logging.getLogger(talkative).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program: Any = torch.onnx.export(
            module.eval(), inputs, dynamo=True, verbose=False, **options
        )
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with the paths of whoever exported
    return program.model_proto


def export_onnx(network: Network, path: Path) -> None:
    """A window and the state in, the picture and the next state out, for any sensor size.

    The metadata holds the window rule, and how to size the state.
    """
    network = copy.deepcopy(network).eval()
    initial = network.initial_state(1, _HEIGHT, _WIDTH)
    sides = {2: Dim.DYNAMIC, 3: Dim.DYNAMIC}
    if isinstance(network, Pyramid):
        strides = {f"memory_{s}": s for s in layout.STRIDES[-len(initial.memories) :]}
        state = {name: m.contiguous() for name, m in zip(strides, initial.memories, strict=True)}
        state["tally"] = initial.tally
        grid: dict[str, Any] = {"cell": layout.STRIDES[-1], "border": 0, "strides": strides}
    elif isinstance(network, EventDriven):
        state = {"memory": initial.memory, "planes": initial.planes, "stamps": initial.stamps_us}
        sides, grid = {1: Dim.DYNAMIC, 2: Dim.DYNAMIC}, {"cell": CELL, "border": 1}
    elif isinstance(network, SparseE2VID):
        network.backend = "plain"
        state, grid = {"gradient": initial}, {"cell": 1, "border": 0}
    else:
        raise ValueError("only this package's own networks are exported")
    events = [torch.zeros(50, dtype=torch.int64) for _ in EVENT_INPUTS]
    sensor_sides = {0: Dim.DYNAMIC, 1: Dim.DYNAMIC}

    model = traced(
        _Step(network),
        (events, torch.zeros(_HEIGHT, _WIDTH, 0), list(state.values())),
        input_names=[*EVENT_INPUTS, "sensor", *state],
        output_names=["image", *(f"next_{name}" for name in state)],
        dynamic_shapes=(
            [{0: Dim.DYNAMIC}] * 4,
            sensor_sides,
            [sides if s.dim() > 2 else None for s in state.values()],
        ),
    )
    model.metadata_props.add(key=DESCRIPTION_KEY, value=json.dumps(describe(network) | grid))
    path.write_bytes(model.SerializeToString())


def write_graphs() -> None:
    """The graphs that `runtime` ships. Run `python -m e2vid.models.export` if `Pyramid` changes."""
    from onnxscript import ir, optimizer

    network, rows, columns = Pyramid(), Dim("rows"), Dim("columns")
    for weight in network.parameters():
        weight.data.normal_()  # the exporter merges weights that are equal
    voxels = torch.zeros(1, layout.padded(_HEIGHT), layout.padded(_WIDTH), layout.PLANES)

    def free_sides(tensor: Tensor) -> dict[int, Any]:
        axis = 1 if tensor is voxels else 2
        scale = tensor.shape[axis] * layout.STRIDES[-1] // voxels.shape[1]
        return dict(enumerate([scale * d if scale > 1 else d for d in (rows, columns)], axis))

    def keep_weights(node: Any) -> bool | None:
        """From being folded into constants of other names."""
        return False if any(v and v.name in network.state_dict() for v in node.inputs) else None

    for stride in layout.FINEST_STRIDES:
        memories = [torch.zeros(1, *s) for s in layout.memory_shapes(_HEIGHT, _WIDTH, stride)]
        for method, inputs in (network.remember, [voxels, *memories]), (network.decode, memories):
            sides = (list(map(free_sides, inputs)),)
            part = _Part(network, method)
            graph = ir.from_proto(traced(part, (inputs,), dynamic_shapes=sides, optimize=False))
            optimizer.optimize_ir(graph, should_fold=keep_weights)
            model = ir.to_proto(graph)
            del model.graph.value_info[:], model.graph.metadata_props[:]
            for weight in model.graph.initializer:
                if weight.name in network.state_dict():
                    weight.ClearField("raw_data")
                    weight.data_location = weight.EXTERNAL
                    weight.external_data.add(key="location", value="weights")
            (GRAPHS / f"{method.__name__}_{stride}.onnx").write_bytes(model.SerializeToString())


if __name__ == "__main__":
    write_graphs()
