"""`e2vid sweep`: run a W&B sweep file, with no account or network."""

import argparse
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from e2vid.cli import command_parser
from e2vid.cli.long_runs import long_run
from e2vid.recordings.atomic import replacing


def main(arguments: Sequence[str]) -> None:
    with long_run("sweep"):
        _sweep(*_parse(list(arguments)))


def _sweep(args: argparse.Namespace, extra: list[str]) -> None:
    from e2vid.training.sweeps.plan import Plan
    from e2vid.training.sweeps.runner import Sweep

    plan = Plan.read(args.file, args.count)
    sweep = Sweep(plan, args.output or Path("runs", "sweeps", args.file.stem), extra)
    if args.job is not None and not 0 <= args.job < plan.jobs:
        raise ValueError(f"{args.file} has the jobs 0 to {plan.jobs - 1}, not {args.job}")
    if args.list:
        if plan.method == "bayes":
            raise ValueError("a Bayesian search chooses each job from the results before it")
        for job in range(plan.jobs):
            print(job, shlex.join([*plan.command(plan.values(plan.quantiles(job))), *extra]))
        return

    failures = 0
    for job in range(plan.jobs) if args.job is None else [args.job]:
        earlier, run = sweep.earlier(job), sweep.run(job)
        when = "finished before" if earlier and not earlier.error else f"{run.seconds:.0f} s"
        outcome = run.error or f"{plan.metric} {run.metrics[plan.metric]:.4g} ({when})"
        print(f"job {job} of {plan.jobs}, {run.parameters}: {outcome}", file=sys.stderr)
        failures += bool(run.error)
    if args.job is None:
        results = sweep.results()
        with replacing(sweep.folder / "results.json", overwrite=True) as file:
            file.write_text(results.as_json(), encoding="utf-8")
        if results.arms():
            with replacing(sweep.folder / "results.png", overwrite=True) as file:
                results.plot().savefig(file)
            print(f"{results.table(args.show)}\n\nThe results and their plot are in {sweep.folder}")
    if failures:
        raise ValueError(f"{failures} failed; the same command runs only those again")


def _parse(arguments: list[str]) -> tuple[argparse.Namespace, list[str]]:
    parser = command_parser("sweep")
    parser.epilog = "Arguments after -- are added to every job's command."
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="the file that `wandb sweep` takes")
    add("-o", "--output", type=Path, metavar="FOLDER", help="default: runs/sweeps/NAME")
    add("--job", type=int, metavar="I", help="run only this job, counted from 0, as in an array")
    add("--count", type=int, metavar="N", help="at most N jobs, whatever the file's run_cap")
    add("--list", action="store_true", help="print each job's command and run nothing")
    add("--show", action="append", default=[], metavar="METRIC", help="another column; repeat it")
    own = arguments.index("--") if "--" in arguments else len(arguments)
    args = parser.parse_args(arguments[:own])
    if args.count is not None and args.count < 1:
        parser.error("--count takes 1 or more")
    return args, arguments[own + 1 :]
