"""Streaming a recording to npz, HDF5 or text."""

import logging
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from numpy.lib import format as npy_format

from e2vid.events import Events
from e2vid.recordings.atomic import replacing
from e2vid.recordings.reader import CHUNK_EVENTS
from e2vid.recordings.recording import Recording

logger = logging.getLogger(__name__)


def write_recording(path: str | Path, recording: Recording, overwrite: bool = False) -> int:
    """Write in the format that the suffix names. Return the number of events."""
    path = Path(path)
    writer = WRITERS.get(path.suffix.lower())
    if writer is None:
        raise ValueError(f"{path}: the name must end in one of {', '.join(WRITERS)}")
    with replacing(path, overwrite) as temporary:
        count = writer(temporary, recording)
        if writer is _write_text and (
            len(recording.triggers()) or next(recording.frames(), None) is not None
        ):
            logger.warning("%s: text holds no frames or triggers; npz and HDF5 keep them", path)
    return count


def _rows(recording: Recording) -> Iterator[tuple[str, np.ndarray]]:
    """Runs of rows, each with the name of the array that it extends."""
    yield from zip("xytp", Events.empty().columns, strict=True)
    for events in recording.chunks():
        yield from zip("xytp", events.columns, strict=True)
    shape = None
    for t_us, image in recording.frames():
        if shape not in (None, image.shape):
            raise ValueError(f"the frames change size, from {shape} to {image.shape}")
        shape = image.shape
        yield "frames", image[None]
        yield "frame_t", np.array([t_us], np.int64)
    if shape is None:
        yield "frames", np.empty((0, recording.height, recording.width), np.uint8)
        yield "frame_t", np.empty(0, np.int64)
    if len(triggers := recording.triggers()):
        yield "triggers", triggers


def _write_npz(path: Path, recording: Recording) -> int:
    # A zip takes one member at a time, so the arrays wait on the output's disk.
    spools, layouts, lengths = {}, {}, {}
    with ExitStack() as closing:
        for name, rows in _rows(recording):
            if name not in spools:
                spools[name] = closing.enter_context(tempfile.TemporaryFile(dir=path.parent))
                layouts[name], lengths[name] = (rows.dtype, rows.shape[1:]), 0
            spools[name].write(np.ascontiguousarray(rows, layouts[name][0]).data)
            lengths[name] += len(rows)
        archive = closing.enter_context(zipfile.ZipFile(path, "w"))
        for name, (dtype, row_shape) in layouts.items():
            header = {
                "descr": npy_format.dtype_to_descr(dtype),
                "fortran_order": False,
                "shape": (lengths[name], *row_shape),
            }
            with (
                archive.open(f"{name}.npy", "w", force_zip64=True) as member,
                spools[name] as spool,
            ):
                npy_format.write_array_header_1_0(member, header)
                spool.seek(0)
                shutil.copyfileobj(spool, member, 1 << 20)
        for name, side in (("width", recording.width), ("height", recording.height)):
            with archive.open(f"{name}.npy", "w") as member:
                npy_format.write_array(member, np.array(side, np.int64))
    return lengths["t"]


def _in_whole_chunks(runs: Iterator[tuple[str, np.ndarray]]) -> Iterator[tuple[str, np.ndarray]]:
    """Flat arrays regrouped, since HDF5 compresses a chunk again for each part that is added."""
    waiting: dict[str, np.ndarray] = {}
    for name, rows in runs:
        if rows.ndim == 1:
            rows = np.concatenate([waiting.get(name, rows[:0]), rows])
            rows, waiting[name] = np.split(rows, [len(rows) - len(rows) % CHUNK_EVENTS])
        yield name, rows
    yield from waiting.items()


def _write_hdf5(path: Path, recording: Recording) -> int:
    import h5py

    # A full disk is then an ordinary OSError. With chunks left in a cache, HDF5 crashes at exit.
    with path.open("wb+") as stream, h5py.File(stream, "w", rdcc_nbytes=0) as file:
        datasets = {}
        for name, rows in _in_whole_chunks(_rows(recording)):
            if name not in datasets:
                datasets[name] = file.create_dataset(
                    f"events/{name}" if len(name) == 1 else name,
                    shape=(0, *rows.shape[1:]),
                    dtype=rows.dtype,
                    maxshape=(None, *rows.shape[1:]),
                    chunks=(1, *rows.shape[1:]) if rows.ndim > 1 else (CHUNK_EVENTS,),
                    compression="gzip",  # the one filter that every HDF5 library has
                    compression_opts=1,
                    shuffle=True,
                )
            dataset = datasets[name]
            start = len(dataset)
            dataset.resize(start + len(rows), axis=0)
            dataset[start:] = rows
        file.attrs.update(width=recording.width, height=recording.height)
        return len(datasets["t"])


def _write_text(path: Path, recording: Recording) -> int:
    """rpg_e2vid's layout, in seconds; or CSV with a header, in microseconds."""
    as_csv = path.suffix.lower() == ".csv"
    size = recording.width, recording.height
    header = "# size {}x{}\nt_us,x,y,p\n" if as_csv else "{} {}\n"
    gap = "," if as_csv else " "
    count = 0
    with path.open("wb") as file:
        file.write(header.format(*size).encode())
        for events in recording.chunks():
            t = np.abs(events.t)
            time = [_digits(t)] if as_csv else [_digits(t // 10**6), ".", _digits(t % 10**6, 6)]
            sign = ((events.t < 0) * ord("-")).astype(np.uint8)[None]
            parts = [sign, *time, gap, _digits(events.x), gap, _digits(events.y), gap]
            rows = [
                np.full((1, len(t)), ord(part), np.uint8) if isinstance(part, str) else part
                for part in (*parts, _digits(events.p), "\n")
            ]
            file.write(np.concatenate(rows).T.tobytes().translate(None, b"\0"))
            count += len(t)
    return count


def _digits(values: np.ndarray, at_least: int = 1) -> np.ndarray:
    """(D, N) ASCII digits, with NUL for leading zeros: many times faster than `np.savetxt`."""
    digits = np.empty((max(at_least, len(str(values.max()))), len(values)), np.uint8)
    for place, row in enumerate(digits[::-1]):
        higher = values // 10
        row[:] = values - higher * 10 + ord("0")
        if place >= at_least:
            row *= values > 0
        values = higher
    return digits


WRITERS = {
    ".npz": _write_npz,
    ".h5": _write_hdf5,
    ".hdf5": _write_hdf5,
    ".txt": _write_text,
    ".csv": _write_text,
}
