"""Fine-tuning a shipped model on the noise of one camera."""

import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from e2vid.events import Events
from e2vid.models.files import SHIPPED
from e2vid.recordings import Recording
from e2vid.recordings.writers import write_recording
from e2vid.training.callbacks import MODEL_FILE
from e2vid.training.cli import run
from e2vid.training.module import SCORES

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
    with TemporaryDirectory() as folder:
        seen, unseen = (str(Path(folder, f"{name}.npz")) for name in ("seen", "unseen"))
        for path, part in (seen, events[:split]), (unseen, events[split:]):
            write_recording(path, _Part(part, noise.width, noise.height))
        changes = {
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
            "trainer.max_epochs": 1,
            "trainer.devices": 1,
            "trainer.enable_progress_bar": progress,
            "trainer.enable_model_summary": False,
            "trainer.logger.init_args.save_dir": folder,
        }
        recipe = Path(folder, "changes.json")
        recipe.write_text(json.dumps(changes))
        stages = sorted(SHIPPED[model].parent.glob(f"{model}*.yaml"))
        configs = [f"--config={file}" for file in (*stages, recipe)]
        before = _scores("validate", [*configs, "--verbose=false"])
        after = _scores("fit", configs)
        shutil.copyfile(next(Path(folder).rglob(MODEL_FILE)), output)
    return before, after


def _opening(noise: Recording) -> Events:
    parts, count = [], 0
    for chunk in noise.chunks():
        parts.append(chunk)
        if (count := count + len(chunk)) >= MAX_EVENTS:
            break
    if count < MIN_EVENTS:
        raise ValueError(f"{noise.path}: {count} events are too few; record for ten seconds")
    return Events.concatenate(parts)


def _scores(subcommand: str, arguments: list[str]) -> Scores:
    logged = run(subcommand, arguments).trainer.callback_metrics
    return {name: logged[f"unseen_noise/{name}"].item() for name in SCORES}
