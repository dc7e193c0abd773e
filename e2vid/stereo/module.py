"""Both stages of IED²S: the teacher alone, then the student beside it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, cast

import torch
import torch.nn.functional as F
from lightning import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn
from torchmetrics import MeanMetric

from e2vid.models.files import DESCRIPTION_KEY
from e2vid.stereo import losses, metrics
from e2vid.stereo.data.samples import ALIGNED, Sample
from e2vid.stereo.files import describe, load_stereo
from e2vid.stereo.network import Matching, StereoNetwork, at_pixels, expected, logits
from e2vid.training.soap import Soap

_SETS = ("val", "also", "test")
_FIRST_LAYER = "extractor.stem.0.0.weight"


class Distillation(LightningModule):
    """
    Args:
        network: the branch to train: a teacher (no bins, the camera's picture) or a student.
        teacher: the first stage's model file. The student starts from its weights.
        freeze_teacher: the paper goes on training it.
        weights: of the distillation terms. With all at 0 the teacher is only a starting point.
        optimiser: either follows a cosine from `learning_rate` to 0.
        initial_weights: a model file of the same network to go on from.
    """

    def __init__(
        self,
        network: StereoNetwork,
        teacher: Path | None = None,
        freeze_teacher: bool = False,
        weights: losses.Weights = losses.Weights(),  # noqa: B008 (frozen)
        optimiser: Literal["adam", "soap"] = "adam",
        learning_rate: float = 1e-3,
        initial_weights: str | None = None,
    ) -> None:
        super().__init__()
        self.network, self.freeze_teacher = network, freeze_teacher
        self.optimiser, self.learning_rate = optimiser, learning_rate
        self.weights = {name: w for name, w in vars(weights).items() if w and teacher}
        self.teacher = None
        if teacher:
            taught = load_stereo(teacher)
            _start_from(network, taught, "teacher")
            if self.weights.keys() - {"consistency"}:
                taught.max_disparity = network.max_disparity
                self.teacher = taught.train(not freeze_teacher).requires_grad_(not freeze_teacher)
        if initial_weights:
            _start_from(network, load_stereo(initial_weights), "initial_weights")
        sides = 2 if "context" in self.weights else 0
        self.contexts = nn.ModuleList(losses.GlobalContext(2 * network.width) for _ in range(sides))
        self.means = nn.ModuleDict(
            {f"{s}/{n}": MeanMetric() for s in _SETS for n in metrics.SCORES}
        )

    def training_step(self, batch: Sample) -> Tensor:
        own = _match(self.network, batch)
        own_logits, heads = _regress(own.scores, batch)
        terms = {
            "disparity": losses.disparity_loss(heads, batch.disparity, self.network.max_disparity)
        }
        measures = {
            "consistency": lambda: losses.consistency_loss(heads[-1], batch.images, batch.offsets)
        }
        if self.teacher:
            taught = _match(self.teacher, batch)
            scores = taught.scores[-1:] if self.freeze_teacher else taught.scores
            taught_logits, taught_heads = _regress(scores, batch)
            if not self.freeze_teacher:
                limit = self.teacher.max_disparity
                terms["teacher"] = losses.disparity_loss(taught_heads, batch.disparity, limit)
            measures |= self._distillation(own, own_logits, taught, taught_logits)
        terms |= {name: weight * measures[name]() for name, weight in self.weights.items()}
        terms["loss"] = torch.stack(list(terms.values())).sum()
        logged = {f"train/{name}": value for name, value in terms.items()}
        self.log_dict(logged, on_step=False, on_epoch=True, batch_size=batch.size, sync_dist=True)
        return terms["loss"]

    def _distillation(
        self, own: Matching, own_logits: Tensor, taught: Matching, taught_logits: Tensor
    ) -> dict[str, Callable[[], Tensor]]:
        student, teacher = losses.slices(own.volume), losses.slices(taught.volume.detach())
        return {
            "context": lambda: F.mse_loss(self.contexts[0](student), self.contexts[1](teacher)),
            "focal": lambda: losses.focal_loss(student, teacher),
            "deep": lambda: F.mse_loss(own.deep.float(), taught.deep.detach().float()),
            "logit": lambda: losses.logit_loss(own_logits, taught_logits.detach()),
        }

    def validation_step(self, batch: Sample, batch_idx: int, dataloader_idx: int = 0) -> None:
        self._score(batch, "also" if dataloader_idx else "val")

    def test_step(self, batch: Sample, batch_idx: int, dataloader_idx: int = 0) -> None:
        self._score(batch, "also" if dataloader_idx else "test")

    def _score(self, batch: Sample, prefix: str) -> None:
        _, (disparity,) = _regress(_match(self.network, batch).scores[-1:], batch)
        found = metrics.scores(disparity[0], batch.disparity[0], float(batch.focal_baseline))
        for name, value in found.items():
            mean = cast(MeanMetric, self.means[f"{prefix}/{name}"])
            mean.update(value)
            self.log(f"{prefix}/{name}", mean, batch_size=1, add_dataloader_idx=False)

    def configure_optimizers(self) -> OptimizerLRScheduler:
        kind = Soap if self.optimiser == "soap" else torch.optim.Adam
        learning = [weight for weight in self.parameters() if weight.requires_grad]
        optimiser = kind(learning, lr=self.learning_rate, weight_decay=0)
        steps = int(self.trainer.estimated_stepping_batches)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint[DESCRIPTION_KEY] = self.description()

    def description(self) -> dict[str, Any]:
        return describe(self.network)


def _match(network: StereoNetwork, batch: Sample) -> Matching:
    if network.bins:
        return network(batch.events)
    aligned = bool((batch.offsets == batch.offsets.new_tensor(ALIGNED)).all())
    return network(batch.images[:, :, None], None if aligned else batch.offsets)


def _regress(scores: list[Tensor], batch: Sample) -> tuple[Tensor, list[Tensor]]:
    """The last head's logits, and each head's disparity."""
    each = [logits(at_pixels(score, *batch.disparity.shape[-2:])) for score in scores]
    return each[-1], [expected(head) for head in each]


def _start_from(network: StereoNetwork, other: StereoNetwork, option: str) -> None:
    """All weights but a first layer that differs. A picture's filters carry over there too."""
    weights, first = other.state_dict(), network.state_dict()[_FIRST_LAYER].clone()
    try:
        if first.shape != weights[_FIRST_LAYER].shape:
            if network.picture != "none" and other.picture != "none":
                first *= 0.01
                first[:, -1] = weights[_FIRST_LAYER][:, -1]
            weights[_FIRST_LAYER] = first
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise ValueError(
            f"model.{option}: its width and blocks differ from the network's"
        ) from error
