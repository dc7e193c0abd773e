"""DSEC's driving sequences, with the split of IED²S."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import yaml
from torch.utils.data import ConcatDataset, Dataset

from e2vid.recordings import open_recording
from e2vid.recordings.calibration import Dsec as Calibration
from e2vid.recordings.calibration import read_camera
from e2vid.recordings.pictures import TIMESTAMPS, listed_times_us, pictures_in, read_picture
from e2vid.stereo.data.samples import ALIGNED, Sample, Source
from e2vid.stereo.inputs import Inputs, planes_of, spreading

TRAINING = (
    *(
        f"zurich_city_{name}"
        for name in ("04_a", "04_b", "04_c", "05_a", "05_b", "06_a", "07_a", "08_a")
    ),
    *(f"interlaken_00_{letter}" for letter in "cde"),
)
TEST = (*(f"zurich_city_11_{letter}" for letter in "abc"), "interlaken_00_f", "interlaken_00_g")
_SIDES = {"left": (0, 1), "right": (3, 2)}  # the event camera's number, and the frame camera's
_BLUR_PX = 0.9  # frames are about twice as fine as the events


@dataclass
class Dsec(Source):
    """The paper names no validation set, so validation scores the test sequences.

    Attributes:
        folder: holds a folder for each sequence.
        correct_baseline: tell the teacher that the frame cameras stand closer together.
    """

    folder: Path
    correct_baseline: bool = True

    def samples(self, part: str, inputs: Inputs | None) -> ConcatDataset[Sample]:
        names = TRAINING if part == "train" else TEST
        if missing := [name for name in names if not (self.folder / name).is_dir()]:
            raise FileNotFoundError(f"data.source.folder: {self.folder} lacks {', '.join(missing)}")
        return ConcatDataset(
            Sequence(self.folder / n, inputs, self.correct_baseline) for n in names
        )


class Sequence(Dataset[Sample]):
    """Every disparity map but the first, which no events precede."""

    def __init__(self, folder: Path, inputs: Inputs | None, correct_baseline: bool = True) -> None:
        self._inputs = inputs
        calibration = Calibration(
            yaml.safe_load((folder / "calibration/cam_to_cam.yaml").read_bytes())
        )
        self._rig = calibration.rig()
        self._offsets = calibration.offsets() if correct_baseline else ALIGNED
        self._homographies = [calibration.homography(*cameras) for cameras in _SIDES.values()]
        self._maps, self._times_us = _listed(folder / "disparity/event", folder / "disparity")
        self._images = [
            _listed(folder / f"images/{s}/rectified", folder / "images") for s in _SIDES
        ]
        self._recordings, self._spreadings = [], []
        width, height = self._rig.left.width, self._rig.left.height
        for side in _SIDES if inputs else ():
            self._recordings.append(
                open_recording(folder / f"events/{side}/events.h5", width=width, height=height)
            )
            camera = read_camera(folder / f"events/{side}/rectify_map.h5")
            self._spreadings.append(spreading(camera.forward_map))

    def __len__(self) -> int:
        return len(self._maps) - 1

    def __getitem__(self, index: int) -> Sample:
        t_us, size = int(self._times_us[index + 1]), (self._rig.left.width, self._rig.left.height)
        images, planes = [], []
        for (files, times_us), homography in zip(self._images, self._homographies, strict=True):
            frame = read_picture(files[abs(times_us - t_us).argmin()], cv2.IMREAD_GRAYSCALE)
            frame = cv2.GaussianBlur(frame, (0, 0), _BLUR_PX)
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            images.append(cv2.warpPerspective(frame, homography, size, flags=flags) / 255)
        for recording, rectifying in zip(self._recordings, self._spreadings, strict=True):
            assert self._inputs
            events = recording.during(t_us - self._inputs.history_us, t_us)
            planes.append(planes_of(events, t_us, *size, self._inputs, rectifying))
        disparity = read_picture(self._maps[index + 1], cv2.IMREAD_ANYDEPTH) / 256
        return Sample.of(planes, images, disparity, self._offsets, self._rig.focal_baseline)


def _listed(pictures: Path, stamps: Path) -> tuple[list[Path], np.ndarray]:
    files = pictures_in(pictures)
    return files, listed_times_us(stamps / TIMESTAMPS, files, unit="us")
