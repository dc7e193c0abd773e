"""A sweep's parameters, and which values to try next."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

RANDOM_STARTS = 4  # before a Bayesian search has anything to fit
_EDGE = 1e-3  # a normal distribution has no value at the quantiles 0 and 1


@dataclass(frozen=True)
class Parameter:
    """One entry of a sweep's `parameters`, with W&B's keys."""

    name: str
    spec: dict[str, Any]

    @property
    def distribution(self) -> str:
        if "value" in self.spec or "values" in self.spec:
            return "categorical"
        whole = all(isinstance(self.spec[end], int) for end in ("min", "max") if end in self.spec)
        return self.spec.get("distribution", "int_uniform" if whole else "uniform")

    def choices(self) -> Sequence[Any]:
        """Every value, for a grid."""
        if self.distribution == "categorical":
            return [self.spec["value"]] if "value" in self.spec else self.spec["values"]
        if self.distribution == "int_uniform":
            return range(self.spec["min"], self.spec["max"] + 1)
        raise ValueError(f"{self.name}: a grid takes values or a range of whole numbers")

    def at(self, quantile: float) -> Any:
        """The value that this share of random draws lies below."""
        if self.distribution in ("categorical", "int_uniform"):
            choices = self.choices()
            if "probabilities" in self.spec:
                return choices[
                    int(np.cumsum(self.spec["probabilities"][:-1]).searchsorted(quantile))
                ]
            return choices[int(quantile * len(choices))]
        value = self._continuous(self.distribution.removeprefix("q_"), quantile)
        step = self.spec.get("q", 1)
        return round(value / step) * step if self.distribution.startswith("q_") else value

    def _continuous(self, kind: str, quantile: float) -> float:
        if kind in ("normal", "log_normal"):
            centre, spread = float(self.spec.get("mu", 0)), float(self.spec.get("sigma", 1))
            value = NormalDist(centre, spread).inv_cdf(quantile)
        elif kind in ("uniform", "log_uniform", "log_uniform_values"):
            ends = [float(self.spec["min"]), float(self.spec["max"])]
            low, high = map(math.log, ends) if kind.endswith("_values") else ends
            value = low + quantile * (high - low)
        else:
            raise ValueError(f"{self.name}: the distribution {kind} is not supported")
        return math.exp(value) if kind.startswith("log_") else value


def most_promising(
    seed: int, tried: Sequence[Sequence[float]], merits: Sequence[float]
) -> list[float]:
    """The quantiles that Optuna's Gaussian process would try next."""
    try:
        import optuna
    except ImportError as error:
        raise ImportError("a Bayesian search needs: pip install optuna") from error
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    space: dict[str, Any] = {
        str(axis): optuna.distributions.FloatDistribution(_EDGE, 1 - _EDGE)
        for axis in range(len(tried[0]))
    }
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        sampler = optuna.samplers.GPSampler(seed=seed, n_startup_trials=0)
    study = optuna.create_study(sampler=sampler, direction="maximize")
    for quantiles, merit in zip(tried, merits, strict=True):
        point = dict(zip(space, np.clip(quantiles, _EDGE, 1 - _EDGE), strict=True))
        study.add_trial(optuna.create_trial(params=point, distributions=space, value=merit))
    chosen = study.ask(space).params
    return [chosen[axis] for axis in space]
