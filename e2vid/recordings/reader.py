"""What all formats share: the sensor's size, the checks, and messages that name the place."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from e2vid.events import BadEvent, Events, check_sensor_size
from e2vid.recordings.containers.written_part import WrittenPart
from e2vid.recordings.recording import TRIGGER, Frame, OptionNeeded, Recording
from e2vid.recordings.strays import LONGEST_RUN, StrayFilter

CHUNK_EVENTS = 1 << 16  # small enough for a decoder's temporaries to stay in the cache

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    """What a user may know and a file may not say. See `open_recording`."""

    width: int | None = None
    height: int | None = None
    camera: str | None = None
    time_unit: str | None = None
    columns: str | None = None


class Batch(NamedTuple):
    """Decoded events, not yet checked, with `t` in microseconds; and the triggers among them."""

    x: np.ndarray
    y: np.ndarray
    t: np.ndarray
    p: np.ndarray
    triggers: np.ndarray = np.empty(0, TRIGGER)


class RecordingError(ValueError):
    """A fault in a recording. The message starts with its path."""


class Reader(Recording):
    """A recording on disk. A format defines `_open` and `_batches`, and perhaps `_frames`."""

    format: str
    cameras: Sequence[str] = ()
    camera: str | None = None
    size_source = "file"
    longest_stray_run = LONGEST_RUN

    def __init__(self, path: Path, options: Options) -> None:
        self.path = path
        self.options = options
        self.notices: list[str] = []
        self._triggers: np.ndarray | None = None
        with self._naming_the_file():
            if (options.width is None) != (options.height is None):
                raise ValueError("pass both --width and --height, or neither")
            given = None
            if options.width is not None and options.height is not None:
                given = options.width, options.height
            stated = self._open()
            self._size = stated or given
            if not stated:
                self.size_source = "options" if given else "coordinates"
            if self._size:
                check_sensor_size(*self._size)
        if stated and given and stated != given:
            self._notice(
                f"the file states {stated[0]}x{stated[1]}; --width and --height are unused"
            )

    def _open(self) -> tuple[int, int] | None:
        """Read the header. Return the width and height if the file states them."""
        raise NotImplementedError

    def _batches(self) -> Iterator[Batch]:
        raise NotImplementedError

    def _frames(self) -> Iterator[Frame]:
        """Frames as stored: grey or BGR, of any depth."""
        return iter(())

    def _frame_times_us(self) -> Sequence[int] | np.ndarray:
        return [frame.t_us for frame in self._frames()]

    def _exposures_us(self) -> Sequence[int] | np.ndarray:
        return super().exposures_us()

    def _imu(self) -> Iterator[np.ndarray]:
        return iter(())

    def _read_triggers(self) -> np.ndarray:
        return super().triggers()

    @property
    def width(self) -> int:  # type: ignore[override]
        return self._measured_size()[0]

    @property
    def height(self) -> int:  # type: ignore[override]
        return self._measured_size()[1]

    def _measured_size(self) -> tuple[int, int]:
        # Lazy, so that a caller who reads the events first pays for only one pass.
        if self._size is None:
            for _ in self.chunks():
                pass
        assert self._size is not None
        return self._size

    def chunks(self) -> Iterator[Events]:
        # Once a block this large was freed, glibc keeps each chunk's memory for the next one.
        # Otherwise it may give it back every time, and page faults take most of the time.
        np.empty(64 * CHUNK_EVENTS, np.uint8)
        checked = StrayFilter(self._batches, self._size, self.longest_stray_run)
        with self._naming_the_file():
            events = None
            for events in checked:
                yield events
            if events is None:
                raise ValueError("holds no events")
        for message in checked.notices():
            self._notice(message)
        if self._size is None and checked.size:
            self._size = checked.size
            self._notice_size(*checked.size)

    def _notice_size(self, width: int, height: int) -> None:
        self._notice(
            f"states no sensor size; using {width}x{height} from the largest "
            "coordinates (--width and --height set it)"
        )

    def _place(self, event: int) -> str:
        """Where a user finds the event of this number."""
        return f"event {event}"

    def frames(self) -> Iterator[Frame]:
        with self._naming_the_file():
            for t_us, image in self._frames():
                yield Frame(int(t_us), _grey(image))

    def frame_times_us(self) -> np.ndarray:
        with self._naming_the_file():
            return np.array(self._frame_times_us(), np.int64)

    def exposures_us(self) -> np.ndarray:
        with self._naming_the_file():
            return np.array(self._exposures_us(), np.int64)

    def imu(self) -> Iterator[np.ndarray]:
        with self._naming_the_file():
            yield from filter(len, self._imu())

    def triggers(self) -> np.ndarray:
        if self._triggers is None:
            with self._naming_the_file():
                self._triggers = self._read_triggers()
        return self._triggers

    def _notice(self, message: str) -> None:
        if message not in self.notices:
            self.notices.append(message)
            logger.warning("%s: %s", self.path, message)

    def _notice_cut(self, loss: str) -> None:
        self.is_cut = True
        self._notice(f"cut off in mid-write; {loss}")

    @contextmanager
    def _salvaging(self, place: str | None) -> Iterator[None]:
        """Around the opening of a container that was cut off at this place, if at any."""
        self.is_cut = bool(place)
        try:
            yield
        except Exception as error:
            if not place or isinstance(error, OptionNeeded):
                raise
            raise ValueError(f"cut off {place}, and no whole event lies before that") from error
        if place:
            self._notice_cut(f"all that was stored {place} was lost")

    def _choose_camera(self, names: Sequence[str]) -> str:
        """The only camera, or the one whose name is, or else contains, the user's choice."""
        self.cameras = names
        wanted = self.options.camera
        matches = [name for name in names if wanted is None or wanted in name]
        if wanted is not None and wanted in names:
            matches = [wanted]
        if len(matches) != 1:
            problem = "holds several cameras" if matches else f"has no camera {wanted!r}"
            raise OptionNeeded(f"{problem}; pass --camera with one of: {', '.join(names)}")
        self.camera = matches[0]
        return self.camera

    def _written_part(self) -> WrittenPart:
        file = WrittenPart(self.path)
        if file.zeros:
            self._notice_cut(f"it holds only zeros from byte {file.size} on")
        return file

    def _records(self, start: int, dtype: np.dtype) -> Iterator[np.ndarray]:
        """The file from byte `start` on, as runs of fixed-size records."""
        with self._written_part() as file:
            file.seek(start)
            while data := file.read(CHUNK_EVENTS * dtype.itemsize):
                count, spare = divmod(len(data), dtype.itemsize)
                if spare and not file.zeros:
                    at = file.size - spare
                    self._notice_cut(f"the record at byte {at} was lost")
                if count:
                    yield np.frombuffer(data, dtype, count)

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except RecordingError, ImportError, PermissionError:
            raise
        except BadEvent as error:
            raise RecordingError(
                f"{self.path}: {self._place(error.index)}: {error.fault}"
            ) from None
        except Exception as error:  # each library has its own exceptions for a damaged file
            reason = " ".join(str(error).split()) or type(error).__name__
            if not isinstance(error, ValueError):
                reason = f"damaged, cut off or of another format ({reason})"
            raise RecordingError(f"{self.path}: {reason}") from error


class InterleavedReader(Reader):
    """A format whose triggers lie among its events, so that one pass finds both."""

    def _decode(self) -> Iterator[Batch]:
        raise NotImplementedError

    def _batches(self) -> Iterator[Batch]:
        triggers = [np.empty(0, TRIGGER)]
        for batch in self._decode():
            if len(batch.triggers):
                triggers.append(batch.triggers)
            yield batch
        self._triggers = np.concatenate(triggers)

    def _read_triggers(self) -> np.ndarray:
        for _ in self._batches():
            pass
        return self.triggers()


def joined(packets: Iterable[bytes | memoryview], dtype: np.dtype) -> Iterator[np.ndarray]:
    """Small packets of records, joined into runs that are worth a round of NumPy calls."""
    waiting, size = [], 0
    for packet in packets:
        waiting.append(packet)
        size += len(packet)
        if size >= CHUNK_EVENTS * dtype.itemsize:
            yield np.frombuffer(b"".join(waiting), dtype)
            waiting, size = [], 0
    if size:
        yield np.frombuffer(b"".join(waiting), dtype)


def _grey(image: np.ndarray) -> np.ndarray:
    if image.dtype == np.uint16:
        image = (image >> 8).astype(np.uint8)
    elif image.dtype != np.uint8:
        scale = 255 if image.dtype.kind == "f" and image.max() <= 1 else 1
        image = np.rint(image * scale).clip(0, 255).astype(np.uint8)
    if image.ndim == 3 and image.shape[2] in (3, 4):
        import cv2

        return cv2.cvtColor(np.ascontiguousarray(image[..., :3]), cv2.COLOR_BGR2GRAY)
    if image.ndim < 2 or image.shape[2:] not in ((), (1,)):
        raise ValueError(f"a frame has shape {image.shape}, which is no picture")
    return image.reshape(image.shape[:2])
