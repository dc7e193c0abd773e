"""A sweep's parameters, and which values to try next."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, spatial, stats

RANDOM_STARTS = 4  # before a Bayesian search has anything to fit
_CANDIDATES = 2000
_LENGTH_SCALE, _NOISE = 0.4, 0.05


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
            value = float(stats.norm.ppf(quantile, centre, spread))
        elif kind in ("uniform", "log_uniform", "log_uniform_values"):
            ends = [float(self.spec["min"]), float(self.spec["max"])]
            low, high = map(math.log, ends) if kind.endswith("_values") else ends
            value = low + quantile * (high - low)
        else:
            raise ValueError(f"{self.name}: the distribution {kind} is not supported")
        return math.exp(value) if kind.startswith("log_") else value


def most_promising(rng: np.random.Generator, tried: np.ndarray, merits: np.ndarray) -> np.ndarray:
    """The quantiles with the highest expected improvement, under a Gaussian process."""

    def covariance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        distance = spatial.distance.cdist(a, b) * 3**0.5 / (_LENGTH_SCALE * a.shape[1] ** 0.5)
        return (1 + distance) * np.exp(-distance)  # Matérn 3/2

    merits = (merits - merits.mean()) / (merits.std() or 1)
    candidates = rng.random((_CANDIDATES, tried.shape[1]))
    cross = covariance(tried, candidates)
    weights = linalg.solve(covariance(tried, tried) + _NOISE**2 * np.eye(len(tried)), cross)
    deviation = np.sqrt((1 - (weights * cross).sum(0)).clip(1e-12))
    z = (merits @ weights - merits.max()) / deviation
    return candidates[np.argmax(deviation * (z * stats.norm.cdf(z) + stats.norm.pdf(z)))]
