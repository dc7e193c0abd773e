"""`e2vid view`."""

import argparse
import os
import sys
import threading
import webbrowser
from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path

from e2vid.cli import command_parser
from e2vid.cli.recording_options import add_recording_options, open_from_options
from e2vid.recordings.live import is_device, open_live
from e2vid.recordings.reader import Options

MODELS = ("default", "paper", "integrator")


def main(arguments: Sequence[str]) -> None:
    args = _parse(arguments)
    options = Options(**{field.name: getattr(args, field.name) for field in fields(Options)})
    if is_live := args.follow or is_device(args.source):
        if sys.stderr.isatty():
            print("waiting for events", file=sys.stderr)
        recording = open_live(args.source, options)
    else:
        recording = open_from_options(args.source, args)

    # Threads that spin while they wait are several times slower with a browser on the same cores.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    from e2vid.viewer.file_player import FilePlayer
    from e2vid.viewer.live_player import LivePlayer
    from e2vid.viewer.server import serving

    models = list(dict.fromkeys([*args.model, *MODELS]))
    common = recording, models, _source_arguments(args.source, options)
    player = LivePlayer(*common, args.max_lag) if is_live else FilePlayer(*common)
    with serving(player, args.port) as address:
        print(f"{address}  (Ctrl-C stops)", flush=True)
        if not args.no_browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        player.run()


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = command_parser("view")
    add = parser.add_argument
    add(
        "source",
        metavar="SOURCE",
        help="a recording; - for Prophesee RAW or text on standard input; or a camera: "
        "inivation or prophesee, with :SERIAL to choose among several",
    )
    add("--follow", action="store_true", help="show the end of a file that is still being written")
    add(
        "--model",
        action="append",
        default=[],
        help="a name or file to start with; repeat it to offer more on the page",
    )
    add(
        "--max-lag",
        type=float,
        default=0.25,
        metavar="S",
        help="shed live events that have waited this long (default: 0.25)",
    )
    add("--port", type=int, default=0, metavar="N", help="on loopback (default: any free one)")
    add("--no-browser", action="store_true", help="only print the address")
    add_recording_options(parser)
    args = parser.parse_args(arguments)
    if not 0 <= args.port <= 65535:
        parser.error("--port takes a number up to 65535")
    return args


def _source_arguments(source: str, options: Options) -> list[str]:
    path = "RECORDING" if is_device(source) else str(Path(source).expanduser())
    given = {name.replace("_", "-"): value for name, value in asdict(options).items() if value}
    return [
        f"./{path}" if path.startswith("-") else path,
        *(f"--{name}={value}" for name, value in given.items()),
    ]
