"""A sweep's runs, gathered into arms that differ by more than their seed."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from tabulate import tabulate

SEED = "seed_everything"
_SET_SIZE = "val/events"


class Run(NamedTuple):
    parameters: dict[str, Any]
    metrics: dict[str, float]
    seconds: float
    error: str | None = None


@dataclass(frozen=True)
class Results:
    metric: str
    maximise: bool
    runs: Sequence[Run]

    @classmethod
    def read(cls, source: str | Path) -> Results:
        """From the JSON that `e2vid sweep` wrote, or from `wandb:ENTITY/PROJECT/SWEEP_ID`."""
        if str(source).startswith("wandb:"):
            return cls._from_wandb(str(source).removeprefix("wandb:"))
        stored = json.loads(Path(source).read_bytes())
        return cls(stored["metric"], stored["maximise"], [Run(**run) for run in stored["runs"]])

    @classmethod
    def _from_wandb(cls, path: str) -> Results:
        import wandb

        sweep = wandb.Api().sweep(path)
        metric, runs = sweep.config["metric"], []
        for run in sweep.runs:
            numbers = {k: v for k, v in dict(run.summary).items() if isinstance(v, int | float)}
            finished = run.state == "finished" and metric["name"] in numbers
            parameters = {name: run.config.get(name) for name in sweep.config["parameters"]}
            error = None if finished else f"{run.state} without {metric['name']}"
            runs.append(Run(parameters, numbers, numbers.get("_runtime", 0), error))
        return cls(metric["name"], metric.get("goal") == "maximize", runs)

    def as_json(self) -> str:
        runs = ",\n".join(json.dumps(run._asdict()) for run in self.runs)
        heading = json.dumps({"metric": self.metric, "maximise": self.maximise})[:-1]
        return f'{heading}, "runs": [\n{runs}\n]}}\n'

    def arms(self) -> dict[str, list[Run]]:
        """The finished runs of each arm, best arm first."""
        finished = [run for run in self.runs if not run.error]
        if len({run.metrics.get(_SET_SIZE) for run in finished}) > 1:
            raise ValueError(
                "the runs met different validation sets, so they cannot be ranked;"
                " sweep data.training, not data.validation or the photos and noise that it uses"
            )
        names = [name for name in (finished[0].parameters if finished else ()) if name != SEED]
        swept = [n for n in names if len({repr(run.parameters[n]) for run in self.runs}) > 1]
        arms = defaultdict(list)
        for run in finished:
            arms[_label({name: run.parameters[name] for name in swept}) or "all"].append(run)

        def mean(label: str) -> float:
            return float(np.mean([run.metrics[self.metric] for run in arms[label]]))

        return {label: arms[label] for label in sorted(arms, key=mean, reverse=self.maximise)}

    def table(self, also: Sequence[str] = ()) -> str:
        """Markdown: each arm's mean ± standard deviation over its seeds.

        Two arms with the same seeds also get their difference, taken seed by seed.
        """
        metrics, arms, rows = list(dict.fromkeys([self.metric, *also])), self.arms(), []
        if differences := _differences(list(arms.values())):
            arms["first minus second"] = differences
        for label, runs in arms.items():
            cells = [_spread([r.metrics[m] for r in runs if m in r.metrics]) for m in metrics]
            rows.append([label.replace("|", r"\|"), len(runs), *cells])
        return tabulate(rows, ["arm", "runs", *metrics], "github", disable_numparse=True)

    def plot(self, metric: str | None = None) -> Figure:
        """A dot for each run, and a mark at each arm's mean."""
        metric, arms = metric or self.metric, self.arms()
        figure = Figure(figsize=(8, min(1.2 + 0.4 * len(arms), 40)), layout="constrained")
        axes = figure.subplots()
        for row, runs in enumerate(arms.values()):
            scores = [run.metrics[metric] for run in runs]
            axes.plot(scores, [row] * len(scores), "o", color="C0", alpha=0.6)
            axes.plot(np.mean(scores), row, "|", color="C3", markersize=18)
        axes.set_yticks(range(len(arms)), list(arms), fontsize="small", parse_math=False)
        axes.set(xlabel=metric, ylim=(len(arms) - 0.5, -0.5))
        axes.grid(axis="x", alpha=0.3)
        return figure


def _differences(arms: list[list[Run]]) -> list[Run]:
    seeded = [{run.parameters.get(SEED): run.metrics for run in runs} for runs in arms]
    if len(arms) != 2 or len(seeded[0]) < 2 or seeded[0].keys() != seeded[1].keys():
        return []
    pairs = ((seeded[0][seed], seeded[1][seed]) for seed in seeded[0])
    return [Run({}, {m: a[m] - b[m] for m in a.keys() & b.keys()}, 0) for a, b in pairs]


def _label(values: dict[str, Any]) -> str:
    def words(name: str, value: Any) -> str:
        if isinstance(value, dict):
            return _label(value)
        return f"{name.rpartition('.')[2]}={f'{value:.3g}' if isinstance(value, float) else value}"

    return ", ".join(words(name, value) for name, value in values.items())


def _spread(values: Sequence[float]) -> str:
    if len(values) < 2:
        return "".join(f"{value:.4g}" for value in values)
    return f"{np.mean(values):.4g} ± {np.std(values, ddof=1):.2g}"
