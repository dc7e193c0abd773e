"""A sweep file: its jobs, and the command that a W&B agent would run for each."""

import json
import math
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from e2vid.training.sweeps.search import Parameter

MAX_JOBS = 100_000
_DEFAULT_COMMAND = ("${env}", "${interpreter}", "${program}", "${args}")


@dataclass(frozen=True)
class Plan:
    method: str
    metric: str
    maximise: bool
    parameters: Sequence[Parameter]
    template: Sequence[str]
    program: str
    jobs: int

    @classmethod
    def read(cls, path: Path, count: int | None = None) -> Plan:
        """`count` replaces the file's `run_cap`."""
        try:
            return cls._of(yaml.load(path.read_bytes(), _Loader), count)
        except KeyError as error:
            raise ValueError(f"{path}: lacks the key {error}") from error
        except (yaml.YAMLError, ValueError) as error:
            raise ValueError(f"{path}: {' '.join(str(error).split())}") from error
        except (AttributeError, LookupError, TypeError) as error:
            raise ValueError(f"{path}: is not laid out as a W&B sweep file") from error

    @classmethod
    def _of(cls, file: dict[str, Any], count: int | None) -> Plan:
        method, goal = file["method"], file["metric"].get("goal", "minimize")
        if method not in ("grid", "random", "bayes") or goal not in ("minimize", "maximize"):
            raise ValueError("the method is grid, random or bayes, the goal minimize or maximize")
        if "early_terminate" in file:
            raise ValueError("early_terminate needs W&B's server; remove it to run here")
        parameters = [Parameter(name, spec) for name, spec in sorted(file["parameters"].items())]
        for parameter in parameters:
            if "parameters" in parameter.spec:
                raise ValueError(f"{parameter.name}: write nested parameters with dotted names")
            parameter.at(0.5)
        grid = math.prod(len(p.choices()) for p in parameters) if method == "grid" else math.inf
        jobs = min(grid, count or file.get("run_cap", math.inf))
        if jobs > MAX_JOBS:
            raise ValueError(f"would run over {MAX_JOBS:,} jobs; set run_cap or pass --count")
        template = [str(word) for word in file.get("command", _DEFAULT_COMMAND)]
        name, program = file["metric"]["name"], file.get("program", "")
        plan = cls(method, name, goal == "maximize", parameters, template, program, int(jobs))
        plan.command({})
        return plan

    def quantiles(self, job: int) -> np.ndarray:
        """A grid's or a random search's point. In a grid the last parameter changes fastest."""
        if self.method != "grid":
            return np.random.default_rng(job).random(len(self.parameters))
        sizes = [len(parameter.choices()) for parameter in self.parameters]
        return (np.array(np.unravel_index(job, sizes)) + 0.5) / sizes

    def values(self, quantiles: Iterable[float]) -> dict[str, Any]:
        pairs = zip(self.parameters, quantiles, strict=True)
        if self.method == "grid":  # which ignores probabilities
            return {p.name: p.choices()[int(q * len(p.choices()))] for p, q in pairs}
        return {parameter.name: parameter.at(quantile) for parameter, quantile in pairs}

    def command(self, values: dict[str, Any]) -> list[str]:
        pairs = [f"{name}={value}" for name, value in values.items()]
        macros = {
            "${env}": [],
            "${interpreter}": [sys.executable],
            "${program}": [self.program],
            "${args}": [f"--{pair}" for pair in pairs],
            "${args_no_hyphens}": pairs,
            "${args_no_equals}": [w for k, v in values.items() for w in (f"--{k}", str(v))],
            "${args_json}": [json.dumps(values)],
        }

        def expanded() -> Iterator[str]:
            for word in self.template:
                if "${" in word and word not in macros:
                    raise ValueError(f"{word} is not supported; use {', '.join(macros)}")
                yield from macros.get(word, [word])

        return list(expanded())


class _Loader(yaml.SafeLoader):
    """Reads 1e-3 as a number, as W&B does."""


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d[\d.]*[eE][-+]?\d+$"), list("-+0123456789")
)
