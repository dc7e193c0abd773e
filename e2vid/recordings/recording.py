"""What every file format is read through."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from e2vid.events import Events
from e2vid.recordings.cursor import Cursor

TRIGGER = np.dtype([("t", np.int64), ("channel", np.uint8), ("rising", np.bool_)])
IMU = np.dtype(
    [("t", np.int64), ("acceleration", np.float64, 3), ("angular_velocity", np.float64, 3)]
)
STANDARD_GRAVITY = 9.80665
EDGES = {"rising": [True], "falling": [False], "both": [True, False]}


class OptionNeeded(ValueError):
    """The file leaves something open, and the message names the option that would settle it."""


class Frame(NamedTuple):
    t_us: int
    image: np.ndarray  # (H, W) uint8


class Recording:
    """A file of events. Each iterator starts from the beginning and streams in bounded memory."""

    path: Path
    width: int
    height: int
    is_cut = False  # found to stop in mid-write, which may show only when its end is read

    def chunks(self) -> Iterator[Events]:
        """Non-empty runs of events, on the sensor and in time order."""
        raise NotImplementedError

    def frames(self) -> Iterator[Frame]:
        """The camera's own frames, if the file has any."""
        return iter(())

    def frame_times_us(self) -> np.ndarray:
        """(F,) int64, the time of each of `frames`."""
        return np.array([frame.t_us for frame in self.frames()], np.int64)

    def exposures_us(self) -> np.ndarray:
        """(F,) int64, how long each frame was exposed, centred on its time. 0 where unknown."""
        return np.zeros(len(self.frame_times_us()), np.int64)

    def imu(self) -> Iterator[np.ndarray]:
        """Non-empty runs of dtype `IMU`: µs, m/s² and rad/s, along the axes that the file uses."""
        return iter(())

    def ros_offset_us(self) -> int:
        """ROS time minus the recording's clock, for a bag whose events carry the sensor's own."""
        return 0

    def triggers(self) -> np.ndarray:
        """(K,) of dtype `TRIGGER`: every edge on the camera's external inputs."""
        return np.empty(0, TRIGGER)

    def trigger_times_us(self, channel: int | None = None, edge: str = "rising") -> np.ndarray:
        """(K,) int64 times of external triggers. `edge` is rising, falling or both."""
        if edge not in EDGES:
            raise ValueError(f"unknown trigger edge {edge!r}; choose from {', '.join(EDGES)}")
        triggers = self.triggers()
        if channel is not None:
            triggers = triggers[triggers["channel"] == channel]
        return np.sort(triggers["t"][np.isin(triggers["rising"], EDGES[edge])])

    def during(self, start_us: int, end_us: int) -> Events:
        """The events after `start_us` and up to `end_us`."""
        cursor = Cursor(self.chunks())
        cursor.skip(start_us)
        return Events.concatenate([*cursor.read(end_us)])

    def read(self) -> Events:
        """All the events at once."""
        return Events.concatenate(list(self.chunks()))


def pack_triggers(t_us: np.ndarray, channel: np.ndarray, rising: np.ndarray) -> np.ndarray:
    triggers = np.empty(len(t_us), TRIGGER)
    triggers["t"], triggers["channel"], triggers["rising"] = t_us, channel, rising
    return triggers


def pack_imu(t_us: np.ndarray, g: np.ndarray, degrees_per_s: np.ndarray) -> np.ndarray:
    """From (N,) times and (N, 3) readings in the units of an IMU's data sheet."""
    samples = np.empty(len(t_us), IMU)
    samples["t"], samples["acceleration"] = t_us, g * STANDARD_GRAVITY
    samples["angular_velocity"] = np.radians(degrees_per_s)
    return samples
