"""A camera's pictures in a folder, for a recording that does not hold them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from e2vid.recordings.excerpt import usual_offset_us
from e2vid.recordings.lists import read_times_us
from e2vid.recordings.pictures import decode_picture, in_numbered_order
from e2vid.recordings.recording import Frame, Recording

_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".webp")


class FrameFolder(Recording):
    """Pictures in the order of their numbers, each with a line in `timestamps.txt`.

    Args:
        events: the recording on whose clock the times are.
    """

    def __init__(self, path: str | Path, events: Recording) -> None:
        self.path = Path(path).expanduser()
        if not (self.path / "timestamps.txt").is_file():
            raise FileNotFoundError(f"{self.path}: is no folder of pictures with a timestamps.txt")
        times_us = read_times_us(self.path / "timestamps.txt", events)
        self._times_us = times_us - usual_offset_us(events, int(times_us[0]))
        visible = self.path.glob("[!.]*")
        self._files = in_numbered_order(f for f in visible if f.suffix.lower() in _SUFFIXES)
        if len(self._files) != len(self._times_us):
            raise ValueError(
                f"{self.path}: holds {len(self._files)} pictures and {len(self._times_us)} times"
            )

    def frames(self) -> Iterator[Frame]:
        for t_us, file in zip(self._times_us.tolist(), self._files, strict=True):
            if (image := decode_picture(file)) is None:
                raise ValueError(f"{file}: is no picture")
            yield Frame(t_us, image)

    def frame_times_us(self) -> np.ndarray:
        return self._times_us
