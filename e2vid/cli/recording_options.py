"""The options of every command that opens a recording."""

import argparse
from pathlib import Path

from e2vid.recordings import open_recording
from e2vid.recordings.reader import Reader
from e2vid.recordings.time_units import NANOSECONDS


def add_recording_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading the recording")
    group.add_argument("--width", type=int, help="sensor width, where the file states none")
    group.add_argument("--height", type=int, help="sensor height, where the file states none")
    group.add_argument("--camera", help="which camera of a file with several, such as left")
    group.add_argument(
        "--time-unit", choices=NANOSECONDS, help="unit of the stamps in text or plain arrays"
    )
    group.add_argument(
        "--columns", metavar="t,x,y,p", help="order of the columns in text or a plain array"
    )


def open_from_options(path: str | Path, args: argparse.Namespace) -> Reader:
    return open_recording(
        path,
        width=args.width,
        height=args.height,
        camera=args.camera,
        time_unit=args.time_unit,
        columns=args.columns,
    )
