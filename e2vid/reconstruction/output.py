"""Saving frames in any format, on other threads than the one that makes them."""

import heapq
import os
import re
import shutil
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from e2vid.reconstruction.writers import FILE_FORMATS, writer_class
from e2vid.reconstruction.writers.folders import KalibrFolder, write_kalibr_imu
from e2vid.reconstruction.writers.writer import Settings, Writer
from e2vid.recordings import find_recordings
from e2vid.recordings.atomic import Destination, OutputExists, replacing
from e2vid.recordings.writers.packets import in_packets

FRAMES_IN_FLIGHT = 8
MAX_ENCODING_THREADS = 4


def format_of(path: str | Path) -> str:
    """The format that an output's name asks for."""
    suffix = Path(path).suffix.lower()[1:]
    if str(path) == "-":
        return "raw"
    if suffix in FILE_FORMATS and not str(path).endswith("/"):
        return suffix
    if suffix == "png" and not (str(path).endswith("/") or Path(path).is_dir()):
        return "jpg"  # one picture is a contact sheet
    looks_like_a_file = re.fullmatch(r"[a-z][a-z0-9]{1,3}", suffix)
    if looks_like_a_file and not (str(path).endswith("/") or Path(path).is_dir()):
        raise ValueError(
            f"{path}: cannot write .{suffix}; choose from .{', .'.join(FILE_FORMATS)}, "
            "or pass --format png for a folder of this name"
        )
    return "png"


class Output:
    """A place that frames may be written to. Creating it checks that, and writes nothing.

    Args:
        path: a file, a folder, or "-" for standard output.
        format: a name in `writers.FORMATS`, or a writer. By default, as `path` suggests.
        camera_name: Kalibr's folder inside `path`, or a bag's `/<camera_name>/image_raw`.
        inputs: files and folders that must not be written to.
    """

    def __init__(
        self,
        path: str | Path,
        format: str | type[Writer] | None = None,
        *,
        overwrite: bool = False,
        camera_name: str = "cam0",
        inputs: Iterable[Path] = (),
    ) -> None:
        format = format or format_of(path)
        if not re.fullmatch(r"[A-Za-z]\w*", camera_name, re.ASCII):
            raise ValueError(f"the camera name {camera_name!r} must be a word such as cam1")
        if (format == "raw") != (str(path) == "-"):
            raise ValueError("standard output takes raw frames, and only it does: pass -o -")
        if format == "raw" and sys.stdout.isatty():
            raise ValueError("standard output is a terminal; pipe the frames into a player")
        self.writer_class = writer_class(format) if isinstance(format, str) else format
        self.camera_name, self._overwrite, self._inputs = camera_name, overwrite, list(inputs)
        self.path = Path(path).expanduser() / (camera_name if format == "kalibr" else "")
        self._destination = None
        if format != "raw":
            contents = self.writer_class.contents
            self._destination = Destination(self.path, contents, overwrite, self._inputs)

    def write(
        self,
        frames: Iterable[tuple[int, Any]],
        *,
        playback_fps: float = 30,
        threads: int | None = None,
        going_on: Callable[[int, int], str] | None = None,
        origin_us: int = 0,
        imu: Iterable[np.ndarray] = (),
    ) -> int:
        """Write each `(t_us, image)` and return how many there were.

        After a failure or Ctrl-C the finished frames stay under a partial name, which a note on
        the exception gives. `going_on` maps the last such frame's index and time to the options
        that make the rest. Bags and Kalibr's folders also take the runs of `imu` samples.
        """
        settings = Settings(playback_fps, self.camera_name, threads, origin_us)
        if (
            self.writer_class is not KalibrFolder
            or (first := next(runs := iter(imu), None)) is None
        ):
            return self._write(frames, imu, settings, going_on)
        csv = self.path.with_name(f"imu{self.camera_name.removeprefix('cam')}.csv")
        with replacing(csv, self._overwrite, self._inputs) as temporary:
            write_kalibr_imu(temporary, chain([first], runs))
            return self._write(frames, (), settings, going_on)

    def _write(
        self,
        frames: Iterable[tuple[int, Any]],
        imu: Iterable[np.ndarray],
        settings: Settings,
        going_on: Callable[[int, int], str] | None,
    ) -> int:
        with _naming(self.path):
            path = self._destination.partial_path() if self._destination else self.path
            writer = self.writer_class(path, settings)
            if self._destination:
                self._destination.copy_mode(writer.path, owner=0o600)
        written_us: list[int] = []
        complete = False
        try:
            _write_behind(frames, imu if writer.takes_imu else (), writer, written_us, self.path)
            with _naming(self.path):
                writer.close()
                complete = True
                if self._destination:
                    self._destination.replace_with(writer.path)
        except BaseException as error:
            if not complete:
                with suppress(Exception):  # the first failure is the one to report
                    writer.close()
            if self._destination and writer.path.exists():
                # Another run would meet the same fault in the input.
                has_rest = not (complete or isinstance(error, ValueError))
                _keep_partial(error, writer, written_us, going_on if has_rest else None)
            raise
        return len(written_us)


def outputs_for(
    inputs: Sequence[Path],
    path: str,
    format: str | None = None,
    *,
    overwrite: bool = False,
    skip_existing: bool = False,
    camera_name: str | None = None,
    also_read: Iterable[Path] = (),
) -> list[tuple[Path, Output | None]]:
    """Each recording in `inputs` and its output, or None where that exists and is skipped.

    One recording goes to `path`. Several, and those in a folder, go inside it under their own
    names, or as Kalibr's cameras.
    """
    sources = [source for name in inputs for source in _recordings(name, Path(path).expanduser())]
    protected = [*sources, *also_read]

    def output(path: str | Path, format: str | None, camera: str) -> Output | None:
        with suppress(*[OutputExists] * skip_existing):
            return Output(path, format, overwrite=overwrite, camera_name=camera, inputs=protected)
        return None

    if sources == [*inputs[:1]]:
        return [(sources[0], output(path, format, camera_name or "cam0"))]
    if format == "raw" or path == "-" or Path(path).suffix.lower()[1:] in [*FILE_FORMATS, "png"]:
        raise ValueError("several inputs need a folder as their output; --format mp4 makes videos")
    if format == "kalibr":
        if camera_name:
            raise ValueError("several inputs become cam0, cam1 and so on; drop --camera-name")
        return [(source, output(path, format, f"cam{n}")) for n, source in enumerate(sources)]
    suffix = f".{format}" if format in FILE_FORMATS else ""
    return [
        (source, output(Path(path, name + suffix), format or "png", camera_name or "cam0"))
        for source, name in zip(sources, _distinct_names(sources), strict=True)
    ]


def _recordings(name: Path, outputs: Path) -> list[Path]:
    """Those in a folder, without what an earlier run wrote to a folder below it."""
    if not name.is_dir():
        return [name]
    found, outputs = find_recordings(name), outputs.resolve()
    if name.resolve().is_relative_to(outputs):
        return found
    return [path for path in found if not path.resolve().is_relative_to(outputs)] or found


def _distinct_names(inputs: Sequence[Path]) -> list[str]:
    """The inputs' stems; where those repeat, as data sets' `events.h5` do, more of their paths."""
    paths = [Path(os.path.abspath(path)) for path in inputs]  # noqa: PTH100 (links keep their names)
    shared = os.path.commonpath([path.parent for path in paths])
    below = [path.relative_to(shared) for path in paths]
    for names in (
        [path.stem for path in below],
        ["-".join(path.with_suffix("").parts) for path in below],
        ["-".join(path.parts) for path in below],
    ):
        if len(set(map(str.casefold, names))) == len(names):
            return names
    raise ValueError("two of the inputs have the same name, so their outputs would too")


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """The system's "No space left on device" does not say where."""
    try:
        yield
    except OSError as error:
        if error.strerror is None or isinstance(error, BrokenPipeError):
            raise
        raise OSError(f"cannot write {path}: {error.strerror}") from error


def _write_behind(
    frames: Iterable[tuple[int, Any]],
    imu: Iterable[np.ndarray],
    writer: Writer,
    written_us: list[int],
    path: Path,
) -> None:
    """Frames that were made are written even if making the next one fails."""

    def save(t_us: int, encoded: Future[Any]) -> None:
        writer.write(t_us, encoded.result())
        written_us.append(t_us)

    def unless_failed(action: Callable[..., None], *arguments: Any) -> None:
        if not failures:  # a frame after a gap would get the wrong number
            try:
                with _naming(path):
                    action(*arguments)
            except Exception as error:
                failures.append(error)

    failures: list[Exception] = []
    in_flight: deque[Future[None]] = deque()
    threads = min(writer.settings.threads or MAX_ENCODING_THREADS, MAX_ENCODING_THREADS)
    with ThreadPoolExecutor(threads) as encoders, ThreadPoolExecutor(1) as saver:
        samples = ((int(run["t"][-1]), run, True) for run in in_packets(imu))
        for t_us, content, is_imu in heapq.merge(
            ((*frame, False) for frame in frames), samples, key=itemgetter(0)
        ):
            if is_imu:
                in_flight.append(saver.submit(unless_failed, writer.write_imu, content))
            else:
                encoded = encoders.submit(writer.encode, content)
                in_flight.append(saver.submit(unless_failed, save, t_us, encoded))
            if len(in_flight) >= FRAMES_IN_FLIGHT:
                in_flight.popleft().result()
            if failures:
                break
    if failures:
        raise failures[0]


def _keep_partial(
    error: BaseException,
    writer: Writer,
    written_us: list[int],
    going_on: Callable[[int, int], str] | None,
) -> None:
    kept = writer.salvage(len(written_us))
    if kept:
        error.add_note(f"kept {kept} finished frame{'s' * (kept > 1)} in {writer.path}")
        if going_on:
            options = going_on(kept - 1, written_us[kept - 1])
            error.add_note(f"for the rest, run again with {options} and another output")
    elif writer.path.is_dir():
        shutil.rmtree(writer.path)
    else:
        writer.path.unlink()
