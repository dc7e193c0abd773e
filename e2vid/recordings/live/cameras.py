"""Cameras, through their drivers' Python packages."""

import time
from collections.abc import Iterator
from importlib import import_module
from types import ModuleType

from e2vid.recordings.reader import Batch, Reader
from e2vid.recordings.strays import LONGEST_LIVE_RUN

POLL_S = 0.002


def _reason(error: Exception) -> str:
    """Without the C++ source line and stack trace that dv-processing puts around it."""
    text = str(error).partition("Stacktrace")[0].rpartition("Error:")[2].strip()
    return "none found" if isinstance(error, IndexError) else text


class _Camera(Reader):
    """Its path is the maker's name, which is also that of the extra, and perhaps `:SERIAL`."""

    package: str
    longest_stray_run = LONGEST_LIVE_RUN

    def _connect(self, driver: ModuleType, serial: str) -> tuple[int, int]:
        raise NotImplementedError

    def _open(self) -> tuple[int, int]:
        maker, _, serial = str(self.path).partition(":")
        try:
            driver = import_module(self.package.replace("-", "_"))
        except ImportError as error:
            raise ImportError(f"{maker}: {error}; pip install {self.package}") from error
        try:
            return self._connect(driver, serial)
        except (RuntimeError, IndexError) as error:  # dv-processing indexes an empty list
            raise ValueError(
                f"no camera could be opened ({_reason(error)}); is it plugged in and not in use,"
                " and on Linux are its udev rules installed?"
            ) from error

    def _packets(self) -> Iterator[Batch]:
        raise NotImplementedError

    def _batches(self) -> Iterator[Batch]:
        try:
            yield from self._packets()
        except RuntimeError as error:
            raise ValueError(f"the camera failed ({_reason(error)})") from error
        raise ValueError("the camera was disconnected")


class InivationCamera(_Camera):
    package = "dv-processing"

    def _connect(self, driver: ModuleType, serial: str) -> tuple[int, int]:
        self._device = driver.io.camera.open(serial) if serial else driver.io.camera.open()
        return self._device.getEventResolution()

    def _packets(self) -> Iterator[Batch]:
        while self._device.isRunning():
            if (store := self._device.getNextEventBatch()) is None:
                time.sleep(POLL_S)
            elif not store.isEmpty():
                events = store.numpy()
                yield Batch(*(events[name].copy() for name in ("x", "y", "timestamp", "polarity")))


class PropheseeCamera(_Camera):
    package = "neuromorphic-drivers"

    def _connect(self, driver: ModuleType, serial: str) -> tuple[int, int]:
        self._device = driver.open(serial=serial or None)
        sensor = self._device.properties()
        return sensor.width, sensor.height

    def _packets(self) -> Iterator[Batch]:
        with self._device as device:
            for _, packet in device:
                if packet.polarity_events_overflow_indices is not None:
                    self._notice("the driver's buffer overflowed, and events were lost")
                if (events := packet.polarity_events) is not None:
                    yield Batch(*(events[name] for name in ("x", "y", "t", "on")))


CAMERAS = {"inivation": InivationCamera, "prophesee": PropheseeCamera}
