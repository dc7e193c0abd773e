"""Samples cut from recordings that have true frames: a window is the events between two frames."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from e2vid.events import Events
from e2vid.recordings import Frame, Recording, open_recording
from e2vid.recordings.cursor import between
from e2vid.simulation.camera import Sample
from e2vid.simulation.sampling import pick
from e2vid.simulation.simulator import SimulatorSettings


def with_frames(path: Path, crop: SimulatorSettings) -> Recording:
    """The recording, if crops of this size can be cut from it."""
    recording = open_recording(path)
    if len(recording.frame_times_us()) < 2:
        raise ValueError(f"{path}: has fewer than two frames to learn from")
    if recording.width < crop.width or recording.height < crop.height:
        raise ValueError(
            f"{path}: is {recording.width}x{recording.height}, smaller than data.training's"
            f" {crop.width}x{crop.height}"
        )
    return recording


class Playback:
    """Plays random recordings one after another. A crop goes on where the last one ended.

    Files are streamed, so only the first crop has to read its way to a random start.
    """

    def __init__(
        self, rng: np.random.Generator, recordings: Sequence[Recording], height: int, width: int
    ) -> None:
        self._rng, self._recordings, self._size = rng, recordings, (height, width)
        self._steps: Iterator[tuple[Events, Frame]] | None = None

    def crop(self, windows: int) -> Iterator[Sample]:
        """Sequences of one randomly mirrored crop, until the recording ends."""
        rng, (height, width) = self._rng, self._size
        place, mirrored = rng.random(2), rng.random() < 0.5
        steps = self._next(windows) or self._from_another_recording(windows)
        while steps:
            top, left = (place * (np.subtract(steps[0][1].image.shape, self._size) + 1)).astype(int)
            crops = [_crop(events, int(top), int(left), height, width) for events, _ in steps]
            frames = np.stack([f.image[top : top + height, left : left + width] for _, f in steps])
            if mirrored:
                crops = [Events(width - 1 - e.x, e.y, e.t, e.p) for e in crops]
                frames = frames[..., ::-1]
            # A recording that ends early stands still for the rest of the sequence.
            missing = windows - len(steps)
            frames = np.pad(frames, ((0, missing), (0, 0), (0, 0)), "edge") / np.float32(255)
            yield Sample(crops + [Events.empty()] * missing, frames)
            steps = self._next(windows)

    def _next(self, windows: int) -> list[tuple[Events, Frame]]:
        return list(islice(self._steps or (), windows))

    def _from_another_recording(self, windows: int) -> list[tuple[Events, Frame]]:
        recording = pick(self._rng, self._recordings)
        times_us = recording.frame_times_us()
        start = 1 if self._steps else int(self._rng.integers(1, max(2, len(times_us) - windows)))
        steps = zip(between(recording.chunks(), times_us), recording.frames(), strict=False)
        self._steps = islice(steps, start, None)
        return self._next(windows)


def _crop(events: Events, top: int, left: int, height: int, width: int) -> Events:
    x, y = events.x - left, events.y - top  # unsigned, so those before the corner wrap past the end
    return Events(x, y, events.t, events.p)[np.flatnonzero((x < width) & (y < height))]
