"""`e2vid convert`: write a recording, or a stretch of it, in another format."""

from collections.abc import Sequence
from pathlib import Path

from e2vid.cli import command_parser
from e2vid.cli.long_runs import add_time_options, long_run
from e2vid.cli.recording_options import add_recording_options, open_from_options
from e2vid.recordings.excerpt import Excerpt, Span
from e2vid.recordings.writers import WRITERS, write_recording


def main(arguments: Sequence[str]) -> None:
    parser = command_parser("convert")
    parser.add_argument("input", type=Path, help="a recording")
    parser.add_argument("output", type=Path, help=f"ends in one of {', '.join(WRITERS)}")
    parser.add_argument("--overwrite", action="store_true", help="replace an existing output")
    add_time_options(parser, "in a bag made from a bag, what gives ROS time")
    add_recording_options(parser)
    args = parser.parse_args(arguments)

    with long_run("convert"):
        recording = open_from_options(args.input, args)
        offset_us = args.clock_offset_us
        if offset_us is None:
            to_ros = args.output.suffix.lower() in (".bag", ".mcap")
            offset_us = recording.ros_offset_us() if to_ros else 0
        excerpt = Excerpt(recording, Span.of(recording, args.start_s, args.end_s), offset_us)
        count = write_recording(args.output, excerpt, args.overwrite)
    print(f"wrote {count:,} events to {args.output}")
