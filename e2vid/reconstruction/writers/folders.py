"""Folders of PNG files, 8 or 16 bits deep."""

import re
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from e2vid.reconstruction.schedule import seconds_text
from e2vid.reconstruction.writers.writer import Writer
from e2vid.recordings.writers.packets import nanoseconds


def png_bytes(image: np.ndarray) -> bytes:
    if image.ndim == 3:
        image = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    # OpenCV's default is its fastest setting; naming a compression level doubles the time.
    return cv2.imencode(".png", image)[1].tobytes()


def write_whole(path: Path, content: bytes) -> None:
    """A full disk leaves no half of a picture."""
    try:
        path.write_bytes(content)
    except OSError:
        path.unlink(missing_ok=True)
        raise


class PngFolder(Writer):
    """`frame_%010d.png` from 0, and `timestamps.txt` with each one's time in seconds."""

    contents = re.compile(r"frame_\d{10}\.png|timestamps\.txt|events(/events_\d{10}\.png)?")

    def open(self) -> None:
        self.path.mkdir()
        self._timestamps = (self.path / "timestamps.txt").open("w", buffering=1)
        self._count = 0

    def encode(self, image: np.ndarray) -> bytes:
        return png_bytes(image)

    def write(self, t_us: int, encoded: bytes) -> None:
        self.add(self._count, seconds_text(t_us), encoded)
        self._count += 1

    def add(self, number: int, stamp: str, png: bytes) -> None:
        frame = self.path / f"frame_{number:010d}.png"
        write_whole(frame, png)
        try:
            self._timestamps.write(f"{stamp}\n")
        except OSError:
            frame.unlink()
            raise

    def close(self) -> None:
        self._timestamps.close()

    def salvage(self, written: int) -> int:
        with (self.path / "timestamps.txt").open("rb+") as stamps:
            stamps.truncate(sum(map(len, islice(stamps, written))))
        return written


class KalibrFolder(Writer):
    """One camera's `<nanoseconds>.png`, as `kalibr_bagcreater` reads them."""

    contents = re.compile(r"\d{19}\.png")

    def open(self) -> None:
        self.path.mkdir()

    def encode(self, image: np.ndarray) -> bytes:
        return png_bytes(image)

    def write(self, t_us: int, encoded: bytes) -> None:
        # Kalibr sorts names as text and fails on fewer than ten digits, hence the padding.
        write_whole(self.path / f"{nanoseconds(t_us):019d}.png", encoded)


def write_kalibr_imu(path: Path, runs: Iterable[np.ndarray]) -> None:
    """The CSV file that `kalibr_bagcreater` takes beside the cameras' folders."""
    with path.open("w") as file:
        file.write("timestamp,omega_x,omega_y,omega_z,alpha_x,alpha_y,alpha_z\n")
        for run in runs:
            readings = np.hstack([run["angular_velocity"], run["acceleration"]]).tolist()
            for t_us, row in zip(run["t"].tolist(), readings, strict=True):
                print(f"{nanoseconds(t_us):019d}", *row, sep=",", file=file)
