"""`e2vid reconstruct`."""

import argparse
import re
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from e2vid.cli import command_parser
from e2vid.cli.long_runs import add_run_options, limit_threads, long_run, one_line, report
from e2vid.cli.recording_options import add_recording_options, open_from_options
from e2vid.reconstruction.lists import read_times_us
from e2vid.reconstruction.output import Output, outputs_for
from e2vid.reconstruction.schedule import own_times_us
from e2vid.reconstruction.tone import TONES
from e2vid.reconstruction.writers import FORMATS
from e2vid.recordings.recording import EDGES

FEW_FRAMES = 5


def build_parser() -> argparse.ArgumentParser:
    parser = command_parser("reconstruct")
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="a recording in any format")

    add = parser.add_argument_group("output").add_argument
    add(
        "-o",
        "--output",
        required=True,
        metavar="OUT",
        help="a .mp4, .mov, .mkv, .gif, .npy, .npz or .bag file, a folder for PNG frames, or - for "
        "raw frames on standard output; for several inputs, the folder that takes their outputs",
    )
    add("--format", choices=FORMATS, help="what to write, where OUT's name does not say")
    add("--bits", type=int, choices=(8, 16), default=8, help="depth of PNG files and arrays")
    add("--show-events", action="store_true", help="put the events beside the picture")
    add("--camera-name", metavar="NAME", help="Kalibr's folder or a bag's topic (default: cam0)")

    add = parser.add_argument_group("the picture").add_argument
    add("--tone", choices=TONES, default="auto", help="none keeps the network's own values")
    add("--contrast", type=float, default=1, metavar="K", help="a further gain about mid-grey")
    add("--gamma", type=float, default=1, metavar="G", help="above 1 brightens the shadows")

    group = parser.add_argument_group("when frames are taken")
    add = group.add_mutually_exclusive_group().add_argument
    add("--fps", type=float, metavar="N", help="frames for each recorded second (default: 30)")
    add("--times", metavar="FILE", help="one time a line, in seconds on the recording's clock")
    add("--at", choices=("frames", "triggers"), help="at the file's own frames or triggers")
    add("--every-n-events", type=int, metavar="N", help="after every N events")
    add = group.add_argument
    add("--trigger-channel", type=int, metavar="N", help="the channel for --at triggers")
    add("--trigger-edge", choices=EDGES, help="the edge for --at triggers (default: rising)")
    add("--slow-motion", type=float, default=1, metavar="K", help="play K times slower")
    add("--start", type=float, metavar="S", help="begin S seconds after the first event")
    add("--end", type=float, metavar="S", help="stop S seconds after the first event")
    add(
        "--warm-up",
        type=float,
        default=1,
        metavar="S",
        help="seconds that the network sees before --start (default: 1)",
    )
    add(
        "--clock-offset",
        type=float,
        default=0,
        metavar="S",
        help="added to the recording's clock to give the clock of --times and of the output",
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
    if not abs(args.clock_offset) < 1e11:
        parser.error("--clock-offset takes seconds")
    inputs = [Path(name).expanduser() for name in args.inputs]
    outputs = outputs_for(
        inputs, args.output, args.format, overwrite=args.overwrite, camera_name=args.camera_name
    )
    times_us = None if args.times is None else read_times_us(args.times)

    failures = 0
    with long_run("reconstruct"):
        for source, output in zip(inputs, outputs, strict=True):
            try:
                _reconstruct(source, output, times_us, args)
            except (ValueError, OSError) as error:
                if len(inputs) == 1:
                    raise
                failures += 1
                print(f"e2vid reconstruct: {one_line(error)}", file=sys.stderr)
    if failures:
        raise ValueError(f"{failures} of {len(inputs)} inputs failed")


def _reconstruct(
    source: Path, output: Output, times_us: np.ndarray | None, args: argparse.Namespace
) -> None:
    recording = open_from_options(source, args)
    offset_us = round(args.clock_offset * 1e6)
    if args.at:
        own = own_times_us(recording, args.at, args.trigger_channel, args.trigger_edge or "rising")
        times_us = own + offset_us

    # Only now, so that a wrong name or file is reported without the wait for torch.
    from e2vid.reconstruction.video import Video

    limit_threads(args.threads)
    started = time.perf_counter()
    video = Video(
        recording,
        args.model,
        fps=args.fps,
        times_us=times_us,
        every_n_events=args.every_n_events,
        slow_motion=args.slow_motion,
        start_s=args.start,
        end_s=args.end,
        warm_up_s=args.warm_up,
        clock_offset_us=offset_us,
        hot_pixels=args.hot_pixels,
        show_events=args.show_events,
        tone=args.tone,
        contrast=args.contrast,
        gamma=args.gamma,
        bits=args.bits,
        events_per_pixel=args.events_per_pixel,
        device=args.device,
    )
    height, width = video.shape[:2]
    if args.output == "-":
        pixels = "rgb24" if args.show_events else "gray" if args.bits == 8 else "gray16le"
        print(
            f"to watch, pipe into: ffplay -f rawvideo -pixel_format {pixels} "
            f"-video_size {width}x{height} -framerate {video.playback_fps:g} -",
            file=sys.stderr,
        )
    with suppress(BrokenPipeError):  # the player was closed
        count = video.save(output, threads=args.threads, progress=not args.quiet)
        report(args, output.path, count, f"{width}x{height}", started)
        chose_frames = args.fps or args.every_n_events or times_us is not None or args.end
        if count < FEW_FRAMES and not (chose_frames or args.quiet):
            print("the recording is short; a larger --slow-motion shows more", file=sys.stderr)


def _device(name: str) -> str:
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise argparse.ArgumentTypeError(f"choose cpu or cuda, not {name!r}")
    return name
