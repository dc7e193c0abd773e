"""The LightningDataModule for any stereo source."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from torch.utils.data import DataLoader, Dataset, Subset

from e2vid.stereo.data.samples import Sample, Samples, Source
from e2vid.stereo.inputs import Inputs
from e2vid.training.seeded import SeededData


class StereoData(SeededData):
    """
    Args:
        source: simulated layers, MVSEC or DSEC.
        also_validate: a second source to score, such as Middlebury's pairs.
        crop: height and width of the training samples.
        batch_size: on each device.
        batches_per_epoch: null for one pass over the training samples.
        workers: processes that load. 0 loads in the training process.
        seed: the command line sets it to `seed_everything`.
    """

    def __init__(
        self,
        source: Source,
        also_validate: Source | None = None,
        crop: tuple[int, int] = (256, 336),
        batch_size: int = 4,
        batches_per_epoch: int | None = None,
        workers: int = 0,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self.source, self.also_validate, self.crop = source, also_validate, crop
        self.batch_size, self.batches_per_epoch = batch_size, batches_per_epoch
        self.workers, self.seed = workers, seed

    def train_dataloader(self) -> DataLoader[Sample]:
        samples = self.source.samples("train", self._inputs())
        _, ranks = self.share
        count = self.batch_size * (
            self.batches_per_epoch or len(samples) // self.batch_size // ranks
        )
        order = _Draws(self, len(samples), count)
        crops = _Crops(samples, self.crop)
        return DataLoader(crops, self.batch_size, sampler=order, num_workers=self.workers)

    def val_dataloader(self) -> list[DataLoader[Sample]]:
        return self._in_full("validate")

    def test_dataloader(self) -> list[DataLoader[Sample]]:
        return self._in_full("test")

    def _in_full(self, part: str) -> list[DataLoader[Sample]]:
        rank, ranks = self.share
        sources = filter(None, [self.source, self.also_validate])
        sets: list[Any] = [source.samples(part, self._inputs()) for source in sources]
        shares = [Subset(samples, range(rank, len(samples), ranks)) for samples in sets]
        return [DataLoader(share, num_workers=self.workers) for share in shares]

    def _inputs(self) -> Inputs | None:
        """Only what the network in training will read is made."""
        assert self.trainer
        network: Any = self.trainer.lightning_module.network
        return Inputs(network.bins, network.picture) if network.bins else None


@dataclass
class _Draws:
    """(sample, seed of its crop) in an order that differs for each seed, epoch and rank."""

    data: StereoData
    samples: int
    count: int

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Any:
        rank, ranks = self.data.share
        rng = np.random.default_rng([self.data.seed, self.data.step])
        order = np.resize(rng.permutation(self.samples), (self.count, ranks))
        seeds = rng.integers(2**63, size=order.shape)
        return zip(*(a[:, rank].tolist() for a in (order, seeds)), strict=True)


@dataclass
class _Crops(Dataset[Sample]):
    samples: Samples
    size: tuple[int, int]

    def __getitem__(self, draw: tuple[int, int]) -> Sample:
        return self.samples[draw[0]].cropped(np.random.default_rng(draw[1]), *self.size)
