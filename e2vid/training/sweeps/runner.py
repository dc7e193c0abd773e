"""Runs a sweep's jobs one after another, each as a process with a folder of its own."""

import csv
import json
import math
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from e2vid.recordings.atomic import replacing
from e2vid.training.sweeps import RUN_FOLDER_VARIABLE, search
from e2vid.training.sweeps.fingerprint import fingerprint
from e2vid.training.sweeps.plan import Plan
from e2vid.training.sweeps.results import Results, Run

_GRACE_S = 20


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
        quantiles = self._quantiles(job)
        values, folder = self.plan.values(quantiles), self._job_folder(job)
        folder.mkdir(parents=True, exist_ok=True)
        log, started = folder / "output.log", time.perf_counter()
        status = _run([*self.plan.command(values), *self.extra], folder, log)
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

    def _quantiles(self, job: int) -> list[float]:
        records = map(self._record, range(job)) if self.plan.method == "bayes" else ()
        finished = [record for record in records if record and not record["run"]["error"]]
        if len(finished) < search.RANDOM_STARTS:
            return self.plan.quantiles(job).tolist()
        sign = 1 if self.plan.maximise else -1
        merits = [sign * record["run"]["metrics"][self.plan.metric] for record in finished]
        return search.most_promising(job, [record["quantiles"] for record in finished], merits)

    def _job_folder(self, job: int) -> Path:
        """Named for what the job runs and reads, so that an edit never meets a stale result."""
        plan = self.plan
        command = [*plan.command(plan.values(plan.quantiles(job))), *self.extra]
        words = [word for word in command if word != sys.executable]
        searched = plan.method == "bayes" and (job, plan.maximise, plan.parameters)
        return self.folder / fingerprint(repr([plan.metric, words, searched]), words)


def _run(command: list[str], folder: Path, log: Path) -> int:
    environment = {**os.environ, RUN_FOLDER_VARIABLE: str(folder)}
    with log.open("wb") as output:
        job = subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
    try:
        return job.wait()
    finally:  # a sweep that is stopped stops its job, which needs time to stop its own workers
        job.terminate()
        with suppress(subprocess.TimeoutExpired):
            job.wait(_GRACE_S)
        job.kill()


def _last_metrics(folder: Path) -> dict[str, float]:
    """The last value of each, which is what W&B ranks by."""
    tables = sorted(folder.glob("version_*/metrics.csv"), key=lambda file: file.stat().st_mtime_ns)
    if not tables:
        return {}
    with tables[-1].open(newline="") as file:
        rows = csv.DictReader(file)
        return {name: float(f"{float(v):.7g}") for row in rows for name, v in row.items() if v}
