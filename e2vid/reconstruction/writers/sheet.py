"""A contact sheet: a recording at a glance."""

import math

import cv2
import numpy as np

from e2vid.reconstruction.writers.folders import write_whole
from e2vid.reconstruction.writers.writer import Writer

COLUMNS, CELL_SIDE, GAP, CAPTION = 4, 420, 4, 20


class ContactSheet(Writer):
    """Evenly spaced frames, each under its time from the first event, as a JPEG or a PNG."""

    takes_16_bits = False
    frames_shown = 12

    def open(self) -> None:
        self._cells: list[tuple[int, np.ndarray]] = []
        self._count, self._stride = 0, 1

    def encode(self, image: np.ndarray) -> np.ndarray:
        scale = CELL_SIDE / max(image.shape[:2])
        size = [math.ceil(side * scale) for side in image.shape[1::-1]]
        cell = cv2.resize(
            image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
        )
        return cv2.cvtColor(cell, cv2.COLOR_RGB2BGR if image.ndim == 3 else cv2.COLOR_GRAY2BGR)

    def write(self, t_us: int, encoded: np.ndarray) -> None:
        if self._count % self._stride == 0:
            self._cells.append((t_us, encoded))
        self._count += 1
        if len(self._cells) == 8 * self.frames_shown:  # the length is not known yet
            self._cells, self._stride = self._cells[::2], 2 * self._stride

    def close(self) -> None:
        if not self._cells:
            return
        chosen = np.unique(np.linspace(0, len(self._cells) - 1, self.frames_shown).round())
        cells = [self._captioned(*self._cells[int(index)]) for index in chosen]
        cells += [np.full_like(cells[0], 255)] * (-len(cells) % min(COLUMNS, len(cells)))
        sheet = np.vstack(
            [np.hstack(cells[k : k + COLUMNS]) for k in range(0, len(cells), COLUMNS)]
        )
        kind = ".png" if self.path.suffix.lower() == ".png" else ".jpg"
        write_whole(self.path, cv2.imencode(kind, sheet)[1].tobytes())

    def _captioned(self, t_us: int, cell: np.ndarray) -> np.ndarray:
        cell = np.pad(cell, ((CAPTION, GAP), (GAP, GAP), (0, 0)), constant_values=255)
        text = f"{(t_us - self.settings.origin_us) / 1e6:.6g} s"
        place, font = (GAP, CAPTION - 5), cv2.FONT_HERSHEY_SIMPLEX
        return cv2.putText(cell, text, place, font, 0.5, (0, 0, 0), 1, cv2.LINE_AA)
