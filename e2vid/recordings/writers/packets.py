"""A recording's streams in one order of time, as a camera's driver sends them."""

import heapq
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from e2vid.recordings.cursor import Cursor
from e2vid.recordings.reader import CHUNK_EVENTS
from e2vid.recordings.recording import Recording

PACKET_US, PACKET_IMU_SAMPLES = 10_000, 16


class Packet(NamedTuple):
    """`content` is `Events`, an image and its exposure in µs, or rows of dtype `IMU`."""

    end_us: int
    kind: str  # "events", "frames" or "imu"
    content: Any


def packets(recording: Recording) -> Iterator[Packet]:
    exposed = zip(recording.frames(), recording.exposures_us().tolist(), strict=True)
    frames = (Packet(t_us, "frames", (image, exposure)) for (t_us, image), exposure in exposed)
    imu = (Packet(int(run["t"][-1]), "imu", run) for run in in_packets(recording.imu()))
    return heapq.merge(_events(recording), frames, imu, key=lambda p: p.end_us)


def _events(recording: Recording) -> Iterator[Packet]:
    cursor = Cursor(recording.chunks())
    while cursor.next_us is not None:
        for events in cursor.read(cursor.next_us + PACKET_US, CHUNK_EVENTS):
            yield Packet(cursor.last_us, "events", events)


def in_packets(imu: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    for run in imu:
        yield from np.split(run, range(PACKET_IMU_SAMPLES, len(run), PACKET_IMU_SAMPLES))


def nanoseconds(t_us: int) -> int:
    """A stamp for ROS, which counts 32 bits of seconds from zero."""
    if not 0 <= t_us < 2**31 * 1_000_000:
        raise ValueError(f"ROS cannot hold the time {t_us / 1e6:.6f} s; change --clock-offset")
    return t_us * 1000
