"""Picture files."""

from pathlib import Path

import cv2
import numpy as np


def decode_picture(path: Path, flags: int = cv2.IMREAD_GRAYSCALE) -> np.ndarray | None:
    """None if the file holds no picture. OpenCV raises on an empty one."""
    encoded = np.frombuffer(path.read_bytes(), np.uint8)
    return cv2.imdecode(encoded, flags) if len(encoded) else None
