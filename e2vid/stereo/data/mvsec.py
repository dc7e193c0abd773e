"""MVSEC's indoor flights, with the splits of DDES (Tulyakov et al., 2019)."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import h5py
import numpy as np

from e2vid.events import Events
from e2vid.recordings import Frame, open_recording
from e2vid.recordings.calibration import Rig
from e2vid.recordings.lists import read_times_us
from e2vid.simulation.photos import read_photo
from e2vid.stereo.data.samples import Sample, Source
from e2vid.stereo.inputs import WINDOW_US, Inputs, planes_of, spreading

WIDTH, HEIGHT = 346, 260
FOCAL_BASELINE = 19.941772
TRAINING_FRAMES = {1: range(80, 1260), 2: range(160, 1580), 3: range(125, 1815)}
TEST_FRAMES = {1: range(140, 1201), 2: range(120, 1421), 3: range(73, 1616)}
VALIDATION_FRAMES = 200
_STEPS, _UNKNOWN = 7, 255  # DDES stores round(7 × disparity) in a byte
_SIDES = ("left", "right")


def split_frames(split: int, part: str) -> list[tuple[int, int]]:
    """(flight, frame) pairs. A split tests on its own flight, and trains on the other two."""
    if part == "train":
        return [(n, k) for n, frames in TRAINING_FRAMES.items() if n != split for k in frames]
    shuffled = [(split, frame) for frame in TEST_FRAMES[split]]
    random.Random(0).shuffle(shuffled)
    return shuffled[:VALIDATION_FRAMES] if part == "validate" else shuffled[VALIDATION_FRAMES:]


@dataclass
class Mvsec(Source):
    """
    Attributes:
        folder: holds indoor_flyingN_data.hdf5 and _gt.hdf5, or DDES's indoor_flying_N folders.
        calibration: the left and right camera_info files. DDES's folders need none.
    """

    folder: Path
    split: Literal[1, 2, 3] = 1
    calibration: list[Path] | None = None

    def samples(self, part: str, inputs: Inputs | None) -> _Frames:
        frames = split_frames(self.split, part)
        return _Frames({n: self._flight(n) for n in sorted({n for n, _ in frames})}, frames, inputs)

    def _flight(self, number: int) -> Callable[[int, Inputs | None], Sample]:
        if (prepared := self.folder / f"indoor_flying_{number}").is_dir():
            return _Prepared(prepared).sample
        if not (data := self.folder / f"indoor_flying{number}_data.hdf5").is_file():
            raise FileNotFoundError(f"data.source.folder: neither {data} nor {prepared} is there")
        if not self.calibration:
            raise ValueError("data.source.calibration: name the left and the right camera's file")
        return _Original(data, Rig.read(self.calibration)).sample


@dataclass
class _Frames:
    flights: dict[int, Callable[[int, Inputs | None], Sample]]
    frames: list[tuple[int, int]]
    inputs: Inputs | None

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, index: int) -> Sample:
        flight, frame = self.frames[index]
        return self.flights[flight](frame, self.inputs)


def _sample(planes: list, images: list[np.ndarray], stored: np.ndarray) -> Sample:
    disparity = np.where(stored < _UNKNOWN, stored / _STEPS, 0)
    return Sample.of(
        planes, [image / 255 for image in images], disparity, focal_baseline=FOCAL_BASELINE
    )


class _Original:
    def __init__(self, data: Path, rig: Rig) -> None:
        self._truth = data.with_name(data.name.replace("_data.", "_gt."))
        self._cameras = rig.left, rig.right
        self._spreadings = [spreading(camera.forward_map) for camera in self._cameras]
        self._recordings = [
            open_recording(data, width=WIDTH, height=HEIGHT, camera=s) for s in _SIDES
        ]
        self._frames = [list(recording.frames()) for recording in self._recordings]
        if not self._frames[1]:
            if not (bag := data.with_suffix(".bag")).is_file():
                raise FileNotFoundError(f"{data} has no right images; put {bag.name} beside it")
            self._frames[1] = list(open_recording(bag, camera="right").frames())

    def sample(self, frame: int, inputs: Inputs | None) -> Sample:
        with h5py.File(self._truth, locking=False) as file:
            depth = file["davis/left/depth_image_rect"][frame]
            t_us = round(1e6 * file["davis/left/depth_image_rect_ts"][frame])

        def distance(candidate: Frame) -> int:
            return abs(candidate.t_us - t_us)

        images, planes = [], []
        for side, camera in enumerate(self._cameras):
            images.append(camera.rectify_image(min(self._frames[side], key=distance).image))
            if inputs:
                events = self._recordings[side].during(t_us - inputs.history_us, t_us)
                planes.append(
                    planes_of(events, t_us, WIDTH, HEIGHT, inputs, self._spreadings[side])
                )
        with np.errstate(divide="ignore"):
            return _sample(planes, images, np.rint(_STEPS * FOCAL_BASELINE / depth))


@dataclass
class _Prepared:
    """Rectified already. A file has the events since the frame before, at fractional places."""

    folder: Path

    @cached_property
    def _times_us(self) -> np.ndarray:
        return read_times_us(self.folder / "timestamps.txt", unit="s")

    def sample(self, frame: int, inputs: Inputs | None) -> Sample:
        name, t_us, planes = f"{frame:06d}.png", int(self._times_us[frame]), []
        for side in (0, 1) if inputs else ():
            assert inputs
            numbers = range(max(0, frame - inputs.history_us // WINDOW_US), frame + 1)
            rows = np.concatenate(
                [np.load(self.folder / f"event{side}/{n:06d}.npy") for n in numbers]
            )
            t, x, y, p = np.rint(rows * [1e6, 1, 1, 1]).T
            kept = (x >= 0) & (x < WIDTH) & (y >= 0) & (y < HEIGHT) & (t <= t_us)
            events = Events.checked(x[kept], y[kept], t[kept], p[kept], WIDTH, HEIGHT)
            planes.append(planes_of(events.sorted_by_time(), t_us, WIDTH, HEIGHT, inputs))
        images = [read_photo(self.folder / f"image{side}" / name) for side in (0, 1)]
        return _sample(planes, images, read_photo(self.folder / "disparity_image" / name))
