"""Finds the sequences to score, and cuts each into the events that lead up to its frames."""

import logging
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from e2vid.evaluation import suite
from e2vid.evaluation.protocols import CUTS_S, WARM_UP_S, Protocol
from e2vid.evaluation.rows import Row
from e2vid.events import Events
from e2vid.recordings import Frame, Recording, find_recordings, open_recording
from e2vid.recordings.cursor import between

_FINGERPRINT_EVENTS = 256

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    """A recording with true frames. `dataset` names the folder that was searched, if any."""

    name: str
    dataset: str
    recording: Recording


def find_sources(data: Iterable[str | Path], camera: str | None = None) -> list[Source]:
    """Each of `data` is a recording, a folder of them, `suite` or `suite:NAME`."""
    data = list(data)
    alike = Counter(_name(Path(item).expanduser()) for item in data)
    sources: list[Source] = []
    for item in data:
        name = _name(Path(item).expanduser())
        sources += _sources_in(item, name if alike[name] == 1 else str(item), camera)
    if not sources:
        raise ValueError("no data to score")
    places = Counter(source.recording.path.resolve() for source in sources)
    if twice := [path for path, count in places.items() if count > 1]:
        raise ValueError(f"{twice[0].name} is in the data twice, and would count double")
    names = Counter(source.name for source in sources)
    return [s if names[s.name] == 1 else replace(s, name=str(s.recording.path)) for s in sources]


def _sources_in(item: str | Path, folder: str, camera: str | None) -> Iterator[Source]:
    if isinstance(item, str) and item.partition(":")[0] == "suite":
        for name in [item.partition(":")[2]] if ":" in item else suite.CLIPS:
            yield Source(name, "suite", suite.SuiteClip(name))
        return
    for path in find_recordings(item):
        recording = open_recording(path, camera=camera)
        _refuse_if_cut(recording)
        yield Source(_name(path), "" if path == Path(item).expanduser() else folder, recording)


def _refuse_if_cut(recording: Recording) -> None:
    if recording.is_cut:
        raise ValueError(
            f"{recording.path}: is cut off, so its scores would be of a part; convert it first"
        )


def _name(path: Path) -> str:
    return path.resolve().name if path.is_dir() else path.stem


class Step(NamedTuple):
    number: int  # the frame's place in the recording
    events: Events  # since the frame before
    frame: Frame


class Schedule:
    """Which of a recording's frames a protocol runs through (`fed`) and scores (`scored`)."""

    def __init__(self, source: Source, protocol: Protocol, every: int, cuts: bool) -> None:
        self.source, self._every, self._evreal_framing = source, every, protocol.evreal_framing
        recording = source.recording
        self.times_us = times = _frame_times_us(recording)
        opening = next(recording.chunks())[:_FINGERPRINT_EVENTS]
        self._fingerprint = zlib.crc32(b"".join(a.tobytes() for a in (times, *opening.columns)))
        first_event_us = int(opening.t[0])
        seconds = (times - min(first_event_us, times[0])) / 1e6
        self.cut_s = _cut_s(recording, seconds[-1]) if cuts else None
        start, end = self.cut_s or (0, np.inf)

        usable = seconds <= end
        if protocol.evreal_framing:
            usable[-1] = False
        else:
            usable &= times >= first_event_us
        self.scored = np.flatnonzero(usable & (seconds >= start))[::every]
        if not len(self.scored):
            unused = "the last" if self._evreal_framing else "those before the first event"
            raise ValueError(
                f"{recording.path}: none of its {len(times)} frames can be scored,"
                f" as the protocol leaves out {unused}"
            )
        self.fed = range(np.argmax(usable & (seconds >= start - WARM_UP_S)), self.scored[-1] + 1)

    def conditions(self) -> Row:
        return {
            "dataset": self.source.dataset,
            "sequence": self.source.name,
            "frames": len(self.scored),
            "every": self._every,
            "cut_s": self.cut_s and list(self.cut_s),
            "fingerprint": self._fingerprint,
        }

    def sample(self, count: int) -> set[int]:
        """The last scored frame in each of `count` equal parts of the sequence."""
        return {int(part[-1]) for part in np.array_split(self.scored, min(count, len(self.scored)))}

    def steps(self) -> Iterator[Step]:
        recording = self.source.recording
        windows = between(recording.chunks(), self.times_us)
        if self._evreal_framing:
            windows = _as_evreal_frames_them(windows)
        frames = recording.frames()
        for number, events in zip(range(self.fed.stop), windows, strict=False):
            if (frame := next(frames, None)) is None:
                raise ValueError(f"{recording.path}: frame {number} has a time but no picture")
            _refuse_if_cut(recording)
            image = _at_sensor_size(frame.image, number, recording)
            if number in self.fed:
                yield Step(number, events, Frame(int(self.times_us[number]), image))


def _at_sensor_size(image: np.ndarray, number: int, recording: Recording) -> np.ndarray:
    """A later frame that was cut short is filled with black, as EVREAL's converter fills it."""
    rows, columns = recording.height - image.shape[0], recording.width - image.shape[1]
    if rows == columns == 0:
        return image
    problem = (
        f"{recording.path}: frame {number} is {image.shape[1]}x{image.shape[0]},"
        f" but the sensor is {recording.width}x{recording.height}"
    )
    if number == 0 or min(rows, columns) < 0:
        raise ValueError(problem)
    logger.warning("%s; the rest counts as black", problem)
    return np.pad(image, ((0, rows), (0, columns)))


def _frame_times_us(recording: Recording) -> np.ndarray:
    """A lone stamp that steps back, as one in HQF does, goes midway between its neighbours."""
    times = recording.frame_times_us().copy()
    if not len(times):
        raise ValueError(f"{recording.path}: has no frames to compare with")
    early = np.flatnonzero(times[1:-1] < times[:-2]) + 1
    times[early] = (times[early - 1] + times[early + 1]) // 2
    if len(back := np.flatnonzero(np.diff(times) < 0)):
        raise ValueError(f"{recording.path}: time steps back at frame {back[0] + 1}")
    return times


def _cut_s(recording: Recording, last_frame_s: float) -> tuple[float, float] | None:
    if isinstance(recording, suite.SuiteClip):
        return recording.cut_s
    name = _name(recording.path).removesuffix("_data")
    cut = CUTS_S.get(((recording.width, recording.height), name))
    # An excerpt that ends before the cut starts is not the published sequence.
    return cut if cut and last_frame_s > cut[0] else None


def _as_evreal_frames_them(windows: Iterator[Events]) -> Iterator[Events]:
    held = next(windows)[-1:]
    yield Events.empty()
    for window in windows:
        events = Events.concatenate([held, window])
        held = events[-1:]
        yield events[:-1]
