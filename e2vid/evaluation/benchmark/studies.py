"""Each study is a table: it yields rows whose keys are the column headings."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from e2vid.evaluation.benchmark import costs, timing
from e2vid.evaluation.benchmark.streams import moving_edges
from e2vid.evaluation.benchmark.timing import FPS, HD, PEER, Size, milliseconds, window_times
from e2vid.models.files import load_model
from e2vid.models.network import Network
from e2vid.models.peers import FireNet, Peer
from e2vid.reconstruction.reconstructor import Reconstructor
from e2vid.simulation.esim import Esim
from e2vid.simulation.photos import read_photo, sample_photo
from e2vid.sparse import tuned
from e2vid.sparse.window import Window

Row = dict[str, Any]
EAGER_PEER = "FireNet+, PyTorch"


@dataclass
class Bench:
    """What the studies share. They run at the last of `sizes`, unless size is their subject."""

    models: list[str]
    sizes: list[Size]
    repeats: int = 15
    recordings: list[Path] = field(default_factory=list)
    _peer_times: dict[Size, np.ndarray] = field(default_factory=dict)

    def peer_times(self, size: Size) -> np.ndarray:
        if size not in self._peer_times:
            self._peer_times[size] = timing.peer_times(size, self.repeats)
        return self._peer_times[size]

    def beside_peer(self, times: np.ndarray, size: Size) -> Row:
        low, median, high = np.percentile(times, [10, 50, 90])
        speed = np.median(self.peer_times(size)) / median
        return {"ms": median, "ms, 10%": low, "ms, 90%": high, "× peer": speed}


def profile(bench: Bench) -> Iterator[Row]:
    """The paper's Table 3: one window and one frame."""
    for size in bench.sizes:
        for model in [*bench.models, EAGER_PEER, PEER]:
            network = _network(model)
            dense = isinstance(network, Peer)
            for density in (0.1,) if dense else (0.01, 0.1):
                job = _window_and_frame, model, size, density
                dense_count, count = costs.multiply_adds(
                    network, size, round(density * size.pixels)
                )
                if model == PEER:
                    times = bench.peer_times(size)
                else:
                    times = window_times(
                        network, size, density, bench.repeats // (1 + 3 * dense) + 1
                    )
                yield {
                    "model": model,
                    "size": str(size),
                    "events a pixel": density,
                    "parameters": sum(weight.numel() for weight in network.parameters()),
                    "M multiply-adds, dense": dense_count / 1e6,
                    "with sparse, at most": count / 1e6,
                    **bench.beside_peer(times, size),
                    "peak MB": costs.peak_megabytes(*job),
                }


def _network(model: str) -> Network:
    return Peer(FireNet()) if model in (PEER, EAGER_PEER) else load_model(model)


def _window_and_frame(model: str, size: Size, density: float) -> None:
    if model == PEER:
        timing.peer_times(size, 1)
    else:
        window_times(_network(model), size, density, 1)


def sparsity(bench: Bench) -> Iterator[Row]:
    """The paper's Fig. 4: one window and one frame, against the share of pixels with no event."""
    size = bench.sizes[-1]
    for density in 0.001, 0.01, 0.03, 0.1, 0.2, 0.35:
        events = moving_edges(*size, max(1, round(density * size.pixels)))
        active = len(np.unique(events.y.astype(int) * size.width + events.x)) / size.pixels
        for model in [*bench.models, PEER]:
            if model == PEER:
                times = bench.peer_times(size)
            else:
                times = window_times(load_model(model), size, density, bench.repeats)
            row = {"model": model, "events a pixel": density, "sparsity, %": 100 * (1 - active)}
            yield row | bench.beside_peer(times, size)


def stream(bench: Bench) -> Iterator[Row]:
    """25 frames a second on each model's own windows, and the rate that it just keeps up with."""
    size = bench.sizes[-1]
    scale = size.pixels / HD.pixels
    for model in bench.models:
        delays = partial(_delays, load_model(model), size, 3 * bench.repeats)
        few = partial(_delays, load_model(model), size, bench.repeats)
        sustainable = _sustainable_rate(few, 0.05 * scale, 50 * scale)
        for rate in 1 * scale, 5 * scale, 25 * scale:
            times = delays(rate)
            yield {
                "model": model,
                "M events a second": rate,
                "mean delay, ms": times.mean(),
                "worst delay, ms": times.max(),
                "× real time": 1e3 / FPS / times.mean(),
                "× peer": np.median(bench.peer_times(size)) / times.mean(),
                "sustains, M events a second": sustainable,
            }


def _delays(network: Network, size: Size, frames: int, millions_a_second: float) -> np.ndarray:
    events = max(1, round(1e6 * millions_a_second / FPS))
    return timing.frame_times(Reconstructor(*size, network), events, frames)


def _sustainable_rate(delays: Callable[[float], np.ndarray], low: float, high: float) -> float:
    """By bisection, in millions of events a second; 0 if none was kept up with."""
    best = 0.0
    for _ in range(7):
        rate = (low * high) ** 0.5
        if delays(rate).mean() <= 1e3 / FPS:
            low = best = rate
        else:
            high = rate
    return best


def scaling(bench: Bench) -> Iterator[Row]:
    """A window against its events and a frame against the pixels, on sensors of four sizes."""
    width, height = bench.sizes[-1]
    for model in bench.models:
        network = load_model(model)
        for size in (Size(width * k // 4, height * k // 4) for k in (1, 2, 4, 6)):
            for events in (max(1, width * height // share) for share in (1000, 300, 100, 30)):
                camera = Reconstructor(*size, network, events / size.pixels)
                windows = timing.frame_times(camera, events, bench.repeats, images=False)
                frames = milliseconds(Reconstructor.image, [camera] * (3 + bench.repeats))
                yield {
                    "model": model,
                    "size": str(size),
                    "megapixels": size.pixels / 1e6,
                    "events": events,
                    "window, ms": np.median(windows),
                    "frame, ms": np.median(frames),
                }


@torch.inference_mode()
def kernels(bench: Bench) -> Iterator[Row]:
    """A 32→32 submanifold layer with GELU on one thread and on all, beside the machine's peak."""
    size, most, runs = bench.sizes[-1], torch.get_num_threads(), range(3 + bench.repeats)
    weight, bias = torch.rand(9, 32, 32), torch.rand(32)
    try:
        for threads in sorted({1, most}):
            torch.set_num_threads(threads)
            peak = timing.peak_gflops(bench.repeats)
            for density in 0.01, 0.1:
                events = moving_edges(*size, max(1, round(density * size.pixels)))
                sites, _ = tuned.voxelise(Window.of([events], size.height, size.width), 5)
                layer = partial(tuned.submanifold_gelu, sites=sites, weight=weight, bias=bias)
                features = [torch.rand(len(sites.cells), 32)] * len(runs)
                time_ms = np.median(milliseconds(layer, features))
                speed = 2e-6 * int((sites.neighbours >= 0).sum()) * weight[0].numel() / time_ms
                yield {
                    "threads": threads,
                    "events a pixel": density,
                    "ms": time_ms,
                    "GFLOP/s": speed,
                    "peak, GFLOP/s": peak,
                    "share, %": 100 * speed / peak,
                }
    finally:
        torch.set_num_threads(most)


def simulator(bench: Bench) -> Iterator[Row]:
    """ESIM on one core, from the frames of a photo that moves a pixel a frame to sorted events."""
    levels = np.log(read_photo(sample_photo("camera.png")) / np.float32(255) + np.float32(1e-3))
    for size in bench.sizes:
        tiled = np.pad(levels, ((0, size.height), (0, size.width + 24)), "symmetric")
        frames = np.stack([tiled[128:, k:][: size.height, : size.width] for k in range(24)])
        for threshold in 0.1, 0.2, 0.4:
            speeds = []
            for _ in range(3):
                started = time.perf_counter()
                sensor = Esim(frames[0], 0, threshold, threshold)
                count = len(sensor.watch(frames[1:], 1000 * np.arange(1, len(frames))))
                speeds.append(count / (time.perf_counter() - started) / 1e6)
            yield {
                "size": str(size),
                "threshold": threshold,
                "events a pixel and frame": count / frames[1:].size,
                "M events a second": np.median(speeds),
            }
