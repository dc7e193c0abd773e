"""`e2vid ied2s`: LightningCLI's fit, validate and test for stereo, and `compare`."""

import argparse
import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from statistics import mean

from e2vid.recordings.atomic import replacing


def main(arguments: Sequence[str]) -> None:
    if list(arguments[:1]) == ["compare"]:
        return _compare(arguments[1:])
    from e2vid.stereo.data import dsec, middlebury, mvsec, simulated  # noqa: F401 (configs name them)
    from e2vid.stereo.data.module import StereoData
    from e2vid.stereo.module import Distillation
    from e2vid.training.cli import Cli, launch

    launch(Cli, Distillation, StereoData, arguments, "e2vid ied2s")


def _compare(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        "e2vid ied2s compare", description="score on events simulated from Middlebury's pairs"
    )
    add = parser.add_argument
    add("folder", type=Path, metavar="FOLDER", help="holds the pairs")
    add("--model", action="append", help="a stereo model or teacher; repeat it (default: default)")
    add("--sgbm", action="append", default=[], metavar="MODEL", help="on its frames, or on images")
    add("--json", type=Path, metavar="FILE", help="write a row for each method and pair")
    add("--overwrite", action="store_true", help="replace that file")
    args = parser.parse_args(arguments)
    from tabulate import tabulate

    from e2vid.stereo.compare import compare

    with replacing(args.json, args.overwrite) if args.json else nullcontext() as file:
        rows = list(compare(args.folder, args.model or ["default"], args.sgbm))
        if file:
            file.write_text(json.dumps(rows, indent=1) + "\n")
    methods = defaultdict(list)
    for row in rows:
        methods[row["method"]].append(row)
    table = [
        {"method": method}
        | {score.upper(): mean(row[score] for row in own) for score in ("mae", "1pe", "2pe")}
        | {f"2PE {row['pair']}": row["2pe"] for row in own}
        for method, own in methods.items()
    ]
    print(tabulate(table, "keys", "github", floatfmt=".2f"))
