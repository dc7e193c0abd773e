"""Frames as bare numbers: NumPy files, and a stream for a player."""

import sys
import zipfile

import numpy as np

from e2vid.reconstruction.writers.writer import Writer


class Npy(Writer):
    """One array, (F, H, W) or (F, H, W, 3), that `np.load` can map into memory."""

    def open(self) -> None:
        self._file = self.path.open("xb")
        self._times_us: list[int] = []

    def write(self, t_us: int, encoded: np.ndarray) -> None:
        header = np.lib.format.header_data_from_array_1_0(encoded)
        if not self._times_us:
            np.lib.format.write_array_header_1_0(
                self._file, header | {"shape": (0, *encoded.shape)}
            )
        self._file.write(encoded.data)
        self._file.flush()
        self._times_us.append(t_us)
        # NumPy pads a header so that the first axis can grow in place.
        self._file.seek(0)
        shape = (len(self._times_us), *encoded.shape)
        np.lib.format.write_array_header_1_0(self._file, header | {"shape": shape})
        self._file.seek(0, 2)

    def encode(self, image: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(image)

    def close(self) -> None:
        self._file.close()


class Npz(Npy):
    """`frames` and `frame_t` (int64 microseconds).

    A zip is unreadable until it is closed, so frames gather in an `.npy` that is packed at the end.
    """

    def open(self) -> None:
        self._archive = self.path
        self.path = self.path.with_name(f"{self.path.name}.npy")
        super().open()

    def close(self) -> None:
        super().close()
        try:
            with zipfile.ZipFile(self._archive, "x") as archive:
                archive.write(self.path, "frames.npy")
                with archive.open("frame_t.npy", "w", force_zip64=True) as member:
                    np.save(member, np.array(self._times_us, np.int64))
        except BaseException:
            self._archive.unlink(missing_ok=True)
            raise
        self.path.unlink()
        self.path = self._archive


class RawStream(Writer):
    """Each frame's bytes on standard output, row by row, with nothing between frames."""

    def write(self, t_us: int, encoded: np.ndarray) -> None:
        sys.stdout.buffer.write(encoded.tobytes())
        sys.stdout.buffer.flush()
