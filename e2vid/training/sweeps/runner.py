"""Runs a sweep's jobs one after another, each as a process with a folder of its own."""

import csv
import hashlib
import json
import math
import os
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from e2vid.recordings.atomic import replacing
from e2vid.training.sweeps import RUN_FOLDER_VARIABLE, search
from e2vid.training.sweeps.plan import Plan
from e2vid.training.sweeps.results import Results, Run


@dataclass(frozen=True)
class Sweep:
    """`extra` arguments follow each job's own, as for a smaller budget or another data folder."""

    plan: Plan
    folder: Path
    extra: Sequence[str] = ()

    def run(self, job: int) -> Run:
        """Runs the job, unless it has finished before."""
        if (earlier := self.earlier(job)) and not earlier.error:
            return earlier
        quantiles = self._quantiles(job).tolist()
        values, folder = self.plan.values(quantiles), self._job_folder(job)
        folder.mkdir(parents=True, exist_ok=True)
        log, started = folder / "output.log", time.perf_counter()
        with log.open("wb") as output:
            status = subprocess.run(
                [*self.plan.command(values), *self.extra],
                env={**os.environ, RUN_FOLDER_VARIABLE: str(folder)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
            ).returncode
        metrics, error = _last_metrics(folder), None
        if status:
            error = f"ended with status {status}; see {log}"
        elif not math.isfinite(metrics.get(self.plan.metric, math.nan)):
            error = f"logged no finite {self.plan.metric}; see {log}"
        run = Run(values, {} if error else metrics, round(time.perf_counter() - started, 1), error)
        with replacing(folder / "job.json", overwrite=True) as file:
            file.write_text(json.dumps({"run": run._asdict(), "quantiles": quantiles}))
        return run

    def earlier(self, job: int) -> Run | None:
        record = self._record(job)
        return Run(**record["run"]) if record else None

    def results(self) -> Results:
        """Of every job that has run, here or in another process."""
        runs = [run for job in range(self.plan.jobs) if (run := self.earlier(job))]
        return Results(self.plan.metric, self.plan.maximise, runs)

    def _record(self, job: int) -> dict | None:
        file = self._job_folder(job) / "job.json"
        return json.loads(file.read_bytes()) if file.exists() else None

    def _quantiles(self, job: int) -> np.ndarray:
        records = map(self._record, range(job)) if self.plan.method == "bayes" else ()
        finished = [record for record in records if record and not record["run"]["error"]]
        if len(finished) < search.RANDOM_STARTS:
            return self.plan.quantiles(job)
        tried = np.array([record["quantiles"] for record in finished])
        scores = np.array([record["run"]["metrics"][self.plan.metric] for record in finished])
        merits = scores if self.plan.maximise else -scores
        return search.most_promising(np.random.default_rng(job), tried, merits)

    def _job_folder(self, job: int) -> Path:
        """Named for what the job runs, so an edited config never meets a stale result."""
        command = [*self.plan.command(self.plan.values(self.plan.quantiles(job))), *self.extra]
        digest = hashlib.sha256(repr([self.plan.metric, command[1:]]).encode())
        for word in command:
            config = Path(word.rpartition("=")[2])
            if config.suffix in (".yaml", ".yml") and config.is_file():
                digest.update(config.read_bytes())
        return self.folder / digest.hexdigest()[:12]


def _last_metrics(folder: Path) -> dict[str, float]:
    """The last value of each, which is what W&B ranks by."""
    tables = sorted(folder.glob("version_*/metrics.csv"), key=lambda file: file.stat().st_mtime_ns)
    if not tables:
        return {}
    with tables[-1].open(newline="") as file:
        rows = csv.DictReader(file)
        return {name: float(f"{float(v):.7g}") for row in rows for name, v in row.items() if v}
