"""The LightningModule that trains any `Network`."""

import re
from collections.abc import Callable
from functools import partial
from itertools import accumulate
from typing import Any, Literal, cast

import torch
from lightning import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from lightning_utilities.core.apply_func import apply_to_collection, apply_to_collections
from torch import Tensor
from torch.nn import ModuleDict
from torchmetrics import MeanMetric

from e2vid.evaluation import metrics
from e2vid.models.files import DESCRIPTION_KEY, describe, load_model, read_stored
from e2vid.models.network import DenseNetwork, Network, State
from e2vid.training import testing
from e2vid.training.batches import Batch
from e2vid.training.cuda_graphs import RecordedStep
from e2vid.training.losses import Loss
from e2vid.training.soap import Soap

VALIDATE_EVERY = 5  # windows
SCORES = {"mse": metrics.mse, "ssim": metrics.ssim, "correlation": metrics.correlation}


class Reconstruction(LightningModule):
    """Back-propagation through each sequence, from the state that the one before left.

    Args:
        network: what is trained. Null for the network of `initial_weights`.
        loss: the weights of the loss's terms.
        scheme: score only a sequence's last picture, as the paper does, or many of them.
        loss_every: for many-to-many, windows between scored pictures.
        also_scored: more windows, counted from 1. The first few teach it to show a scene early.
        optimiser: either follows a one-cycle schedule.
        learning_rate: the peak of that schedule.
        warm_up: the share of the steps before that peak.
        weight_decay: decoupled, as in AdamW.
        initial_weights: a shipped model's name, a model file or a checkpoint to start from. Whole
            sub-modules that it lacks start afresh.
        trained_weights: a regular expression for the start of their names. Others stay fixed.
        cuda_graphs: on a single GPU, replay each step of a `DenseNetwork` as a CUDA graph.
    """

    def __init__(
        self,
        network: Network | None = None,
        loss: Loss = Loss(),  # noqa: B008 (frozen)
        scheme: Literal["many-to-one", "many-to-many"] = "many-to-one",
        loss_every: int = 1,
        also_scored: tuple[int, ...] = (),
        optimiser: Literal["adamw", "soap"] = "adamw",
        learning_rate: float = 1e-3,
        warm_up: float = 0.3,
        weight_decay: float = 0.01,
        initial_weights: str | None = None,
        trained_weights: str = "",
        cuda_graphs: bool = False,
    ) -> None:
        super().__init__()
        if network is None:
            if initial_weights is None:
                raise ValueError("name model.network or model.initial_weights, as a --config does")
            network = load_model(initial_weights).train()
        self.network, self.loss, self.scheme, self.loss_every = network, loss, scheme, loss_every
        self.also_scored, self.optimiser, self.learning_rate = also_scored, optimiser, learning_rate
        self.warm_up, self.weight_decay = warm_up, weight_decay
        if initial_weights is not None:
            _load_weights(network, initial_weights)
        if trained_weights:
            _train_only(network, trained_weights)
        self.cuda_graphs = cuda_graphs
        self._carried: dict[int, State] = {}
        self._recorded: dict[Any, RecordedStep] = {}
        self._replayed: RecordedStep | None = None

    def setup(self, stage: str) -> None:
        self._sets = list(self.trainer.datamodule.validation_sets)  # type: ignore[attr-defined]
        self.means = ModuleDict({f"{s}/{n}": MeanMetric() for s in self._sets for n in SCORES})

    def on_fit_start(self) -> None:
        if self.device.type == "cuda" and isinstance(self.network, DenseNetwork):
            self.network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def encode(self, batch: Batch, state: State) -> list[Any]:
        """What `unroll` takes for each window."""
        if isinstance(self.network, DenseNetwork):
            return self.network.encode(state, batch.events)
        return batch.windows

    def unroll(
        self,
        inputs: list[Any],
        frames: Tensor,
        state: State,
        every: int,
        also: tuple[int, ...] = (),
    ) -> tuple[Tensor, Tensor, list[State]]:
        """Pictures and truths (S × B, 1, H, W) of each `every`-th window, and every state."""
        network, count = self.network, len(inputs)
        scored = [n - 1 for n in range(1, count + 1) if (count - n) % every == 0 or n in also]
        step = network.update if isinstance(network, DenseNetwork) else network.step
        states = list(accumulate(inputs, step, initial=state))[1:]
        images = [network.image(states[index]) for index in scored]
        return torch.cat(images), torch.cat([frames[index] for index in scored]), states

    def _loss(
        self, loss: Loss, inputs: list[Any], frames: Tensor, state: State
    ) -> tuple[Tensor, tuple[dict[str, Tensor], State]]:
        """The sum, with its terms and the last state."""
        every = self.loss_every if self.scheme == "many-to-many" else len(inputs)
        images, truths, states = self.unroll(inputs, frames, state, every, self.also_scored)
        for draft in self.network.drafts(states[-1]):
            images, truths = torch.cat([images, draft]), torch.cat([truths, frames[-1]])
        terms = loss.terms(images, truths)
        if loss.own and states[1:]:
            own = map(self.network.own_loss, states[1:], frames[:-1], frames[1:], strict=True)
            terms["own"] = loss.own * torch.stack(list(own)).mean()
        return torch.stack(list(terms.values())).sum(), (terms, states[-1])

    def training_step(self, batch: Batch) -> Tensor:
        state = self._initial_state(batch)
        if batch.stream in self._carried:
            state = _restarted(self._carried[batch.stream], state, batch.fresh)
        loss = self.loss.at(self.global_step / self.trainer.estimated_stepping_batches)
        inputs = self.encode(batch, state), batch.frames, state
        forward: Callable[..., Any] = partial(self._loss, loss)
        if self._uses_graphs():
            if (key := (loss, batch.frames.shape)) not in self._recorded:
                weights = [weight for weight in self.parameters() if weight.requires_grad]
                self._recorded[key] = RecordedStep(forward, weights, inputs)
            forward = self._replayed = self._recorded[key]
        total, (terms, state) = forward(*inputs)
        self._carried[batch.stream] = apply_to_collection(state, Tensor, Tensor.detach)
        terms["loss"] = total
        if self.trainer.world_size > 1:  # DDP waits for every weight, even of a level left out
            terms["loss"] += 0 * sum(weight.sum() for weight in self.parameters())
        logged = {f"train/{name}": value for name, value in terms.items()}
        self.log_dict(logged, on_step=False, on_epoch=True, batch_size=batch.size, sync_dist=True)
        return terms["loss"]

    def _uses_graphs(self) -> bool:
        alone = self.trainer.world_size == self.trainer.accumulate_grad_batches == 1
        unscaled = self.trainer.precision != "16-mixed"  # which multiplies the loss afterwards
        able = self.device.type == "cuda" and isinstance(self.network, DenseNetwork)
        return self.cuda_graphs and able and alone and unscaled

    def backward(self, loss: Tensor, *arguments: Any, **options: Any) -> None:
        if self._replayed:
            return self._replayed.backward()
        super().backward(loss, *arguments, **options)

    def validation_step(self, batch: Batch, batch_idx: int, dataloader_idx: int = 0) -> Tensor:
        """Scores the sequence, and returns its pictures above their truths, (S, 2H, W)."""
        state = self._initial_state(batch)
        images, truths, _ = self.unroll(
            self.encode(batch, state), batch.frames, state, VALIDATE_EVERY
        )
        images, prefix = images.float().clamp(0, 1), self._sets[dataloader_idx]
        log = partial(self.log, batch_size=1, add_dataloader_idx=False)
        for name, score in SCORES.items():
            mean = cast(MeanMetric, self.means[f"{prefix}/{name}"])
            mean.update(score(images, truths))
            log(f"{prefix}/{name}", mean, prog_bar=prefix == "val")
        # Two runs that differ in this were not scored on the same set.
        events = float(len(batch.events.t))
        log(f"{prefix}/events", events, reduce_fx="sum", sync_dist=True)
        return torch.cat([images[:, 0], truths[:, 0]], 1)

    def test_step(self, batch: dict[str, Any]) -> None:
        testing.score(self, self.network, batch)

    def configure_optimizers(self) -> OptimizerLRScheduler:
        kind = Soap if self.optimiser == "soap" else torch.optim.AdamW
        optimiser = kind(self.parameters(), lr=self.learning_rate, weight_decay=self.weight_decay)
        steps = int(self.trainer.estimated_stepping_batches)
        # OneCycleLR divides by zero if its warm-up is exactly one step.
        warm_up = self.warm_up if self.warm_up * steps != 1 else 0.0
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimiser, self.learning_rate, total_steps=steps, pct_start=warm_up
        )
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint[DESCRIPTION_KEY] = self.description()

    def description(self) -> dict[str, Any]:
        return describe(self.network)

    def _initial_state(self, batch: Batch) -> State:
        return self.network.initial_state(batch.size, *batch.frames.shape[-2:])


def _restarted(carried: State, initial: State, fresh: Tensor) -> State:
    def choose(old: Tensor, new: Tensor) -> Tensor:
        return torch.where(fresh.view(-1, *[1] * (old.dim() - 1)), new, old)

    return apply_to_collections(carried, initial, Tensor, choose)


def _train_only(network: Network, pattern: str) -> None:
    weights = dict(network.named_parameters())
    chosen = [name for name in weights if re.match(pattern, name)]
    if not chosen:
        raise ValueError(f"model.trained_weights: {pattern} matches none of {', '.join(weights)}")
    for name, weight in weights.items():
        weight.requires_grad_(name in chosen)


def _load_weights(network: Network, source: str) -> None:
    stored = read_stored(source)
    if stored is None:
        raise ValueError(f"model.initial_weights: {source} is no model file or checkpoint of ours")
    weights = stored[1]
    for name, part in network.named_children():
        if not any(key.startswith(f"{name}.") for key in weights):
            weights |= part.state_dict(prefix=f"{name}.")
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise ValueError(f"model.initial_weights: {source} is of another network") from error
