"""Fine-tuning a shipped model on the noise of one camera."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml
from jsonargparse import ArgumentParser, Namespace
from lightning import Trainer

from e2vid.events import Events
from e2vid.models.files import SHIPPED, save_model
from e2vid.recordings import Recording
from e2vid.recordings.writers import write_recording
from e2vid.training.advice import without_advice
from e2vid.training.data import SimulatedData
from e2vid.training.module import SCORES, Reconstruction

MAX_EVENTS = 30_000_000  # the rest of a longer recording adds nothing
MIN_EVENTS = 1000
HELD_OUT_SHARE = 0.25
VALIDATION_SEQUENCES = 24

Scores = dict[str, float]


@dataclass
class _Part(Recording):
    events: Events
    width: int
    height: int

    def chunks(self) -> Iterator[Events]:
        yield self.events


def adapt(
    noise: Recording, model: str, output: Path, steps: int, photos: Path | None, progress: bool
) -> tuple[Scores, Scores]:
    """Writes the model, and returns its scores before and after, under the noise's last quarter."""
    events = _opening(noise)
    split = round(len(events) * (1 - HELD_OUT_SHARE))
    with TemporaryDirectory() as folder, without_advice():
        seen, unseen = (str(Path(folder, f"{name}.npz")) for name in ("seen", "unseen"))
        for path, part in (seen, events[:split]), (unseen, events[split:]):
            write_recording(path, _Part(part, noise.width, noise.height))
        built = _from_recipe(
            model,
            {
                "model.initial_weights": model,
                "model.learning_rate": 2e-4,
                "model.loss.lpips": 0,  # it needs a download
                "data.day_photos": photos and str(photos),
                "data.night_photos": None,
                "data.noise": [seen],
                "data.unseen_noise": [unseen],
                "data.training.noise.synthetic_share": 0.1,
                "data.training.stop_probability": 0.3,
                "data.validation.stop_probability": 0.5,
                "data.validation_sequences": VALIDATION_SEQUENCES,
                "data.batches_per_epoch": steps,
            },
        )
        trainer = Trainer(
            devices=1,
            logger=False,
            max_epochs=1,
            gradient_clip_val=1,
            num_sanity_val_steps=0,
            enable_checkpointing=False,
            enable_model_summary=False,
            enable_progress_bar=progress,
        )
        scores = []
        for run in partial(trainer.validate, verbose=False), trainer.fit:
            run(built.model, datamodule=built.data)
            scores.append({n: trainer.callback_metrics[f"unseen_noise/{n}"].item() for n in SCORES})
    save_model(built.model.network, output, overwrite=True)
    return scores[0], scores[1]


def _from_recipe(model: str, changes: dict[str, Any]) -> Namespace:
    """The `model` and the `data` that trained a shipped model, with these changes."""
    recipe = yaml.safe_load(SHIPPED[model].with_suffix(".yaml").read_bytes())
    parser = ArgumentParser(exit_on_error=False)
    parser.add_class_arguments(Reconstruction, "model")
    parser.add_class_arguments(SimulatedData, "data")
    config = parser.parse_object({"model": recipe["model"], "data": recipe["data"]})
    return parser.instantiate(parser.parse_object(changes, config))


def _opening(noise: Recording) -> Events:
    parts, count = [], 0
    for chunk in noise.chunks():
        parts.append(chunk)
        if (count := count + len(chunk)) >= MAX_EVENTS:
            break
    if count < MIN_EVENTS:
        raise ValueError(f"{noise.path}: {count} events are too few; record for ten seconds")
    return Events.concatenate(parts)
