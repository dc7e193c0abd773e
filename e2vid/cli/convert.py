"""`e2vid convert`: write a recording as npz, HDF5 or text."""

from collections.abc import Sequence
from pathlib import Path

from e2vid.cli import command_parser
from e2vid.cli.recording_options import add_recording_options, open_from_options
from e2vid.recordings.writers import WRITERS, write_recording


def main(arguments: Sequence[str]) -> None:
    parser = command_parser("convert")
    parser.add_argument("input", type=Path, help="a recording")
    parser.add_argument("output", type=Path, help=f"ends in one of {', '.join(WRITERS)}")
    parser.add_argument("--overwrite", action="store_true", help="replace an existing output")
    add_recording_options(parser)
    args = parser.parse_args(arguments)

    recording = open_from_options(args.input, args)
    if args.output.exists() and args.output.samefile(recording.path):
        raise ValueError(f"{args.output} is the input; choose another name")
    count = write_recording(args.output, recording, args.overwrite)
    print(f"wrote {count:,} events to {args.output}")
