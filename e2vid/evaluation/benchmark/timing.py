"""The clocks: ours through `Reconstructor`, and the peer's network alone."""

import time
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch

from e2vid.evaluation.benchmark.streams import moving_edges
from e2vid.models.export import traced
from e2vid.models.network import Network
from e2vid.models.peers import FireNet
from e2vid.reconstruction.reconstructor import Reconstructor

WARM_UP = 3
FPS = 25
PEER = "FireNet+, ONNX Runtime"


class Size(NamedTuple):
    width: int
    height: int

    @property
    def pixels(self) -> int:
        return self.width * self.height

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"


HD = Size(1280, 720)


def milliseconds(call: Callable[..., object], inputs: Iterable[Any]) -> np.ndarray:
    """The time of `call` on each input but the first `WARM_UP`."""
    times = []
    for value in inputs:
        started = time.perf_counter()
        call(value)
        times.append(1e3 * (time.perf_counter() - started))
    return np.array(times[WARM_UP:])


def frame_times(camera: Reconstructor, events: int, frames: int, images: bool = True) -> np.ndarray:
    """Milliseconds from the start of a `push` of `events` to its picture, at `FPS`."""
    stream = moving_edges(camera.width, camera.height, events * (WARM_UP + frames), events * FPS)

    def push_and_look(start: int) -> None:
        camera.push(stream[start : start + events])
        if images:
            camera.image()

    return milliseconds(push_and_look, range(0, len(stream), events))


def window_times(
    network: Network, size: Size, events_per_pixel: float, repeats: int, images: bool = True
) -> np.ndarray:
    """Milliseconds for one whole window and one frame."""
    camera = Reconstructor(*size, network, events_per_pixel)
    return frame_times(camera, max(1, round(events_per_pixel * size.pixels)), repeats, images)


def peak_gflops(repeats: int) -> float:
    """Of a wide dense convolution. Torch's matrix product leaves AVX-512 unused on AMD."""
    planes, weight = (
        torch.rand(n, side, side, 256).movedim(3, 1) for n, side in ((1, 66), (256, 3))
    )
    times = milliseconds(lambda _: torch.conv2d(planes, weight), range(WARM_UP + repeats))
    return 2e-6 * 64**2 * weight.numel() / times.min()


def peer_times(size: Size, repeats: int) -> np.ndarray:
    """Milliseconds for FireNet+'s layers on ONNX Runtime, without making its voxels."""
    try:
        import onnxruntime
    except ImportError as error:
        raise ImportError("the peer needs the extra: pip install '.[bench]'") from error
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(_firenet_graph(size), options)
    names = [given.name for given in session.get_inputs()]
    voxels, *state = (tensor.numpy() for tensor in _firenet_inputs(size))

    def step(_: int) -> None:
        state[:] = session.run(None, dict(zip(names, [voxels, *state], strict=True)))[1:]

    return milliseconds(step, range(WARM_UP + repeats))


def _firenet_inputs(size: Size) -> tuple[torch.Tensor, ...]:
    return tuple(torch.rand(1, channels, size.height, size.width) for channels in (5, 16, 16))


@cache
def _firenet_graph(size: Size) -> bytes:
    """With random weights, since a dense network's time does not depend on them."""
    return traced(FireNet(), _firenet_inputs(size)).SerializeToString()
