"""Gathers rows into the figures of a table: means over sequences, and spreads over seeds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from e2vid.evaluation.protocols import METRICS, PROTOCOLS
from e2vid.evaluation.rows import Row


class Figure(NamedTuple):
    mean: float
    deviation: float | None  # the sample deviation over seeds, if there are several


@dataclass(frozen=True)
class Summary:
    """The rows of one data set under one protocol."""

    rows: Sequence[Row]

    @property
    def protocol(self) -> str:
        return self.rows[0]["protocol"]

    @property
    def title(self) -> str:
        dataset = self.rows[0]["dataset"]
        return f"{dataset}, protocol {self.protocol}" if dataset else f"Protocol {self.protocol}"

    @property
    def metrics(self) -> list[str]:
        """Those that were asked for, measured or not, the protocol's own first."""
        return [
            name
            for name in _unique([*PROTOCOLS[self.protocol].metrics, *METRICS])
            if any(row[name] is not None or name in row["not_measured"] for row in self.rows)
        ]

    def values(self, key: str) -> list[Any]:
        return _unique(row[key] for row in self.rows)

    def label(self, metric: str) -> str:
        if self._inverted(metric):
            return "1-SSIM"
        network = next(filter(None, (row.get(f"{metric}_network") for row in self.rows)), None)
        return METRICS[metric].label + (f" ({network})" if network else "")

    def higher_is_better(self, metric: str) -> bool:
        return METRICS[metric].higher_is_better and not self._inverted(metric)

    def _inverted(self, metric: str) -> bool:
        return (self.protocol, metric) == ("paper", "ssim")

    def select(self, group: str, sequence: str | None) -> list[Row]:
        return [r for r in self.rows if r["group"] == group and sequence in (None, r["sequence"])]

    def means(self, metric: str, group: str, sequence: str | None = None) -> list[float]:
        """Each seed's, on one sequence or on all. Empty unless every row was measured."""
        rows = self.select(group, sequence)
        if any(row[metric] is None for row in rows):
            return []
        by_frames = PROTOCOLS[self.protocol].mean_over_frames
        means = []
        for model in _unique(row["model"] for row in rows):
            own = [row for row in rows if row["model"] == model]
            counts = [row["frames"] - (metric == "temporal") if by_frames else 1 for row in own]
            means.append(float(np.average([row[metric] for row in own], weights=counts)))
        return means

    def figure(self, metric: str, group: str, sequence: str | None = None) -> Figure | None:
        if not (seeds := self.means(metric, group, sequence)):
            return None
        mean = float(np.mean(seeds))
        deviation = float(np.std(seeds, ddof=1)) if len(seeds) > 1 else None
        return Figure(1 - mean if self._inverted(metric) else mean, deviation)

    def notes(self) -> list[str]:
        """What a reader needs to know to compare these figures with others."""
        over = "frames" if PROTOCOLS[self.protocol].mean_over_frames else "sequences"
        notes = [f"Means are over {over}."]
        if (every := self.rows[0]["every"]) > 1:
            notes.append(f"One frame in {every} is scored.")
        if len(self.values("model")) > len(self.values("group")):
            notes.append("± is the standard deviation over seeds.")
        if any(0 < (row["matched_lpips_frames"] or 0) < row["frames"] for row in self.rows):
            counts = sorted(filter(None, self.values("matched_lpips_frames")))
            span = " to ".join(map(str, _unique([counts[0], counts[-1]])))
            notes.append(f"Matched LPIPS is sampled: {span} of each sequence's frames.")
        if any(row["other_windows"] for row in self.rows):
            notes.append("Each peer has its better window on each sequence.")
        if flows := [flow for flow in self.values("flow") if flow]:
            notes.append(f"Flow: {', '.join(flows)}.")
        cuts = _unique(
            "{} {:g} to {:g} s".format(row["sequence"], *row["cut_s"])
            for row in self.rows
            if row["cut_s"]
        )
        if cuts:
            notes.append(f"Cuts: {', '.join(cuts)}.")
        missing = _unique(item for row in self.rows for item in row["not_measured"].items())
        return notes + [f"{self.label(name)} not measured: {why}." for name, why in missing]

    def windows(self, group: str, sequence: str | None = None) -> str:
        return " or ".join(_unique(row["window"] for row in self.select(group, sequence)))


def summaries(rows: Sequence[Row]) -> list[Summary]:
    """One for each data set, since their published means are given apart."""
    datasets = _unique(row["dataset"] for row in rows)
    return [Summary([row for row in rows if row["dataset"] == dataset]) for dataset in datasets]


def _unique(values: Iterable[Any]) -> list[Any]:
    return list(dict.fromkeys(values))
