"""Validation on recordings with true frames, by the matched scores of `e2vid evaluate`."""

import logging
from statistics import mean
from typing import Any

from lightning import Callback, Trainer

from e2vid.evaluation.contact_sheet import ContactSheet
from e2vid.evaluation.methods import Feeding, Method
from e2vid.evaluation.protocols import MATCHED, PROTOCOLS
from e2vid.evaluation.scoring import Scorer
from e2vid.evaluation.sequences import Schedule
from e2vid.training.callbacks import sample_file, wandb_loggers


class RealFootage(Callback):
    """Logs `real/SCORE` and `real/RECORDING/SCORE`, and leaves a sheet of pictures."""

    def setup(self, trainer: Trainer, module: Any, stage: str) -> None:
        data = trainer.datamodule  # type: ignore[attr-defined]
        sources = data.validation_recordings
        self._schedules = [Schedule(s, PROTOCOLS["matched"], every=1, cuts=True) for s in sources]
        if sources:
            device = str(trainer.strategy.root_device)
            self._feeding = Feeding(device=device)
            names = [name for name in MATCHED if data.real_lpips or "lpips" not in name]
            self._scorer = Scorer(names, False, "vgg", None, "auto", device)
            for reason in self._scorer.not_measured.values():
                logging.getLogger("e2vid").warning("real/lpips is not measured: %s", reason)

    def on_validation_epoch_end(self, trainer: Trainer, module: Any) -> None:
        if not self._schedules or trainer.sanity_checking:
            return
        sheet, method, each = ContactSheet(), Method("model", "model", module.network), {}
        for schedule in self._schedules:
            (run,) = self._feeding.runs(method, schedule)
            (tally,), truth = self._scorer.score(schedule, [("the network", run)])
            sheet.add(
                schedule.source.name, truth, {f"step {trainer.global_step}": tally.thumbnails}
            )
            each[schedule.source.name] = tally.means()
        for name in self._scorer.names:
            score = name.removeprefix("matched_")
            figures = {f"real/{clip}/{score}": means[name] for clip, means in each.items()}
            module.log_dict({f"real/{score}": mean(figures.values()), **figures}, sync_dist=True)
        picture = sample_file(trainer, "real")
        if trainer.is_global_zero:
            sheet.save(picture)
            for logger in wandb_loggers(trainer):
                logger.log_image("real/samples", [str(picture)], trainer.global_step)
