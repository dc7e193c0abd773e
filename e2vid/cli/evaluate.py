"""`e2vid evaluate`: compare models on recordings with true frames."""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path

from e2vid.cli import command_parser
from e2vid.cli.long_runs import add_run_options, limit_threads, long_run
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

    kept = next((path.with_name(f"{path.stem}.partial.json") for path in paths.values()), None)
    if args.resume and (not kept or "sheet" in paths):
        raise ValueError("--resume needs the stopped run's output file, and makes no --sheet")
    if args.data and kept and kept.exists() and not (args.resume or args.overwrite):
        raise FileExistsError(f"{kept} holds a stopped run; pass --resume or --overwrite")

    with long_run("evaluate"), ExitStack() as stack:
        files = {
            name: stack.enter_context(replacing(path, args.overwrite))
            for name, path in paths.items()
        }
        for file in files.values():
            file.touch()  # a folder that cannot be written to should not cost a whole run
        asked_for = rows
        if args.data:
            rows, asked_for = _measure(args, rows, files.get("sheet"), kept)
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
    if args.data and kept:
        kept.unlink(missing_ok=True)
    print(reports.as_terminal(rows), end="")


def _measure(
    args: argparse.Namespace, stored: list[Row], sheet_file: Path | None, kept: Path | None
) -> tuple[list[Row], list[Row]]:
    """The tables' rows, and those without the flat grey that tables get unasked."""
    from e2vid.evaluation.compare import evaluate
    from e2vid.evaluation.contact_sheet import ContactSheet

    models = args.model or ["default"]
    named = [*models, *(row["model"] for row in stored)]
    has_grey = any(model.rpartition("=")[2] == "grey" for model in named)
    added = [] if has_grey or args.no_grey else ["grey"]
    sheet, finished = (
        ContactSheet(),
        read_rows([kept]) if args.resume and kept and kept.exists() else [],
    )
    limit_threads(args.threads)
    with _keeping(kept) as keep, redirect_stdout(sys.stderr):  # torch.hub announces its downloads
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
            finished=finished,
            keep=keep,
            progress=not args.quiet,
        )
    if sheet_file:
        sheet.save(sheet_file)
    return rows, [row for row in rows if row["model"] not in added]


@contextmanager
def _keeping(path: Path | None) -> Iterator[Callable[[list[Row]], None]]:
    """Saves the finished sequences' rows as they come. With no file, a stop prints them."""
    so_far: list[Row] = []

    def keep(rows: list[Row]) -> None:
        so_far[:] = rows
        if path:
            with replacing(path, overwrite=True) as file:
                file.write_text(reports.as_json(rows), encoding="utf-8")

    try:
        yield keep
    except BaseException as error:
        if so_far and path:
            error.add_note(f"the finished sequences are in {path}, and --resume goes on")
        elif so_far and isinstance(error, KeyboardInterrupt):
            print(f"Only these were finished:\n{reports.as_terminal(so_far)}", file=sys.stderr)
        raise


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
        help="default, paper, grey, integrator, pie-net, pie-net-lite, a checkpoint, a folder of "
        "frames or evreal:CHECKOUT:METHOD. Repeat it to compare; models of one GROUP are seeds, "
        "shown as mean ± deviation",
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
    add("--resume", action="store_true", help="skip the sequences that a stopped run finished")
    add_run_options(parser)

    args = parser.parse_intermixed_args(arguments)
    if not args.data and (args.model or args.sheet or not args.rows):
        parser.error("name the DATA to score on; suite needs no download")
    return args
