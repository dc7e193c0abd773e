"""The data sets of Time Lens (BS-ERGB, HS-ERGB): an npz for each frame, beside the frames."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np

from e2vid.recordings.containers.archives import Archive
from e2vid.recordings.formats.arrays import FRAME_FOLDERS, numbered, sequence_files
from e2vid.recordings.formats.arrays.named import ArrayReader, Arrays
from e2vid.recordings.formats.arrays.npy import archived_arrays
from e2vid.recordings.formats.tables import Columns
from e2vid.recordings.lists import read_times_us
from e2vid.recordings.recording import Frame


class TimeLensReader(ArrayReader):
    format = "Time Lens"

    def _open(self) -> tuple[int, int] | None:
        self._files = sequence_files(self.path)
        events = self._files[0].parent
        self._pictures = numbered(events.parent / FRAME_FOLDERS[events.name], ".png")
        return super()._open()

    def _arrays(self) -> AbstractContextManager[Arrays]:
        return archived_arrays(Archive(self._files[0]))

    def _columns(self) -> Iterator[Columns]:
        for file in self._files:
            archive = Archive(file)
            if archive.cut:
                raise ValueError(f"{file.name} is cut off {archive.cut}")
            with archived_arrays(archive) as arrays:
                yield from self._runs(arrays)

    def _picture(self, file: Path) -> np.ndarray:
        from e2vid.recordings.pictures import read_picture  # OpenCV is slow to import

        return read_picture(file)

    def _frame_size(self) -> tuple[int, int] | None:
        shapes = (self._picture(file).shape for file in self._pictures)
        return next(((width, height) for height, width in shapes), None)

    def _frame_times_us(self) -> np.ndarray:
        for picture in self._pictures[:1]:
            listing = picture.with_name("timestamp.txt")
            times_us = read_times_us(listing, unit=self._unit) if listing.is_file() else ()
            if len(times_us) == len(self._pictures):
                return np.asarray(times_us)
            self._notice(f"{listing} lacks one time for each picture, so the frames are left out")
        return np.empty(0, np.int64)

    def _frames(self) -> Iterator[Frame]:
        for t_us, file in zip(self._frame_times_us(), self._pictures, strict=False):
            yield Frame(t_us, self._picture(file))
