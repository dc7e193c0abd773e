"""SOAP (Vyas et al., 2024): Adam, run in the eigenbasis of each weight's gradient covariance.

Our weights are so small that the eigenvectors cost next to nothing beside a training step.
"""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor


class Soap(torch.optim.Optimizer):
    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: float,
        weight_decay: float,
        betas: tuple[float, float] = (0.9, 0.99),
        refresh_every: int = 20,
    ) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay, "betas": betas})
        self.refresh_every = refresh_every

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                for parameter in group["params"]:
                    if parameter.grad is not None:
                        direction = self._direction(parameter.grad, self.state[parameter], group)
                        parameter.mul_(1 - group["lr"] * group["weight_decay"])
                        parameter.sub_(direction.view_as(parameter), alpha=group["lr"])
        return loss

    def _direction(self, gradient: Tensor, state: dict[str, Any], group: dict[str, Any]) -> Tensor:
        matrix = _as_matrix(gradient)
        covariances = [matrix @ matrix.T, matrix.T @ matrix]
        if not state:
            state.update(step=0, mean=torch.zeros_like(matrix), square=torch.zeros_like(matrix))
            state["covariances"] = [torch.zeros_like(side) for side in covariances]
            state["bases"] = [torch.eye(len(side), device=side.device) for side in covariances]
        state["step"] += 1
        momentum, memory = group["betas"]
        left, right = state["bases"]
        state["mean"].lerp_(matrix, 1 - momentum)
        state["square"].lerp_((left.T @ matrix @ right).square(), 1 - memory)
        mean = left.T @ state["mean"] @ right / (1 - momentum ** state["step"])
        deviation = (state["square"] / (1 - memory ** state["step"])).sqrt() + 1e-8
        direction = left @ (mean / deviation) @ right.T

        for average, covariance in zip(state["covariances"], covariances, strict=True):
            average.lerp_(covariance, 1 - memory)
        if state["step"] % self.refresh_every == 0:
            new_left, new_right = state["bases"] = list(map(_eigenvectors, state["covariances"]))
            # Variances follow the turn of the basis as if they were uncorrelated.
            turn_left, turn_right = new_left.T @ left, right.T @ new_right
            state["square"] = turn_left.square() @ state["square"] @ turn_right.square()
        return direction


def _as_matrix(gradient: Tensor) -> Tensor:
    """Outputs along one side: last in a sparse convolution's weight, first in torch's layers."""
    if gradient.dim() == 3:
        return gradient.flatten(0, 1)
    return gradient.reshape(len(gradient) if gradient.dim() else 1, -1)


def _eigenvectors(covariance: Tensor) -> Tensor:
    matrix = covariance.cpu() if covariance.is_mps else covariance  # Apple's GPU has no float64
    return torch.linalg.eigh(matrix.double()).eigenvectors.to(covariance)
