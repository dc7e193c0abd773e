"""The LightningDataModule: photos and noise in, batches of sequences out."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import DataLoader

from e2vid.evaluation.sequences import Source, find_sources
from e2vid.recordings import Recording, find_recordings
from e2vid.simulation.noise import NoiseClip, NoiseSettings
from e2vid.simulation.photos import photo_split
from e2vid.simulation.sampling import Range
from e2vid.simulation.simulator import SimulatorSettings
from e2vid.training.batches import Batch, SimulatedBatches
from e2vid.training.recorded import with_frames
from e2vid.training.seeded import SeededData
from e2vid.training.testing import TestSettings

_TRAINING, _VALIDATION = 0, 1  # keep the two sets' random streams apart
Paths = list[Path] | Path | None


class SimulatedData(SeededData):
    """Sequences simulated on the fly, different for each seed, rank, worker and epoch.

    Args:
        day_photos: a folder of photos, such as COCO's train2017. Null for a few built-in ones.
        night_photos: a folder of night photos. Null for none.
        noise: recordings of a covered or still camera, or folders of them.
        recordings: recordings with true frames to train on too, such as event_cnn_minimal's.
        recording_share: scenes that are crops of those recordings, not simulated.
        training: what training scenes, sensors and noise are drawn from.
        batch_size: sequences in a batch, on each device.
        windows: windows in a sequence, which is how far gradients go back.
        sequences_per_scene: how many sequences a scene and the network's state last for.
        streams: batches of scenes that are simulated in turn, so that successive steps differ more.
        scales: the streams take these in turn. Scenes are that many times as wide and as high,
            and fewer, so that a batch keeps its pixels. Large ones teach large-scale brightness.
        batches_per_epoch: steps between validations and checkpoints. Scenes restart with an epoch.
        workers: processes that simulate. 0 simulates in the training process.
        seed: for the training data. The command line sets it to `seed_everything`.
        validation: like `training`, for the validation set, which no training option changes.
        also_validate: more sets like it, each logged under its name.
        validation_share: of the photos in each folder, which training never sees.
        unseen_noise: recordings not trained on. A second validation set has their noise alone.
        validation_sequences: the size of that set.
        validation_windows: windows in each of its sequences.
        validation_recordings: recordings with true frames, folders of them, or suite:NAME. Each
            validation logs their matched scores as real/…, and the best checkpoint follows those.
        real_lpips: whether those scores include LPIPS, which takes most of their time.
        test: the recordings and the protocol of `e2vid test`.
    """

    def __init__(
        self,
        day_photos: Path | None = None,
        night_photos: Path | None = None,
        noise: Paths = None,
        recordings: Paths = None,
        recording_share: float = 0.5,
        training: SimulatorSettings = SimulatorSettings(),  # noqa: B008 (frozen)
        batch_size: int = 2,
        windows: int = 25,
        sequences_per_scene: Range = (1, 1),
        streams: int = 1,
        scales: tuple[float, ...] = (1.0,),
        batches_per_epoch: int = 250,
        workers: int = 0,
        seed: int = 0,
        validation: SimulatorSettings = SimulatorSettings(),  # noqa: B008 (frozen)
        also_validate: dict[str, SimulatorSettings] | None = None,
        validation_share: float = 0.05,
        unseen_noise: Paths = None,
        validation_sequences: int = 16,
        validation_windows: int = 50,
        validation_recordings: Paths = None,
        real_lpips: bool = True,
        test: TestSettings = TestSettings(),  # noqa: B008 (frozen)
    ) -> None:
        super().__init__()
        counts = {
            "batch_size": batch_size,
            "windows": windows,
            "sequences_per_scene": min(sequences_per_scene),
            "streams": streams,
            "scales": min(scales, default=0),
            "batches_per_epoch": batches_per_epoch,
            "validation_sequences": validation_sequences,
            "validation_windows": validation_windows,
        }
        for option, count in counts.items():
            if count < 1:
                raise ValueError(f"data.{option} must be at least 1, not {count}")
        if not 0 < validation_share < 1:
            raise ValueError(
                f"data.validation_share must lie between 0 and 1, not {validation_share}"
            )
        self.workers, self.seed, self.real_lpips, self.test = workers, seed, real_lpips, test
        training_photos, validation_photos = photo_split(
            day_photos, night_photos, "data.day_photos", validation_share
        )
        others = also_validate or {}
        named = {f"also_validate.{name}": settings for name, settings in others.items()}
        clips = _noise_clips(noise, {"training": training, "validation": validation, **named})
        largest = training.scaled(max(scales))
        self.training_set = SimulatedBatches(
            training_photos, clips, training, batch_size, windows, batches_per_epoch,
            seeds=(), sequences_per_scene=sequences_per_scene, streams=streams, scales=scales,
            recordings=_opened(recordings, "recordings", partial(with_frames, crop=largest)),
            recording_share=recording_share,
        )  # fmt: skip
        seen = SimulatedBatches(
            validation_photos, clips, validation, 1, validation_windows, validation_sequences,
            seeds=(_VALIDATION,),
        )  # fmt: skip
        self.validation_sets = {"val": seen} | {
            n: replace(seen, settings=s) for n, s in others.items()
        }
        if unseen_noise:
            recorded_alone = replace(validation, noise=NoiseSettings("true_rate", 0))
            unseen = _opened(unseen_noise, "unseen_noise", NoiseClip)
            self.validation_sets["unseen_noise"] = replace(
                seen, noise_clips=unseen, settings=recorded_alone
            )
        self.validation_recordings = _held_out(validation_recordings, self.training_set.recordings)

    def train_dataloader(self) -> DataLoader[Batch]:
        def seeds() -> tuple[int, ...]:
            return _TRAINING, self.seed, self.share[0], self.step

        return _ReseedingLoader(self.training_set, seeds, self.workers)

    def val_dataloader(self) -> list[DataLoader[Batch]]:
        rank, ranks = self.share
        if self.validation_sets["val"].count < ranks:
            raise ValueError(f"data.validation_sequences must be at least the {ranks} devices")
        shares: list[Any] = [
            list(islice(s, rank, None, ranks)) for s in self.validation_sets.values()
        ]
        return [DataLoader(share, batch_size=None, collate_fn=_as_it_is) for share in shares]

    def test_dataloader(self) -> DataLoader[Any]:
        """One batch, the settings: scoring streams the recordings itself."""
        batches: Any = [asdict(self.test)]
        return DataLoader(batches, batch_size=None, collate_fn=_as_it_is)


class _ReseedingLoader(DataLoader[Batch]):
    def __init__(
        self, batches: SimulatedBatches, seeds: Callable[[], tuple[int, ...]], workers: int
    ) -> None:
        super().__init__(
            batches,
            None,
            num_workers=workers,
            collate_fn=_as_it_is,
            pin_memory=workers > 0 and torch.cuda.is_available(),
        )
        self._batches, self._seeds = batches, seeds

    def __len__(self) -> int:
        return self._batches.count

    def __iter__(self) -> Iterator[Batch]:  # type: ignore[override]
        self._batches.seeds = self._seeds()
        return super().__iter__()


def _as_it_is(batch: Any) -> Any:
    return batch


def _noise_clips(sources: Paths, sets: dict[str, SimulatorSettings]) -> list[NoiseClip]:
    users = [name for name, settings in sets.items() if settings.noise.recorded != "none"]
    if not users:
        return []
    if not sources:
        raise ValueError(
            f"data.noise: name a recording, or set data.{users[0]}.noise.recorded: none"
        )
    return _opened(sources, "noise", NoiseClip)


def _opened(sources: Paths, option: str, open_one: Callable[[Path], Any]) -> list[Any]:
    with _listed(sources, option) as paths:
        return [open_one(path) for source in paths for path in find_recordings(source)]


def _held_out(sources: Paths, trained_on: Sequence[Recording]) -> list[Source]:
    with _listed(sources, "validation_recordings") as paths:
        found = find_sources(map(str, paths)) if paths else []
        for path in (source.recording.path for source in found):
            if any(path.exists() and path.samefile(recording.path) for recording in trained_on):
                raise ValueError(f"{path} is in data.recordings too; validate on others")
        return found


@contextmanager
def _listed(sources: Paths, option: str) -> Iterator[list[Path]]:
    """Errors in the block name the option."""
    try:
        yield [sources] if isinstance(sources, Path) else sources or []
    except (OSError, ValueError) as error:
        raise ValueError(f"data.{option}: {error}") from error
