"""Batches of simulated sequences, made on the fly."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice, repeat
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import IterableDataset, get_worker_info

from e2vid.recordings import Recording
from e2vid.simulation.chance import Range, log_uniform
from e2vid.simulation.noise import NoiseClip
from e2vid.simulation.photos import Album
from e2vid.simulation.takes import Footage, Take, TakeSettings
from e2vid.sparse.window import Window
from e2vid.training.recorded import Playback

_Sequences = Iterator[tuple[Footage, bool]]  # each with whether it starts a take


class Batch(NamedTuple):
    """B sequences of T windows. Each goes on from the previous batch of the same stream."""

    windows: list[Window]
    frames: Tensor  # (T, B, 1, H, W) float32, the truth at the end of each window
    fresh: Tensor  # (B,) bool, sequences that start a new take
    stream: int

    @property
    def size(self) -> int:
        return len(self.fresh)


def batch_of(footage: Sequence[Footage], fresh: Sequence[bool], stream: int = 0) -> Batch:
    frames = torch.from_numpy(np.stack([item.frames for item in footage], 1))[:, :, None]
    steps = zip(*(item.windows for item in footage), strict=True)
    windows = [Window.of(samples, *frames.shape[-2:]) for samples in steps]
    return Batch(windows, frames, torch.tensor(fresh), stream)


@dataclass
class SimulatedBatches(IterableDataset[Batch]):
    """`count` batches, which depend only on `seeds` and on which worker makes them."""

    album: Album
    noise_clips: Sequence[NoiseClip]
    take: TakeSettings
    batch_size: int
    windows: int
    count: int
    seeds: tuple[int, ...]
    sequences_per_take: Range = (1, 1)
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
            stream = number % self.streams
            footage, fresh = zip(*map(next, streams[stream]), strict=True)
            yield batch_of(footage, fresh, index * self.streams + stream)

    def _stream(self, rng: np.random.Generator, scale: float) -> list[_Sequences]:
        count = max(1, round(self.batch_size / scale**2))
        return [self._sequences(rng, self.take.scaled(scale)) for _ in range(count)]

    def _sequences(self, rng: np.random.Generator, settings: TakeSettings) -> _Sequences:
        playback = Playback(rng, self.recordings, settings.height, settings.width)
        while True:
            if self.recordings and rng.random() < self.recording_share:
                sequences = playback.take(self.windows)
            else:
                take = Take(rng, self.album, settings, self.noise_clips)
                sequences = map(take.sequence, repeat(self.windows))
            length = round(log_uniform(rng, self.sequences_per_take))
            for position, footage in enumerate(islice(sequences, length)):
                yield footage, position == 0
