"""What every file format is read through."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from e2vid.events import Events


class Frame(NamedTuple):
    t_us: int
    image: np.ndarray  # (H, W) uint8


class Recording:
    """A file of events. Each iterator starts from the beginning and streams in bounded memory."""

    path: Path
    width: int
    height: int

    def chunks(self) -> Iterator[Events]:
        """Non-empty runs of events, on the sensor and in time order."""
        raise NotImplementedError

    def frames(self) -> Iterator[Frame]:
        """The camera's own frames, if the file has any."""
        return iter(())

    def frame_times_us(self) -> np.ndarray:
        """(F,) int64, the time of each of `frames`."""
        return np.array([frame.t_us for frame in self.frames()], np.int64)

    def trigger_times_us(self, channel: int | None = None, edge: str = "rising") -> np.ndarray:
        """(K,) int64 times of external triggers. `edge` is rising, falling or both."""
        return np.empty(0, np.int64)

    def read(self) -> Events:
        """All the events at once."""
        return Events.concatenate(list(self.chunks()))
