"""`e2vid demo`: a video of sample events beside their reconstruction, with nothing downloaded."""

import time
from collections.abc import Sequence
from pathlib import Path

from e2vid.cli import command_parser
from e2vid.cli.long_runs import add_run_options, limit_threads, long_run, report
from e2vid.reconstruction.output import Output

DEFAULT_OUTPUT = "e2vid-demo.mp4"


def main(arguments: Sequence[str]) -> None:
    parser = command_parser("demo")
    add = parser.add_argument
    add("-o", "--output", metavar="OUT", help=f"a video or a folder (default: {DEFAULT_OUTPUT})")
    add("--model", default="default", help="default, paper, or a model or checkpoint file")
    add_run_options(parser)
    args, started = parser.parse_args(arguments), time.perf_counter()

    with long_run("demo"):
        overwrite = args.overwrite or args.output is None
        output = Output(args.output or DEFAULT_OUTPUT, overwrite=overwrite)
        from e2vid.reconstruction.video import Video
        from e2vid.simulation.sources import sample_recording

        limit_threads(args.threads)
        video = Video(sample_recording(), args.model, show_events=True)
        count = video.save(output, threads=args.threads, progress=not args.quiet)
        height, width, _ = video.shape
        report(args, Path(output.path), count, f"{width}x{height}", started)
