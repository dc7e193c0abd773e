"""A camera's pictures in a folder, for a recording that does not hold them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from e2vid.recordings.excerpt import usual_offset_us
from e2vid.recordings.pictures import TIMESTAMPS, listed_times_us, pictures_in, read_picture
from e2vid.recordings.recording import Frame, Recording


class FrameFolder(Recording):
    """Pictures in the order of their numbers, each with a line in `timestamps.txt`.

    Args:
        events: the recording on whose clock the times are.
    """

    def __init__(self, path: str | Path, events: Recording) -> None:
        self.path = Path(path).expanduser()
        if not (listing := self.path / TIMESTAMPS).is_file():
            raise FileNotFoundError(f"{self.path}: is no folder of pictures with a {TIMESTAMPS}")
        self._files = pictures_in(self.path)
        times_us = listed_times_us(listing, self._files, events)
        self._times_us = times_us - usual_offset_us(events, int(times_us[0]))

    def frames(self) -> Iterator[Frame]:
        return map(Frame, self._times_us.tolist(), map(read_picture, self._files), strict=True)

    def frame_times_us(self) -> np.ndarray:
        return self._times_us
