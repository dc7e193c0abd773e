"""Real, rectified recordings with the true disparity of each event, for testing only."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from e2vid.events import Events
from e2vid.recordings import open_recording
from e2vid.stereo.inputs import WINDOW_US

_LEFT, _RIGHT = "_left.npz", "_right.npz"


@dataclass
class RecordedPair:
    """NAME_left.npz and NAME_right.npz. The left one has `disparity` beside `x`, `y` and `t`."""

    left: Path
    images = None

    def __post_init__(self) -> None:
        self.name = self.left.name.removesuffix(_LEFT)
        files = self.left, self.left.with_name(self.name + _RIGHT)
        self._recordings = left, right = [open_recording(file) for file in files]
        self.size = left.width, left.height
        if self.size != (right.width, right.height):
            raise ValueError(f"{left.path} and {right.path} differ in size")
        with np.load(self.left) as file:
            self._truth = [file.get(key, np.empty(0)) for key in ("y", "x", "t", "disparity")]
        if any(column.shape != (len(self.events[0]),) for column in self._truth):
            raise ValueError(f"{self.left}: needs x, y, t and disparity, with one for each event")

    @cached_property
    def events(self) -> list[Events]:
        return [recording.read() for recording in self._recordings]

    @cached_property
    def times_us(self) -> np.ndarray:
        """The ends of the windows that hold events, so that each event is scored once."""
        t = self.events[0].t
        return t[0] - 1 + WINDOW_US * np.unique(1 + (t - t[0]) // WINDOW_US)

    def truth(self, t_us: int) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
        """The rows and columns of the window's events, and their disparities."""
        left = self.events[0]
        window = slice(left.count_until(t_us - WINDOW_US), left.count_until(t_us))
        y, x, _, disparity = (column[window] for column in self._truth)
        return (y.astype(int), x.astype(int)), disparity


def recorded_pairs(folder: Path) -> list[RecordedPair]:
    return [RecordedPair(file) for file in sorted(folder.rglob(f"[!.]*{_LEFT}"))]
