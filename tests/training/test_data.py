import hashlib
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from e2vid.simulation.noise import NoiseSettings
from e2vid.simulation.simulator import SimulatorSettings
from e2vid.training.data import SimulatedData

SMALL = SimulatorSettings(height=24, width=32)


def data(rank=0, step=0, **options):
    options = {"training": SMALL, "validation": SMALL, "batches_per_epoch": 4, **options}
    module = SimulatedData(validation_sequences=2, validation_windows=3, **options)
    module.trainer = SimpleNamespace(global_rank=rank, global_step=step, world_size=1)
    return module


def digests(loader):
    return [
        hashlib.sha1(
            batch.frames.numpy().tobytes() + batch.windows[-1].t.numpy().tobytes()
        ).digest()
        for batch in loader
    ]


def test_a_batch_has_25_windows_and_their_true_pictures():
    batch = next(iter(data().train_dataloader()))
    assert batch.frames.shape == (25, 2, 1, 24, 32)
    assert [window.batch_size for window in batch.windows] == [2] * 25


def test_sequences_repeat_with_the_seed_and_differ_between_seeds_ranks_and_epochs():
    first = digests(data().train_dataloader())
    assert digests(data().train_dataloader()) == first
    others = [digests(d.train_dataloader()) for d in (data(seed=1), data(rank=1), data(step=4))]
    assert len({digest for epoch in [first, *others] for digest in epoch}) == 16


def test_larger_scenes_come_in_smaller_batches():
    batches = data(batch_size=4, windows=1, streams=2, scales=(1, 2)).train_dataloader()
    assert [batch.frames.shape[1:] for batch in batches] == [(4, 1, 24, 32), (1, 1, 48, 64)] * 2


def test_workers_make_different_sequences():
    assert len(set(digests(data(workers=2).train_dataloader()))) == 4


def test_validation_ignores_the_training_options():
    quiet = SimulatorSettings(height=16, width=16, noise=NoiseSettings(synthetic_share=0))
    other = data(seed=5, training=quiet, batch_size=1)
    assert digests(other.val_dataloader()[0]) == digests(data().val_dataloader()[0])


def test_validation_has_photos_of_its_own(tmp_path):
    for level in range(40):
        cv2.imwrite(str(tmp_path / f"{level}.png"), np.full((8, 8), 6 * level, np.uint8))
    module = data(day_photos=tmp_path, batches_per_epoch=20, windows=1)

    def levels(loader):
        firsts = (batch.frames[0, :, 0].flatten(1).mode().values for batch in loader)
        return {round(255 * value.item(), 2) for values in firsts for value in values}

    training, validation = levels(module.train_dataloader()), levels(module.val_dataloader()[0])
    assert len(training) > 15
    assert validation
    assert not training & validation


@pytest.mark.parametrize("option", ["day_photos", "night_photos", "noise"])
@pytest.mark.parametrize("folder", ["", "missing"])
def test_a_missing_or_empty_folder_names_its_option(tmp_path, option, folder):
    recorded = SimulatorSettings(noise=NoiseSettings("stretched" if option == "noise" else "none"))
    value = [tmp_path / folder] if option == "noise" else tmp_path / folder
    with pytest.raises((ValueError, FileNotFoundError), match=rf"data\.{option}"):
        data(training=recorded, **{option: value})
