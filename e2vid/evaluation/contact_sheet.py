"""A picture of each model's frames beside the truth."""

from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np
from torch import Tensor

from e2vid.reconstruction.writers.folders import png_bytes

FRAMES_SHOWN = 3
CELL_WIDTH, MAX_CELL_HEIGHT = 320, 480
_CAPTION_HEIGHT, _GAP, _CAPTION_LETTERS = 22, 4, 36


def thumbnail(picture: Tensor) -> np.ndarray:
    """(1, 1, H, W) in [0, 1], as uint8 of the width of a cell."""
    image = picture[0, 0].mul(255).round().byte().cpu().numpy()
    height = np.clip(round(image.shape[0] * CELL_WIDTH / image.shape[1]), 1, MAX_CELL_HEIGHT)
    method = cv2.INTER_AREA if image.shape[1] > CELL_WIDTH else cv2.INTER_CUBIC
    return cv2.resize(image, (CELL_WIDTH, int(height)), interpolation=method)


class ContactSheet:
    """A column for the truth and for each model, and a few rows for each sequence."""

    def __init__(self) -> None:
        self._blocks: list[np.ndarray] = []

    def add(
        self, sequence: str, truth: list[np.ndarray], models: Mapping[str, list[np.ndarray]]
    ) -> None:
        columns = [(f"{sequence}: truth", truth), *models.items()]
        self._blocks.append(np.hstack([_column(*column) for column in columns]))

    def save(self, path: Path) -> None:
        """As a PNG."""
        path.write_bytes(png_bytes(np.vstack(self._blocks)))


def _column(caption: str, pictures: list[np.ndarray]) -> np.ndarray:
    if len(caption) > _CAPTION_LETTERS:  # the end of a path says the most
        caption = "..." + caption[3 - _CAPTION_LETTERS :]
    heading = np.full((_CAPTION_HEIGHT, CELL_WIDTH), 255, np.uint8)
    cv2.putText(heading, caption, (2, 16), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (0,), 1, cv2.LINE_AA)
    cells = [np.pad(cell, (0, _GAP), constant_values=255) for cell in (heading, *pictures)]
    return np.vstack(cells)
