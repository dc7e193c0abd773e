"""Containers that their own libraries open only when whole."""

import io
import subprocess
import sys
import zipfile

import h5py
import numpy as np
import pytest

from e2vid.recordings import open_recording

from .encoders import ENCODERS, HEIGHT, WIDTH, assert_same, encode, random_events, structured

EVENTS = random_events(6000)
PICTURES = np.random.default_rng(0).integers(0, 256, (4, HEIGHT, WIDTH), np.uint8)


def logged_hdf5(path, step=200, **options):
    """As a logger writes it: all the arrays grow together."""
    with h5py.File(path, "w") as file:
        file.attrs.update(width=WIDTH, height=HEIGHT)
        arrays = [
            file.create_dataset(
                name, (0,), column.dtype, maxshape=(None,), chunks=(step,), **options
            )
            for name, column in zip("xytp", EVENTS.columns, strict=True)
        ]
        for start in range(0, len(EVENTS), step):
            for array, column in zip(arrays, EVENTS.columns, strict=True):
                array.resize((start + step,))
                array[start:] = column[start : start + step]
            file.flush()


def piped_zip(path):
    """With each size after its data, as macOS and pipes write it."""

    class Pipe(io.FileIO):
        def seek(self, *arguments):
            raise OSError

    text = encode(path.parent, "seconds.txt", EVENTS).read_bytes()
    with Pipe(path, "w") as pipe, zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("calib.txt", "1 2 3")
        archive.writestr("events.txt", text)


WRITERS = {
    "logged.h5": logged_hdf5,
    "gzipped.h5": lambda path: logged_hdf5(path, compression="gzip"),
    "table.npz": lambda path: np.savez(path, events=structured(EVENTS)),
    "packed.npz": lambda path: np.savez_compressed(path, events=structured(EVENTS)),
    "piped.zip": piped_zip,
}


def cut_copies(path, count):
    data = path.read_bytes()
    for end in np.linspace(len(data) - 1, 9, count).astype(int):
        path.write_bytes(data[:end])
        yield end / len(data)


@pytest.mark.parametrize("name", WRITERS)
def test_the_events_before_the_cut_are_kept(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    for share in cut_copies(path, 12):
        if share > 0.3:
            recording = open_recording(path)
            found = recording.read()
            assert len(found) > (share - 0.25) * len(EVENTS)
            assert_same(found, EVENTS[: len(found)])
            assert "cut off" in recording.notices[0]


@pytest.mark.parametrize(
    "name",
    ["plain.npz", "compressed.npz", "dsec.h5", "mvsec.hdf5", "metavision.hdf5", "deep_index.h5"],
)
def test_any_cut_gives_true_events_or_one_line(tmp_path, name):
    path, opened = tmp_path / name, 0
    ENCODERS.get(name, lambda path, _: logged_hdf5(path, step=20))(path, EVENTS)
    for _ in cut_copies(path, 60):
        try:
            recording = open_recording(path)
            found = recording.read()
        except ValueError as error:
            assert "cut off" in str(error) or "no zip archive" in str(error)
        else:
            opened += 1
            assert_same(found, EVENTS[: len(found)])
            assert "cut off" in recording.notices[0]
    assert opened or name in ("dsec.h5", "metavision.hdf5")  # whose arrays are one chunk each


def frames_last_npz(path):
    arrays = dict(zip("xytp", EVENTS.columns, strict=True))
    np.savez(path, **arrays, frame_t=np.arange(4), frames=PICTURES)


def frames_last_hdf5(path):
    with h5py.File(path, "w") as file:
        file.update(zip("xytp", EVENTS.columns, strict=True))
        for index, picture in enumerate(PICTURES):
            file[f"images/image{index}"] = picture
            file[f"images/image{index}"].attrs["timestamp"] = index


@pytest.mark.parametrize(
    ("name", "write"), [("a.npz", frames_last_npz), ("a.h5", frames_last_hdf5)]
)
def test_only_whole_frames_are_kept(tmp_path, name, write):
    write(path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: -PICTURES[0].size * 3 // 2])
    recording = open_recording(path)
    assert_same(recording.read(), EVENTS)
    assert recording.frame_times_us().tolist() == [0, 1]
    np.testing.assert_array_equal([frame.image for frame in recording.frames()], PICTURES[:2])


def test_an_hdf5_file_whose_writer_died_opens(tmp_path):
    script = (
        "import h5py, os; file = h5py.File('died.h5', 'w', libver='latest');"
        "file.update(x=[1, 2], y=[3, 4], t=[5, 6], p=[0, 1]); file.flush(); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    recording = open_recording(tmp_path / "died.h5")
    assert recording.read().t.tolist() == [5, 6]
    assert "after its last flush was lost" in recording.notices[0]
