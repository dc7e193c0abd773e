"""`e2vid stereo`: disparity from two recordings."""

import argparse
import logging
import time
from collections.abc import Sequence
from copy import copy
from pathlib import Path

import numpy as np

from e2vid.cli import command_parser
from e2vid.cli.long_runs import add_run_options, limit_threads, long_run, report
from e2vid.cli.recording_options import add_recording_options, open_from_options
from e2vid.reconstruction.output import Output, format_of
from e2vid.recordings.lists import read_times_us


def main(arguments: Sequence[str]) -> None:
    args, started = _parse(arguments), time.perf_counter()
    paths = [args.left.expanduser(), args.right.expanduser()]
    inputs = [*paths, *(args.calibration or ()), *map(Path, filter(None, [args.times, args.model]))]
    output = Output(args.output, overwrite=args.overwrite, inputs=inputs)
    with long_run("stereo"):
        options = [copy(args), copy(args)]
        if paths[0].resolve() == paths[1].resolve() or args.cameras:
            options[0].camera, options[1].camera = args.cameras or ("left", "right")
        left, right = map(open_from_options, paths, options, strict=True)
        if left.path.resolve() == right.path.resolve() and left.camera == right.camera:
            raise ValueError(f"{left.path} is given twice, and holds one camera")
        times_us = None if args.times is None else read_times_us(args.times, left)

        from e2vid.reconstruction.progress import with_progress
        from e2vid.recordings.calibration import Rig
        from e2vid.stereo.video import StereoVideo

        limit_threads(args.threads)
        rig = Rig.read(args.calibration) if args.calibration else None
        settings = {"fps": args.fps, "times_us": times_us, "max_disparity": args.max_disparity}
        video = StereoVideo(left, right, args.model, rig=rig, dense=args.dense, **settings)
        if not (rig or args.rectified):
            logging.getLogger("e2vid").warning(
                "With no --calibration the recordings count as rectified. If they come straight"
                " from two cameras, the disparities are wrong; if not, pass --rectified."
            )
        depth_scale = rig.focal_baseline if rig and args.depth else None
        greatest = 1 if args.confidence else video.network.max_disparity
        form = format_of(args.output), greatest, depth_scale
        maps = (
            (t, sure if args.confidence else found) for t, found, sure in video.with_confidence()
        )
        shown = maps if args.quiet else with_progress(maps, left)
        frames = ((t_us, _as_stored(values, *form)) for t_us, values in shown)
        count = output.write(frames, playback_fps=video.schedule.fps, threads=args.threads)
        report(args, output.path, count, f"{left.width}x{left.height}", started)


def _as_stored(
    disparity: np.ndarray, format: str, max_disparity: int, focal_baseline: float | None
) -> np.ndarray:
    """0 means unknown, as in DSEC. In a PNG it also stands for what 16 bits cannot hold."""
    known = disparity > 0
    values = (
        known * np.float32(focal_baseline) / disparity.clip(1e-6) if focal_baseline else disparity
    )
    if format in ("npy", "npz"):
        return values
    if format == "png":
        return np.where(known & (values < 255.99), np.rint(256 * values).clip(1), 0).astype(
            np.uint16
        )
    import cv2

    levels = cv2.convertScaleAbs(disparity, alpha=255 / max_disparity)
    return cv2.applyColorMap(levels, cv2.COLORMAP_TURBO)[..., ::-1] * known[..., None]


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = command_parser("stereo")
    add = parser.add_argument
    add("left", type=Path, metavar="LEFT", help="the left camera's recording")
    add("right", type=Path, metavar="RIGHT", help="the right one; the same file if it holds both")
    add(
        "-o",
        "--output",
        required=True,
        metavar="OUT",
        help="a folder for 16-bit PNGs of 256 × disparity, a colour video, or a .npy or .npz",
    )
    when = parser.add_mutually_exclusive_group().add_argument
    when("--fps", type=float, metavar="N", help="maps for each recorded second (default: 30)")
    when("--times", metavar="FILE", help="one time a line, on the recordings' clock")
    add("--max-disparity", type=int, metavar="D", help="in pixels (default: the model's, 64)")
    geometry = parser.add_mutually_exclusive_group().add_argument
    geometry("--rectified", action="store_true", help="the recordings are rectified already")
    geometry(
        "--calibration",
        type=Path,
        action="append",
        metavar="FILE",
        help="rectify by a Kalibr camchain or DSEC's cam_to_cam.yaml, or give it twice, with the "
        "left and the right camera_info of ROS",
    )
    add("--dense", action="store_true", help="keep every pixel; by default a guess is written as 0")
    instead = parser.add_mutually_exclusive_group().add_argument
    instead("--depth", action="store_true", help="write metres, not disparity; needs --calibration")
    instead("--confidence", action="store_true", help="write the confidence, from 0 to 1")
    add("--cameras", nargs=2, metavar=("L", "R"), help="their names inside the files")
    add("--model", default="default", help="default, or a file that e2vid ied2s fit wrote")
    add_recording_options(parser)
    add_run_options(parser)
    args = parser.parse_args(arguments)
    if args.depth and not (args.calibration and format_of(args.output) in ("png", "npy", "npz")):
        parser.error("--depth needs --calibration, and a folder, .npy or .npz to write to")
    return args
