"""Batches of simulated sequences, made on the fly."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count, cycle, islice, pairwise, repeat
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import IterableDataset, get_worker_info

from e2vid.recordings import Recording
from e2vid.simulation.camera import Sample
from e2vid.simulation.noise import NoiseClip
from e2vid.simulation.photos import Photos
from e2vid.simulation.sampling import Range, log_uniform
from e2vid.simulation.simulator import Simulator, SimulatorSettings
from e2vid.sparse.window import Window
from e2vid.training.recorded import Playback

_Sequences = Iterator[tuple[Sample, bool]]  # each with whether it starts a scene


class Batch(NamedTuple):
    """B sequences of T windows. Each goes on from the previous batch of the same stream."""

    events: Window  # T × B samples in one piece, which is far cheaper to pass between processes
    bounds: list[int]  # (T + 1,) where each window's events start
    frames: Tensor  # (T, B, 1, H, W) float32, the truth at the end of each window
    fresh: Tensor  # (B,) bool, sequences that start a new scene
    stream: int

    @property
    def size(self) -> int:
        return len(self.fresh)

    @property
    def windows(self) -> list[Window]:
        x, y, t, p, offsets, height, width = self.events
        return [
            Window(
                x[a:b], y[a:b], t[a:b], p[a:b], offsets[n : n + self.size + 1] - a, height, width
            )
            for n, (a, b) in zip(count(0, self.size), pairwise(self.bounds))
        ]


def batch_of(samples: Sequence[Sample], fresh: Sequence[bool], stream: int = 0) -> Batch:
    frames = torch.from_numpy(np.stack([sample.frames for sample in samples], 1))[:, :, None]
    steps = zip(*(sample.windows for sample in samples), strict=True)
    events = Window.of(list(chain.from_iterable(steps)), *frames.shape[-2:])
    bounds = events.offsets[:: len(samples)].tolist()
    return Batch(events, bounds, frames, torch.tensor(fresh), stream)


@dataclass
class SimulatedBatches(IterableDataset[Batch]):
    """`count` batches, which depend only on `seeds` and on which worker makes them."""

    photos: Photos
    noise_clips: Sequence[NoiseClip]
    settings: SimulatorSettings
    batch_size: int
    windows: int
    count: int
    seeds: tuple[int, ...]
    sequences_per_scene: Range = (1, 1)
    streams: int = 1
    scales: Sequence[float] = (1,)
    recordings: Sequence[Recording] = ()
    recording_share: float = 0.0

    def __iter__(self) -> Iterator[Batch]:
        worker = get_worker_info()
        index, workers = (worker.id, worker.num_workers) if worker else (0, 1)
        rng = np.random.default_rng([*self.seeds, index])
        streams = [self._stream(rng, scale) for scale in islice(cycle(self.scales), self.streams)]
        for number in range(len(range(index, self.count, workers))):
            stream = (number + index) % self.streams  # or all workers would give one size in a row
            samples, fresh = zip(*map(next, streams[stream]), strict=True)
            yield batch_of(samples, fresh, index * self.streams + stream)

    def _stream(self, rng: np.random.Generator, scale: float) -> list[_Sequences]:
        scenes = max(1, round(self.batch_size / scale**2))
        return [self._sequences(rng, self.settings.scaled(scale)) for _ in range(scenes)]

    def _sequences(self, rng: np.random.Generator, settings: SimulatorSettings) -> _Sequences:
        playback = Playback(rng, self.recordings, settings.height, settings.width)
        while True:
            if self.recordings and rng.random() < self.recording_share:
                sequences = playback.crop(self.windows)
            else:
                simulator = Simulator(rng, self.photos, settings, self.noise_clips)
                sequences = map(simulator.sequence, repeat(self.windows))
            length = round(log_uniform(rng, self.sequences_per_scene))
            for position, sample in enumerate(islice(sequences, length)):
                yield sample, position == 0
