"""What every output format is written through."""

import re
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np


class Settings(NamedTuple):
    playback_fps: float = 30
    camera_name: str = "cam0"
    threads: int | None = None
    origin_us: int = 0  # the time of the first event


class Writer:
    """Writes (H, W) grey or (H, W, 3) RGB frames so that a stop leaves the finished ones readable.

    `encode` may run on several threads at once; `write` gets its results in order.
    """

    takes_16_bits: ClassVar[bool] = True
    takes_imu: ClassVar[bool] = False
    frames_shown: ClassVar[int] = 0
    """How many frames it keeps, if not all."""
    contents: ClassVar[re.Pattern[str] | None] = None
    """For a folder: the relative paths that this kind of output consists of."""

    def __init__(self, path: Path, settings: Settings) -> None:
        self.path, self.settings = path, settings
        self.open()

    def open(self) -> None:
        """Create `path`, or leave that to the first frame."""

    def encode(self, image: np.ndarray) -> Any:
        return image

    def write(self, t_us: int, encoded: Any) -> None:
        raise NotImplementedError

    def write_imu(self, samples: np.ndarray) -> None:
        """Rows of dtype `IMU`, up to about the time of the next frame."""
        raise NotImplementedError

    def close(self) -> None:
        """Complete the output."""

    def salvage(self, written: int) -> int:
        """After a failure: drop what is half written, and say how many of `written` are left."""
        return written
