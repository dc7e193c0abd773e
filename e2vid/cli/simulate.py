"""`e2vid simulate`: make a recording, with its true frames, from photos, frames or a video."""

import argparse
import logging
import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from e2vid.cli import command_parser
from e2vid.recordings import Recording
from e2vid.recordings.pictures import SUFFIXES, TIMESTAMPS, in_numbered_order, listed_times_us
from e2vid.recordings.writers import WRITERS, write_recording
from e2vid.simulation.noise import NoiseSettings
from e2vid.simulation.photos import Photos, are_frames, find_photos
from e2vid.simulation.scenes import SceneSettings
from e2vid.simulation.sensor import SensorSettings
from e2vid.simulation.simulator import SimulatorSettings
from e2vid.simulation.sources import MovingPhotos, WatchedVideo

PHOTO_SIZE = (346, 260)
DEFAULT_FPS = 30.0


def main(arguments: Sequence[str]) -> None:
    args = _parse(arguments)
    count = write_recording(args.output, _recording(args), args.overwrite)
    print(f"wrote {count:,} events to {args.output}")


def _recording(args: argparse.Namespace) -> Recording:
    sensor = SensorSettings(
        simulator=args.simulator,
        threshold=(args.threshold,) * 2,
        imbalance=0,
        mismatch=(args.mismatch,) * 2,
        refractory_us=(args.refractory_us,) * 2,
        log_eps=(args.log_eps,) * 2,
    )
    noise = NoiseSettings(
        synthetic_share=args.noise_hz > 0, rate_hz=(args.noise_hz,) * 2, hot_pixel_share=(0, 0)
    )
    size = (args.width, args.height) if args.width is not None else None
    seconds = args.seconds or math.inf
    video = partial(WatchedVideo, args.input, sensor, noise, size, seconds, args.seed)
    if not args.input.is_dir() and args.input.suffix.lower() not in SUFFIXES:
        return video(fps=args.fps)

    photos = find_photos(args.input, "input") if args.input.is_dir() else [args.input]
    if not args.photos and are_frames(photos):
        timing = {"fps": args.fps} if args.fps else _timing(args.input, photos)
        return video(in_numbered_order(photos), **timing)
    width, height = size or PHOTO_SIZE
    scene = SceneSettings(still_camera_share=0, objects=(args.objects,) * 2, zoom=(args.zoom,) * 2)
    settings = SimulatorSettings(
        height, width, (args.speed,) * 2, scene=scene, sensor=sensor, noise=noise
    )
    fps = args.fps or DEFAULT_FPS
    return MovingPhotos(args.input, Photos(photos), settings, args.seconds or 2.0, fps, args.seed)


def _timing(root: Path, frames: list[Path]) -> dict[str, Any]:
    """vid2e keeps these files beside its folder `imgs`, and `e2vid reconstruct` inside its own."""
    folder = frames[0].parent
    for place in folder, folder.parent if folder.name == "imgs" else root:
        if (listing := place / TIMESTAMPS).is_file():
            return {"times_us": listed_times_us(listing, frames).tolist()}
        if (rate := place / "fps.txt").is_file():
            try:
                return {"fps": _frame_rate(rate.read_text())}
            except (ValueError, argparse.ArgumentTypeError) as error:
                raise ValueError(f"{rate}: holds no frame rate") from error
    logging.getLogger("e2vid").warning(
        "%s: taken as frames at %g a second; --fps or --photos says otherwise", root, DEFAULT_FPS
    )
    return {"fps": DEFAULT_FPS}


def _between(low: float, high: float, kind: type = float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= kind(text) <= high:
            raise argparse.ArgumentTypeError(f"takes {low:g} to {high:g}, not {text}")
        return kind(text)

    return number


_frame_rate = _between(0.01, 1e6)


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = command_parser("simulate")

    def number(flag: str, default: float, low: float, high: float, meaning: str) -> None:
        kind = _between(low, high, type(default))
        group.add_argument(flag, type=kind, default=default, help=f"{meaning} (default: {default})")

    add = parser.add_argument
    add("input", type=Path, help="a photo, a folder of photos or of numbered frames, or a video")
    add("-o", "--output", type=Path, required=True, help=f"ends in one of {', '.join(WRITERS)}")
    add("--overwrite", action="store_true", help="replace an existing output")
    add("--width", type=int, help=f"default: the video's, or {PHOTO_SIZE[0]} for photos")
    add("--height", type=int, help=f"default: the video's, or {PHOTO_SIZE[1]} for photos")
    add("--seconds", type=_between(1e-3, 86_400), help="default: the whole video, or 2 for photos")
    add(
        "--fps",
        type=_frame_rate,
        help="the rate at which a video or frames were taken (default: their own), or of the true"
        f" frames saved from photos (default: {DEFAULT_FPS:g})",
    )

    group = parser.add_argument_group("the sensor")
    group.add_argument("--simulator", choices=("builtin", "esim_py"), default="builtin")
    number("--threshold", 0.25, 0.01, 10, "step in log brightness for one event")
    number("--mismatch", 0.0, 0, 1, "deviation of the log threshold between pixels")
    number("--refractory-us", 100.0, 0, 1e6, "how long a pixel is blind after an event")
    number("--log-eps", 0.02, 1e-6, 1, "added to brightness in [0, 1] before its log")
    number("--noise-hz", 0.0, 0, 1000, "noise events for each pixel and second")
    number("--seed", 0, 0, 2**63, "chooses the scene, its motion and the noise")

    group = parser.add_argument_group("the scene, for photos")
    number("--speed", 100.0, 0.01, 100_000, "typical motion in pixels a second")
    number("--objects", 2, 0, 100, "pieces of photos that move in front")
    number("--zoom", 1.0, 0.05, 8, "sensor pixels for each pixel of a photo")
    group.add_argument("--photos", action="store_true", help="numbered files are not frames")

    args = parser.parse_args(arguments)
    if (args.width is None) != (args.height is None):
        parser.error("give --width and --height together")
    return args
