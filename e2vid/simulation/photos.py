"""The still pictures that scenes are made of."""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib.resources import files
from pathlib import Path

import cv2
import numpy as np

from e2vid.recordings.pictures import SUFFIXES, read_picture

# For training with no photos of one's own. The suite scores on none of these.
TRAINING_SAMPLES = (
    "grass.png", "gravel.png", "moon.png", "hubble_deep_field.jpg", "horse.png",
    "logo.png", "chessboard_GRAY.png",
)  # fmt: skip
VALIDATION_SAMPLES = ("grace_hopper.jpg", "text.png", "ihc.png")
MAX_SIDE = 2048


def sample_photo(name: str) -> Path:
    """One that installs with scikit-image, or matplotlib's portrait."""
    if name == "grace_hopper.jpg":
        return Path(str(files("matplotlib") / "mpl-data" / "sample_data" / name))
    return Path(str(files("skimage") / "data" / name))


def find_photos(folder: Path, option: str) -> list[Path]:
    """Every photo under `folder`. Errors name the `option` that chose it."""
    if not folder.is_dir():
        raise FileNotFoundError(f"{option}: there is no folder {folder}")
    paths = [path for path in folder.rglob("[!.]*") if path.suffix.lower() in SUFFIXES]
    if not paths:
        raise ValueError(f"{option}: {folder} holds no photos ({', '.join(SUFFIXES)})")
    return sorted(paths)


def are_frames(paths: Sequence[Path]) -> bool:
    """Whether they differ in name only by a number, and a sample of them is of one size."""
    patterns = {path.with_name(re.sub(r"\d+", "0", path.name)) for path in paths}
    if len(paths) < 2 or len(patterns) > 1:
        return False
    return len({read_photo(path).shape for path in paths[:: 1 + len(paths) // 8]}) == 1


def split_photos(paths: Sequence[Path], option: str, share: float) -> tuple[list[Path], list[Path]]:
    """Photos for training, and this share of them for validation, chosen by name."""
    if len(paths) < 2:
        raise ValueError(f"{option}: needs two photos or more, so that validation has its own")
    shuffled = sorted(paths, key=lambda path: zlib.crc32(path.name.encode(errors="replace")))
    held_out = max(1, int(share * len(paths)))
    return shuffled[held_out:], shuffled[:held_out]


@lru_cache(maxsize=512)
def read_photo(path: Path) -> np.ndarray:
    """(H, W) uint8 grey, shrunk to at most `MAX_SIDE`."""
    photo = read_picture(path)
    return resized(photo, min(1, MAX_SIDE / max(photo.shape)))


def resized(photo: np.ndarray, scale: float) -> np.ndarray:
    height, width = (max(2, round(side * scale)) for side in photo.shape)
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return cv2.resize(photo, (width, height), interpolation=method)


def drawn_picture(rng: np.random.Generator, side: int = 384) -> np.ndarray:
    """Overlapping flat shapes, for the hard edges of signs and targets that photos seldom have."""
    picture = np.full((2 * side, 2 * side), rng.integers(256), np.uint8)
    levels = rng.integers(256, size=rng.choice([3, 40]))
    for radius in np.sort(side * 0.4 * rng.random(rng.integers(40, 300)) ** 3 + 6)[::-1]:
        size = radius * rng.uniform(0.1, 2, 2)
        box = rng.uniform(0, 2 * side, 2).tolist(), size.tolist(), rng.uniform(0, 180)
        level = (int(rng.choice(levels)),)
        if rng.random() < 0.3:
            cv2.ellipse(picture, box, level, cv2.FILLED, cv2.LINE_AA)
        else:
            cv2.fillConvexPoly(picture, cv2.boxPoints(box).astype(np.int32), level, cv2.LINE_AA)
    return resized(picture, 0.5)


@dataclass(frozen=True)
class Photos:
    day: Sequence[Path]
    night: Sequence[Path] = ()

    def choose(self, rng: np.random.Generator, night_share: float) -> Sequence[Path]:
        """The photos for one scene, which is all day or all night."""
        return self.night if rng.random() < night_share and self.night else self.day


def photo_split(
    day: Path | None, night: Path | None, day_option: str, validation_share: float = 0.05
) -> tuple[Photos, Photos]:
    """The photos for training, and others for validation. Without `day`, the samples."""

    def split(folder: Path, option: str) -> tuple[list[Path], list[Path]]:
        return split_photos(find_photos(folder, option), option, validation_share)

    samples = [list(map(sample_photo, names)) for names in (TRAINING_SAMPLES, VALIDATION_SAMPLES)]
    days = split(day, day_option) if day else samples
    nights = split(night, "data.night_photos") if night else ([], [])
    return Photos(days[0], nights[0]), Photos(days[1], nights[1])
