"""`e2vid reconstruct`."""

import argparse
import inspect
import re
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from e2vid.cli import command_parser
from e2vid.cli.long_runs import (
    add_run_options,
    add_time_options,
    limit_threads,
    long_run,
    one_line,
    report,
    seconds,
)
from e2vid.cli.recording_options import add_recording_options, open_from_options
from e2vid.reconstruction.framing import FLIPS, ROTATIONS
from e2vid.reconstruction.output import Output, outputs_for
from e2vid.reconstruction.schedule import own_times_us
from e2vid.reconstruction.tone import TONES
from e2vid.reconstruction.video import Video
from e2vid.reconstruction.writers import FORMATS
from e2vid.recordings.frame_folder import FrameFolder
from e2vid.recordings.lists import read_times_us
from e2vid.recordings.recording import EDGES

FEW_FRAMES = 5
_VIDEO_OPTIONS = inspect.signature(Video).parameters  # the parser uses the same names


def build_parser() -> argparse.ArgumentParser:
    parser = command_parser("reconstruct")
    parser.add_argument(
        "inputs", nargs="+", metavar="INPUT", help="a recording, or a folder of them"
    )

    add = parser.add_argument_group("output").add_argument
    add(
        "-o",
        "--output",
        required=True,
        metavar="OUT",
        help="a .mp4, .mov, .mkv, .gif, .npy, .npz, .bag or .mcap file, a .jpg or .png for a "
        "contact sheet, a folder for PNG frames, or - for raw frames on standard output; for "
        "several inputs, the folder that takes their outputs",
    )
    add("--format", choices=FORMATS, help="what to write, where OUT's name does not say")
    add("--skip-existing", action="store_true", help="pass over inputs whose output exists")
    add("--bits", type=int, choices=(8, 16), default=8, help="depth of PNG files and arrays")
    add("--camera-name", metavar="NAME", help="Kalibr's folder or a bag's topic (default: cam0)")

    add = parser.add_argument_group("a better picture from a file").add_argument
    add("--use-frames", action="store_true", help="fuse the camera's own frames with the events")
    add("--frames", metavar="FOLDER", help="fuse these aligned pictures, with a timestamps.txt")
    add(
        "--exposure",
        type=_milliseconds,
        dest="exposure_us",
        metavar="MS",
        help="of the frames, to deblur them (default: the file's)",
    )
    add("--look-ahead", action="store_true", help="also use later events; takes twice the time")

    add = parser.add_argument_group("the picture").add_argument
    add("--tone", choices=TONES, help="none keeps the network's own values (default: auto)")
    add("--contrast", type=float, default=1, metavar="K", help="a further gain about mid-grey")
    add("--gamma", type=float, default=1, metavar="G", help="above 1 brightens the shadows")
    add("--calibration", metavar="FILE", help="undistort: from Kalibr, ROS or DSEC")
    add("--calibration-camera", metavar="NAME", help="left, right or camN of that file")
    add("--crop", type=_rectangle, metavar="X,Y,W,H", help="keep this part")
    add("--flip", choices=FLIPS, help="mirror the picture")
    add("--rotate", type=int, choices=ROTATIONS, default=0, help="degrees clockwise")
    add("--scale", type=float, default=1, metavar="K", help="multiply the width and the height")
    add("--show-events", action="store_true", help="put the events beside the picture")
    add("--overlay-events", action="store_true", help="draw the events over the picture")

    group = parser.add_argument_group("when frames are taken")
    add = group.add_mutually_exclusive_group().add_argument
    add("--fps", type=float, metavar="N", help="frames for each second of video (default: 30)")
    add("--times", metavar="FILE", help="one time a line, in seconds on the recording's clock")
    add("--at", choices=("frames", "triggers"), help="at the file's own frames or triggers")
    add("--every-n-events", type=int, metavar="N", help="after every N events")
    add = group.add_argument
    add("--trigger-channel", type=int, metavar="N", help="the channel for --at triggers")
    add("--trigger-edge", choices=EDGES, help="the edge for --at triggers (default: rising)")
    add("--slow-motion", type=float, default=1, metavar="K", help="play K times slower")
    add_time_options(group, "for a bag, what gives ROS time")
    add(
        "--warm-up",
        type=float,
        dest="warm_up_s",
        default=1,
        metavar="S",
        help="seconds that the network sees before --start (default: 1)",
    )

    add = parser.add_argument_group("the network").add_argument
    add("--model", default="default", help="default, paper, grey, or a model or checkpoint file")
    add("--events-per-pixel", type=float, metavar="R", help="window size, not the model's own")
    add(
        "--hot-pixels", metavar="FILE", help="ignore the pixels listed as x,y, or auto to find them"
    )
    add("--device", default="cpu", type=_device, metavar="cpu|cuda", help="default: cpu")
    add_recording_options(parser)
    add_run_options(parser)
    return parser


def main(arguments: Sequence[str]) -> None:
    parser = build_parser()
    args = parser.parse_intermixed_args(arguments)
    if args.at != "triggers" and (args.trigger_channel is not None or args.trigger_edge):
        parser.error("--trigger-channel and --trigger-edge need --at triggers")
    if args.skip_existing and args.overwrite:
        parser.error("give --skip-existing or --overwrite, not both")
    also_read = args.times, args.model, args.frames, args.hot_pixels, args.calibration
    jobs = outputs_for(
        [Path(name).expanduser() for name in args.inputs],
        args.output,
        args.format,
        overwrite=args.overwrite,
        skip_existing=args.skip_existing,
        camera_name=args.camera_name,
        also_read=[Path(name) for name in also_read if name],
    )

    failures = 0
    with long_run("reconstruct"):
        for source, output in jobs:
            try:
                if output:
                    _reconstruct(source, output, args)
                else:
                    _hint(args, f"{source}: skipped, since its output exists")
            except (ValueError, OSError) as error:
                if len(jobs) == 1:
                    raise
                failures += 1
                print(f"e2vid reconstruct: {one_line(error)}", file=sys.stderr)
    if failures:
        raise ValueError(f"{failures} of {len(jobs)} inputs failed")


def _reconstruct(source: Path, output: Output, args: argparse.Namespace) -> None:
    limit_threads(args.threads)
    started = time.perf_counter()
    recording = open_from_options(source, args)
    options = {name: value for name, value in vars(args).items() if name in _VIDEO_OPTIONS}
    if args.times:
        offset_us = args.clock_offset_us or 0
        options["times_us"] = read_times_us(args.times, recording, clock_offset_us=offset_us)
    elif args.at:
        timed = FrameFolder(args.frames, recording) if args.frames and args.at == "frames" else None
        edge = args.trigger_edge or "rising"
        offset_us = (
            recording.ros_offset_us() if args.clock_offset_us is None else args.clock_offset_us
        )
        options["times_us"] = (
            own_times_us(timed or recording, args.at, args.trigger_channel, edge) + offset_us
        )
        options["clock_offset_us"] = offset_us
    video = Video(recording, **options)
    height, width = video.shape[:2]
    if args.output == "-":
        pixels = "rgb24" if video.shape[2:] else "gray" if args.bits == 8 else "gray16le"
        print(
            f"to watch, pipe into: ffplay -f rawvideo -pixel_format {pixels} "
            f"-video_size {width}x{height} -framerate {video.playback_fps:g} -",
            file=sys.stderr,
        )
    with suppress(BrokenPipeError):  # the player was closed
        count = video.save(output, threads=args.threads, progress=not args.quiet)
        report(args, output.path, count, f"{width}x{height}", started)
        chose_frames = args.fps or args.every_n_events or args.times or args.at or args.end_s
        if count < FEW_FRAMES and not chose_frames:
            _hint(args, "the recording is short; a larger --slow-motion shows more")
        with suppress(ValueError):  # frames that cannot be read are no use
            if not video.use_frames and next(recording.frames(), None) is not None:
                _hint(args, f"{source} also holds the camera's frames; --use-frames fuses them in")


def _hint(args: argparse.Namespace, line: str) -> None:
    if not args.quiet:
        print(line, file=sys.stderr)


def _milliseconds(text: str) -> int:
    """In microseconds."""
    return round(seconds(text) / 1000)


def _rectangle(text: str) -> list[int]:
    if not re.fullmatch(r"\d+(,\d+){3}", text):
        raise argparse.ArgumentTypeError(f"takes X,Y,W,H in pixels, not {text!r}")
    return [int(number) for number in text.split(",")]


def _device(name: str) -> str:
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise argparse.ArgumentTypeError(f"choose cpu or cuda, not {name!r}")
    return name
