"""A recording as named arrays, in npz or HDF5."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from numpy.lib import format as npy_format

from e2vid.events import Events
from e2vid.recordings.reader import CHUNK_EVENTS
from e2vid.recordings.recording import Recording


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
    elif (exposures_us := recording.exposures_us()).any():
        yield "exposure_us", exposures_us
    yield from (("imu", samples) for samples in recording.imu())
    if len(triggers := recording.triggers()):
        yield "triggers", triggers


def write_npz(path: Path, recording: Recording) -> int:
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


def write_hdf5(path: Path, recording: Recording) -> int:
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
