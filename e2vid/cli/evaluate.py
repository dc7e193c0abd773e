"""`e2vid evaluate`: compare models on recordings with true frames."""

import argparse
import sys
from collections.abc import Sequence
from contextlib import ExitStack, redirect_stdout
from pathlib import Path

from e2vid.cli import command_parser
from e2vid.evaluation import reports
from e2vid.evaluation.protocols import FLOWS, METRICS, PROTOCOLS
from e2vid.evaluation.rows import Row, check_comparable, read_rows
from e2vid.recordings.atomic import replacing

_OUTPUTS = {
    "json": "a row for each model and sequence",
    "csv": "the same rows",
    "markdown": "the tables, laid out as in the paper",
    "latex": "the same tables",
    "sheet": "a PNG of each model's frames beside the truth",
}


def main(arguments: Sequence[str]) -> None:
    args = _parse(arguments)
    paths = {name: path.expanduser() for name in _OUTPUTS if (path := getattr(args, name))}
    if len({path.resolve() for path in paths.values()}) < len(paths):
        raise ValueError("two outputs have the same file name")
    if "sheet" in paths and paths["sheet"].suffix.lower() != ".png":
        raise ValueError(f"{paths['sheet']}: the contact sheet's name must end in .png")
    rows = read_rows(args.rows)

    with ExitStack() as stack:
        files = {
            name: stack.enter_context(replacing(path, args.overwrite))
            for name, path in paths.items()
        }
        for file in files.values():
            file.touch()  # a folder that cannot be written to should not cost a whole run
        asked_for = rows
        if args.data:
            rows, asked_for = _measure(args, rows, files.get("sheet"))
        else:
            check_comparable(rows)
        texts = {
            "json": reports.as_json(asked_for),
            "csv": reports.as_csv(asked_for),
            "markdown": reports.as_markdown(rows),
            "latex": reports.as_latex(rows),
        }
        for name in texts.keys() & files.keys():
            files[name].write_text(texts[name], encoding="utf-8", newline="")
    print(reports.as_terminal(rows), end="")


def _measure(
    args: argparse.Namespace, stored: list[Row], sheet_file: Path | None
) -> tuple[list[Row], list[Row]]:
    """The tables' rows, and those without the flat grey that tables get unasked."""
    from e2vid.evaluation.compare import evaluate
    from e2vid.evaluation.contact_sheet import ContactSheet

    models = args.model or ["default"]
    named = [*models, *(row["model"] for row in stored)]
    has_grey = any(model.rpartition("=")[2] == "grey" for model in named)
    added = [] if has_grey or args.no_grey else ["grey"]
    sheet = ContactSheet()
    with redirect_stdout(sys.stderr):  # torch.hub announces its downloads
        rows = evaluate(
            args.data,
            [*models, *added],
            args.protocol,
            metrics=args.metrics,
            every=args.every,
            events_per_pixel=args.events_per_pixel,
            cuts=not args.no_cuts,
            lpips_net=args.lpips_net,
            matched_lpips_frames=args.matched_lpips_frames,
            flow=args.flow,
            tolerance_ms=args.tolerance_ms,
            camera=args.camera,
            device=args.device,
            stored=stored,
            sheet=sheet if sheet_file else None,
        )
    if sheet_file:
        sheet.save(sheet_file)
    return rows, [row for row in rows if row["model"] not in added]


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = command_parser("evaluate")
    add = parser.add_argument
    add(
        "data", nargs="*", metavar="DATA", help="a recording, a folder of them, suite or suite:NAME"
    )
    add(
        "--model",
        action="append",
        metavar="[GROUP=]MODEL",
        help="default, paper, grey, integrator, pie-net, pie-net-lite, a checkpoint or a folder of "
        "frames. Repeat it to compare; models of one GROUP are seeds, shown as mean ± deviation",
    )
    add(
        "--rows",
        action="append",
        default=[],
        metavar="FILE",
        help="an earlier run's --json, to join the tables. With no DATA, only these are shown",
    )

    add = parser.add_argument_group("scoring").add_argument
    add("--protocol", choices=PROTOCOLS, default="evreal", help="default: %(default)s")
    add(
        "--metrics",
        type=lambda text: text.replace(",", " ").split(),
        metavar="A,B",
        help=f"these, not the protocol's: {', '.join(METRICS)}",
    )
    add("--every", type=int, default=1, metavar="K", help="score one frame in K")
    add("--events-per-pixel", type=float, metavar="R", help="this window for every network")
    add("--no-cuts", action="store_true", help="score ECD, MVSEC and the suite from end to end")
    add("--lpips-net", choices=("alex", "vgg"), default="alex", help="default: %(default)s")
    add(
        "--matched-lpips-frames",
        type=int,
        metavar="N",
        help="for each sequence; default: as many as hold half a megapixel",
    )
    add("--flow", choices=FLOWS, default="auto", help="auto is exact on the suite, else dis")
    add("--tolerance-ms", type=float, default=1.0, help="allowed between saved and true frames")
    add("--camera", help="which camera of a file with several")
    add("--device", choices=("cpu", "cuda"), default="cpu")

    add = parser.add_argument_group("output").add_argument
    for name, contents in _OUTPUTS.items():
        add(f"--{name}", type=Path, metavar="FILE", help=f"write {contents}")
    add("--no-grey", action="store_true", help="leave flat grey out of the tables")
    add("--overwrite", action="store_true", help="replace files that exist")

    args = parser.parse_intermixed_args(arguments)
    if not args.data and (args.model or args.sheet or not args.rows):
        parser.error("name the DATA to score on; suite needs no download")
    return args
