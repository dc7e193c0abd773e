"""`e2vid ied2s`: LightningCLI's fit, validate and test for stereo, and `compare`."""

import argparse
import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from math import nan
from pathlib import Path
from statistics import mean

from e2vid.recordings.atomic import replacing

_COLUMNS = {
    "mae": "MAE",
    "bias": "bias",
    "1pe": "1PE",
    "2pe": "2PE",
    "kept": "kept %",
    "kept_2pe": "2PE of those",
}


def main(arguments: Sequence[str]) -> None:
    if list(arguments[:1]) == ["compare"]:
        return _compare(arguments[1:])
    from e2vid.stereo.data import dsec, middlebury, mvsec, simulated  # noqa: F401 (configs name them)
    from e2vid.stereo.data.module import StereoData
    from e2vid.stereo.module import Distillation
    from e2vid.training.cli import Cli, launch

    class StereoCli(Cli):
        BEST = "val/2pe", "min"

    launch(StereoCli, Distillation, StereoData, arguments, "e2vid ied2s")


def _compare(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        "e2vid ied2s compare", description="score on real recordings or Middlebury's pairs"
    )
    add = parser.add_argument
    add("folder", type=Path, metavar="FOLDER", help="holds them; see docs/stereo.md")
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
        | {title: mean(row.get(key, nan) for row in own) for key, title in _COLUMNS.items()}
        | {f"2PE {row['pair']}": row["2pe"] for row in own}
        for method, own in methods.items()
    ]
    print(tabulate(table, "keys", "github", floatfmt=".2f"))
