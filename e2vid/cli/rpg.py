"""`e2vid rpg`."""

import argparse
import dataclasses
import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from e2vid.cli import command_parser
from e2vid.cli.long_runs import add_run_options, limit_threads, long_run, report
from e2vid.cli.recording_options import add_recording_options, open_from_options
from e2vid.reconstruction.output import Output
from e2vid.reconstruction.progress import with_progress
from e2vid.reconstruction.rpg.outputs import RpgFolder, displayed
from e2vid.reconstruction.rpg.settings import Settings

logger = logging.getLogger(__name__)


def build_parser() -> argparse.ArgumentParser:
    parser = command_parser("rpg")
    add = parser.add_argument

    def switch(flag: str, help: str) -> None:
        add(flag, action="store_true", help=help)

    def number(*flags: str, kind: type = float, help: str) -> None:
        add(*flags, type=kind, metavar="N", help=f"{help} (default: %(default)s)")

    add("-i", "--input_file", required=True, help="a recording in any format")
    add("-c", "--path_to_model", default="default", help="default, paper or a checkpoint file")
    add("-o", "--output_folder", help="frames go to OUTPUT_FOLDER/DATASET_NAME")
    add("--dataset_name", default="reconstruction", help="default: reconstruction")
    number("-N", "--window_size", kind=int, help="events for each frame")
    number("--num_events_per_pixel", help="sets the window size where -N does not")
    switch("--fixed_duration", "frames every -T milliseconds, not every -N events")
    number("-T", "--window_duration", help="milliseconds, with --fixed_duration")
    number("--skipevents", kind=int, help="events to skip")
    number("--suboffset", kind=int, help="more events to skip")
    add("--hot_pixels_file", help="pixels to ignore, one x,y a line")
    switch("--flip", "turn the picture by 180 degrees")
    switch("--color", "colour from a colour DAVIS")
    switch("--no-normalize", "do not normalise a checkpoint's voxel grids")
    switch("--no-recurrent", "forget the state before each window")
    number("--unsharp_mask_amount", help="sharpening")
    number("--unsharp_mask_sigma", help="shape of the sharpening's blur")
    number("--bilateral_filter_sigma", help="smoothing that keeps edges")
    number("--Imin", help="the intensity that becomes black")
    number("--Imax", help="the intensity that becomes white")
    switch("--auto_hdr", "take Imin and Imax from recent frames")
    number("--auto_hdr_median_filter_size", kind=int, help="earlier frames that count")
    switch("--show_events", "also save and display each window's events")
    add("--event_display_mode", choices=("red-blue", "grayscale"), help="default: red-blue")
    number("--num_bins_to_show", kind=int, help="show the last N of 5 time bins; -1 is all")
    switch("--display", "show the frames in a window")
    number("--display_border_crop", kind=int, help="pixels hidden at the window's edges")
    number("--display_wait_time", kind=int, help="milliseconds to wait after each frame")
    switch("--use_gpu", "use CUDA if there is a device")
    switch("--compute_voxel_grid_on_cpu", "has no effect")
    add_recording_options(parser)
    add_run_options(parser)
    parser.set_defaults(**vars(Settings()), display_border_crop=0, display_wait_time=1)
    return parser


@long_run("rpg")
def main(arguments: Sequence[str]) -> None:
    args = build_parser().parse_args(arguments)
    settings = Settings(**{f.name: getattr(args, f.name) for f in dataclasses.fields(Settings)})
    recording = open_from_options(args.input_file, args)
    if not 0 <= 2 * args.display_border_crop < min(recording.width, recording.height):
        raise ValueError("--display_border_crop must be from 0 to under half the picture")
    output = None
    if args.output_folder:
        folder = Path(args.output_folder, args.dataset_name)
        read = recording.path, args.path_to_model, args.hot_pixels_file
        inputs = [Path(name) for name in read if name]
        output = Output(folder, RpgFolder, overwrite=args.overwrite, inputs=inputs)
    elif not args.display:
        logger.warning("neither -o nor --display was given, so the frames go nowhere")

    import torch

    from e2vid.models.files import load_model
    from e2vid.models.peers import Peer
    from e2vid.reconstruction.hot_pixels import hot_pixel_mask
    from e2vid.reconstruction.rpg.frames import frames

    limit_threads(args.threads)
    started = time.perf_counter()
    network = load_model(args.path_to_model)
    if isinstance(network, Peer):
        network.stretch = False  # the flags set the contrast here
        network.normalise &= not args.no_normalize
    device = "cuda" if args.use_gpu and torch.cuda.is_available() else "cpu"
    if args.use_gpu and device == "cpu":
        logger.warning("torch finds no CUDA device; using the CPU")
    hot = hot_pixel_mask(args.hot_pixels_file, recording) if args.hot_pixels_file else None

    stream = frames(recording, network, settings, hot, device)
    if args.display:
        stream = displayed(stream, args.display_border_crop, args.display_wait_time)
    if not args.quiet:
        stream = with_progress(stream, recording)
    with closing(stream):
        count = _save(stream, output, args) if output else sum(1 for _ in stream)
    size = f"{recording.width}x{recording.height}"
    report(args, output.path if output else recording.path, count, size, started)


def _save(stream: Iterator[tuple[int, Any]], output: Output, args: argparse.Namespace) -> int:
    events_read = []

    def counted() -> Iterator[tuple[int, Any]]:
        for t_us, pictures in stream:
            events_read.append(pictures.events_read)
            yield t_us, pictures

    def going_on(index: int, t_us: int) -> str:
        return f"--skipevents {events_read[index] - args.suboffset}"

    return output.write(counted(), threads=args.threads, going_on=going_on)
