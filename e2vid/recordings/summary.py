"""What a recording holds, found in one pass over its events."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from e2vid.recordings.reader import Reader
from e2vid.recordings.recording import Recording

RATE_BINS = 2048


class EventRate:
    """Events in equal spans of time. Spans double as the recording grows, so memory does not."""

    def __init__(self, start_us: int) -> None:
        self.start_us = self.end_us = start_us
        self.bin_us = 1000
        self._counts = np.zeros(RATE_BINS, np.int64)

    def add(self, t: np.ndarray) -> None:
        self.end_us = int(t[-1])
        while self.end_us - self.start_us >= RATE_BINS * self.bin_us:
            self._counts = np.pad(self._counts.reshape(-1, 2).sum(axis=1), (0, RATE_BINS // 2))
            self.bin_us *= 2
        edges = self.start_us + np.arange(RATE_BINS + 1) * self.bin_us
        self._counts += np.diff(np.searchsorted(t, edges))

    def per_second(self) -> tuple[np.ndarray, np.ndarray]:
        """(B + 1,) edges in seconds from the first event, and the (B,) rates between them."""
        duration_us = self.end_us - self.start_us + 1
        bins = max(1, duration_us // self.bin_us)  # the last takes the remainder too
        edges_s = np.r_[np.arange(bins) * self.bin_us, duration_us] / 1e6
        return edges_s, np.add.reduceat(self._counts, np.arange(bins)) / np.diff(edges_s)


@dataclass(frozen=True)
class Summary:
    facts: dict[str, Any]  # plain data, as `e2vid info --json` prints it
    rate: EventRate


def summarise(recording: Reader) -> Summary:
    rate = None
    events = on_events = 0
    for chunk in recording.chunks():
        rate = rate or EventRate(int(chunk.t[0]))
        rate.add(chunk.t)
        events += len(chunk)
        on_events += int(np.count_nonzero(chunk.p))
    assert rate is not None  # a reader refuses a file with no events
    duration_s = (rate.end_us - rate.start_us) / 1e6
    triggers = recording.triggers()
    facts = {
        "path": str(recording.path),
        "format": recording.format,
        "camera": recording.camera,
        "cameras": list(recording.cameras),
        "width": recording.width,
        "height": recording.height,
        "size_source": recording.size_source,
        "events": events,
        "on_events": on_events,
        "t_first_us": rate.start_us,
        "t_last_us": rate.end_us,
        "duration_s": duration_s,
        "events_per_s": events / duration_s if duration_s else None,
        "peak_events_per_s": float(rate.per_second()[1].max()) if duration_s else None,
        "frames": len(recording.frame_times_us()),
        "imu_samples": sum(map(len, recording.imu())),
        "triggers": len(triggers),
        "trigger_channels": sorted(set(triggers["channel"].tolist())),
        "notices": list(recording.notices),
    }
    return Summary(facts, rate)


def reading_speed(recording: Recording, passes: int = 3) -> float:
    """Events decoded and checked in a second of processor time, in the fastest pass."""
    seconds = []
    for _ in range(passes):
        start = time.process_time()
        events = sum(map(len, recording.chunks()))
        seconds.append(time.process_time() - start)
    return events / max(min(seconds), time.get_clock_info("process_time").resolution)
