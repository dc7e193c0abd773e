"""`e2vid bench`: time the models beside FireNet+ on ONNX Runtime."""

import argparse
import json
import platform
from collections.abc import Sequence
from pathlib import Path

from e2vid.cli import command_parser
from e2vid.events import check_sensor_size
from e2vid.recordings.atomic import replacing

STUDIES = ("profile", "sparsity", "stream", "scaling", "kernels", "simulator")
LONG_STUDIES = ("geometry", "stability", "ghosts", "lights", "survey", "readers")


def main(arguments: Sequence[str]) -> None:
    args = _parse(arguments)
    if args.output and args.output.exists() and any(args.output.iterdir()) and not args.overwrite:
        raise FileExistsError(f"{args.output} is not empty; pass --overwrite to write into it")
    try:
        import onnxruntime

        from e2vid.evaluation.benchmark import behaviour, plots, studies, survey
    except ImportError as error:
        raise ImportError(f"{error}; install the extra: pip install '.[bench]'") from error
    import torch
    from tabulate import tabulate

    torch.set_num_threads(args.threads or torch.get_num_threads())
    sizes = [studies.Size(*size) for size in args.size or [(240, 180), (1280, 720)]]
    bench = studies.Bench(args.model or ["paper", "default"], sizes, args.repeats, args.recordings)
    setup = (
        f"{platform.machine()} with {torch.backends.cpu.get_cpu_capability()}, "
        f"{torch.get_num_threads()} threads, torch {torch.__version__}, "
        f"ONNX Runtime {onnxruntime.__version__}, up to {sizes[-1]}"
    )
    print(setup)
    for name in args.studies or STUDIES:
        study = next(getattr(m, name) for m in (studies, behaviour, survey) if hasattr(m, name))
        print(f"\n{name}. {study.__doc__}\n", flush=True)
        rows = list(study(bench))
        print(tabulate(rows, "keys", "github", floatfmt=".4g", intfmt=","), flush=True)
        if args.output:
            with replacing(args.output / f"{name}.json", overwrite=True) as file:
                file.write_text(json.dumps({"setup": setup, "rows": rows}, indent=1) + "\n")
            if name in plots.PLOTS:
                with replacing(args.output / f"{name}.png", overwrite=True) as file:
                    plots.PLOTS[name](rows).savefig(file)


def sensor_size(text: str) -> tuple[int, int]:
    width, height = map(int, text.lower().replace("×", "x").split("x"))
    check_sensor_size(width, height)
    if min(width, height) < 16:
        raise argparse.ArgumentTypeError("each side needs 16 pixels or more")
    return width, height


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = command_parser("bench")
    add = parser.add_argument
    add(
        "studies",
        nargs="*",
        metavar="STUDY",
        help=f"default: {', '.join(STUDIES)}. Only when named: {', '.join(LONG_STUDIES)}",
    )
    add("--model", action="append", help="a name or a file; repeat it (default: paper, default)")
    add(
        "--size",
        action="append",
        type=sensor_size,
        metavar="WxH",
        help="repeat it; most studies use the last (default: 240x180, 1280x720)",
    )
    add("--recordings", type=Path, nargs="+", default=[], metavar="PATH", help="for readers")
    add("--repeats", type=int, default=15, metavar="N", help="timed runs for each figure")
    add("--threads", type=int, metavar="N", help="for us and the peer (default: one a core)")
    add("-o", "--output", type=Path, metavar="FOLDER", help="save each study as JSON, and plots")
    add("--overwrite", action="store_true", help="write into a folder that is not empty")
    args = parser.parse_intermixed_args(arguments)
    if unknown := [name for name in args.studies if name not in STUDIES + LONG_STUDIES]:
        parser.error(f"no study {unknown[0]!r}; choose from {', '.join(STUDIES + LONG_STUDIES)}")
    if "readers" in args.studies and not args.recordings:
        parser.error("readers needs --recordings: files, or folders of them")
    if args.repeats < 1 or (args.threads is not None and args.threads < 1):
        parser.error("--repeats and --threads take 1 or more")
    return args
