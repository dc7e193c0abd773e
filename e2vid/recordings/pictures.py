"""Picture files, alone or in a folder with their times."""

import re
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from e2vid.recordings.lists import read_times_us
from e2vid.recordings.recording import Recording

SUFFIXES = (".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".tif", ".tiff", ".webp")
TIMESTAMPS = "timestamps.txt"


def in_numbered_order(paths: Iterable[Path]) -> list[Path]:
    """So that 2.png comes before 10.png."""
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(24), str(path)))


def pictures_in(folder: Path) -> list[Path]:
    return in_numbered_order(f for f in folder.glob("[!.]*") if f.suffix.lower() in SUFFIXES)


def listed_times_us(
    listing: Path, files: list[Path], events: Recording | None = None, unit: str | None = None
) -> np.ndarray:
    """One for each of `files`. See `read_times_us`."""
    times_us = read_times_us(listing, events, unit)
    if len(times_us) != len(files):
        raise ValueError(f"{listing}: there are {len(files)} pictures and {len(times_us)} times")
    return times_us


def read_picture(path: Path, flags: int = cv2.IMREAD_GRAYSCALE) -> np.ndarray:
    if (picture := picture_in(path.read_bytes(), flags)) is None:
        raise ValueError(f"{path}: not a picture that can be read")
    return picture


def picture_in(encoded: bytes, flags: int = cv2.IMREAD_GRAYSCALE) -> np.ndarray | None:
    # OpenCV raises on an empty file.
    return cv2.imdecode(np.frombuffer(encoded, np.uint8), flags) if encoded else None
