"""`Pyramid` on ONNX Runtime: faster than torch on a CPU, and with no torch to import.

The graphs beside this file are `Pyramid`'s own, written by `export.write_graphs`. They hold no
weights, so they serve any model of the shipped widths.
"""

import os
import sys
from pathlib import Path
from typing import Any

import numba
import numpy as np
import onnxruntime
from numba import float32, uint64

from e2vid.compiled import LOOK_AHEAD, kernel, prefetch
from e2vid.events import Events, WindowRule
from e2vid.models import layout
from e2vid.models.layout import MAX_VOXEL, PLANES
from e2vid.models.stored import PYRAMID, Description

GRAPHS = Path(__file__).with_name("graphs")
_MOST_THREADS = 8  # a layer is too small to share between more


def has_graphs(description: Description) -> bool:
    settings = description.get("settings") or {}
    sizes = settings.get("widths"), settings.get("decoder")
    shipped = list(layout.WIDTHS), layout.DECODER
    has_stride = settings.get("stride") in (None, *layout.FINEST_STRIDES)
    return description.get("architecture") == PYRAMID and sizes == shipped and has_stride


class OnnxEngine:
    """One camera's memories, and the two graphs that use them."""

    def __init__(
        self, settings: dict[str, Any], weights: dict[str, np.ndarray], height: int, width: int
    ) -> None:
        stride = settings["stride"] or layout.finest_stride(height, width)
        self.window_rule: WindowRule = layout.PacedRule(**settings["window_rule"])
        self._size, self._shapes = (height, width), layout.memory_shapes(height, width, stride)
        self._voxels = np.empty((1, *map(layout.padded, self._size), PLANES), np.float32)
        self._remember, self._decode = (
            _Graph(GRAPHS / f"{name}_{stride}.onnx", weights, *self._shapes[-1][1:])
            for name in ("remember", "decode")
        )
        self.reset()

    def reset(self) -> None:
        self._memories = [np.zeros((1, *shape), np.float32) for shape in self._shapes]
        self._tally = np.float64(0), np.float64(0)

    def advance(self, window: Events) -> None:
        self._memories, self._tally = self._after(window)

    def picture(self, unfinished: Events) -> np.ndarray:
        memories = self._after(unfinished)[0] if len(unfinished) else self._memories
        (picture,) = self._decode(*memories)
        return np.ascontiguousarray(picture[0, 0, : self._size[0], : self._size[1]])

    def _after(self, window: Events) -> tuple[list[np.ndarray], Any]:
        count, pixels = len(window), self._size[0] * self._size[1]
        signed = 2 * np.count_nonzero(window.p) - count
        imbalance, tally = layout.imbalance(self._tally, signed, count, pixels)
        self._voxels.fill(0)
        add_ranked(self._voxels[0], window.x, window.y, window.p, imbalance)
        return self._remember(self._voxels, *self._memories)[:-1], tally


class _Graph:
    def __init__(self, file: Path, weights: dict[str, np.ndarray], rows: int, columns: int) -> None:
        options = onnxruntime.SessionOptions()
        for k in layout.STRIDES:  # with the sizes fixed, the cosine bases are worked out once
            for name, count in {"rows": rows, "columns": columns}.items():
                options.add_free_dimension_override_by_name(
                    f"{k}*{name}" if k > 1 else name, k * count
                )
        options.intra_op_num_threads = _thread_count()
        # Between calls the cores belong to the other graph, the reader and the encoder.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        graph = file.read_bytes()
        self._weights = {
            name: onnxruntime.OrtValue.ortvalue_from_numpy(np.ascontiguousarray(array))
            for name, array in weights.items()
            if name.encode() in graph
        }
        options.add_external_initializers(list(self._weights), list(self._weights.values()))
        try:
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's classes share no other base
            raise RuntimeError(f"{file.name} refuses these weights") from error
        self._names = [given.name for given in self._session.get_inputs()]

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        return self._session.run(None, dict(zip(self._names, inputs, strict=True)))


def _thread_count() -> int:
    """As many as torch has, or would have if it were imported."""
    if torch := sys.modules.get("torch"):
        return min(torch.get_num_threads(), _MOST_THREADS)
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return min(int(asked) if asked.isdecimal() else numba.config.NUMBA_NUM_THREADS, _MOST_THREADS)


@kernel
def add_ranked(
    voxels: np.ndarray, x: np.ndarray, y: np.ndarray, p: np.ndarray, imbalance: float
) -> None:
    """The kernel of `pyramid.ranked_voxels`, for zeroed `voxels` and events on the sensor."""
    flat, width = voxels.reshape(-1), uint64(voxels.shape[1])
    scale, overfull = float32(2 / max(len(x), 1)), 0
    crowded = np.empty(len(x) // int(MAX_VOXEL) + 1, np.uint64)  # the pixels to clip
    for event in range(len(x)):
        ahead = uint64(min(event + 2 * LOOK_AHEAD, len(x) - 1))
        prefetch(flat, (y[ahead] * voxels.shape[1] + x[ahead]) * PLANES)
        pixel = (uint64(y[event]) * width + uint64(x[event])) * uint64(PLANES)
        position = (float32(event) + float32(0.5)) * scale
        early, sign = uint64(position > 1), float32(2) * float32(p[event]) - float32(1 + imbalance)
        late_share = sign * (position - float32(early))
        flat[pixel + early] += sign - late_share
        flat[pixel + early + uint64(1)] += late_share
        count = flat[pixel + uint64(3)] = flat[pixel + uint64(3)] + float32(1)
        if count == MAX_VOXEL + 1:
            crowded[overfull] = pixel
            overfull += 1
    for index in range(overfull):
        for place in range(crowded[index], crowded[index] + uint64(PLANES)):
            flat[place] = min(max(flat[place], -MAX_VOXEL), MAX_VOXEL)
