"""What a network costs besides time: multiply-adds and memory."""

import copy
import multiprocessing
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import psutil
import torch
from torch.utils.flop_counter import FlopCounterMode

from e2vid.evaluation.benchmark.streams import moving_edges
from e2vid.evaluation.benchmark.timing import Size
from e2vid.models.network import Network
from e2vid.sparse.window import Window


@torch.no_grad()
def multiply_adds(network: Network, size: Size, events: int) -> tuple[int, int]:
    """Of one step, in its dense convolutions and in all.

    The sparse layers are counted in their plain form, with a site for each event and all nine
    taps for each site, so the kernels do fewer.
    """
    network = copy.deepcopy(network)
    if hasattr(network, "backend"):
        network.backend = "plain"  # type: ignore[assignment]
    window = Window.of([moving_edges(*size, events)], size.height, size.width)
    state = network.step(network.initial_state(1, size.height, size.width), window)
    with FlopCounterMode(display=False) as counter:
        network.step(state, window)
    counts = counter.get_flop_counts().get("Global", {})
    return counts.get(torch.ops.aten.convolution, 0) // 2, sum(counts.values()) // 2


def peak_megabytes(function: Callable[..., object], *arguments: Any) -> float:
    """The most memory that a new process holds while it imports and runs `function`."""
    child = multiprocessing.get_context("spawn").Process(target=function, args=arguments)
    child.start()
    peak = _watch(child.pid, child.is_alive)
    child.join()
    if child.exitcode:
        raise OSError(f"the process that measures memory ended with status {child.exitcode}")
    return peak


def command_megabytes(words: Sequence[str]) -> float:
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        return _watch(child.pid, lambda: child.poll() is None)


def _watch(pid: int | None, is_alive: Callable[[], bool]) -> float:
    watched, peak = psutil.Process(pid), 0
    with suppress(psutil.NoSuchProcess):
        while is_alive():
            peak = max(peak, watched.memory_info().rss)
            time.sleep(0.002)
    return peak / 1e6
