"""Picture files."""

import re
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np


def in_numbered_order(paths: Iterable[Path]) -> list[Path]:
    """So that 2.png comes before 10.png."""
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(24), str(path)))


def decode_picture(path: Path, flags: int = cv2.IMREAD_GRAYSCALE) -> np.ndarray | None:
    """None if the file holds no picture."""
    return picture_in(path.read_bytes(), flags)


def picture_in(encoded: bytes, flags: int = cv2.IMREAD_GRAYSCALE) -> np.ndarray | None:
    # OpenCV raises on an empty file.
    return cv2.imdecode(np.frombuffer(encoded, np.uint8), flags) if encoded else None
