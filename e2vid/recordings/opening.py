"""Telling a recording's format, and finding the recordings in a folder."""

import re
from importlib import import_module
from pathlib import Path

from e2vid.recordings.formats.arrays import sequence_files
from e2vid.recordings.reader import Options, Reader, RecordingError
from e2vid.recordings.time_units import NANOSECONDS

# Each reader's module is imported only for a file of its format.
_NUMPY, _HDF5 = "arrays.npy.NumpyReader", "arrays.hdf5.Hdf5Reader"
_AEDAT2, _AEDAT4 = "aedat.aedat2.Aedat2Reader", "aedat.aedat4.Aedat4Reader"
_TEXT, _ROS = "text.files.TextReader", "ros.bags.BagReader"
_EVENT_STREAM = "event_stream.EventStreamReader"
_BY_MAGIC = {
    b"#!AER-DAT4": _AEDAT4,
    b"#!AER-DAT3.1": "aedat.aedat3.Aedat3Reader",
    b"#!AER-DAT": _AEDAT2,
    b"Event Stream\x02": _EVENT_STREAM,
    b"\x89HDF": _HDF5,
    b"#ROSBAG": _ROS,
}
_BY_SUFFIX = {
    ".aedat4": _AEDAT4,
    ".aedat": _AEDAT2,
    ".raw": "prophesee.files.RawReader",
    ".dat": "prophesee.files.DatReader",
    ".es": _EVENT_STREAM,
    ".bin": "n_mnist.NMnistReader",
    ".mat": "arrays.matlab.MatlabReader",
    **dict.fromkeys((".bag", ".db3", ".mcap"), _ROS),
    **dict.fromkeys((".h5", ".hdf5"), _HDF5),
    **dict.fromkeys((".npz", ".npy"), _NUMPY),
    **dict.fromkeys((".txt", ".csv", ".tsv", ".zip", ".gz"), _TEXT),
}
_BY_MEMBER = {"events_ts.npy": _NUMPY, "dataset_events_t.npy": _NUMPY, "events.txt": _TEXT}
_FIRST_BAG_FILE = ("_0.db3", "_0.mcap", ".db3", ".mcap")
_COMPANIONS = ("readme", "licen", "timestamps", "times.", "images.", "calib", "groundtruth", "imu.")


def open_recording(
    path: str | Path,
    *,
    width: int | None = None,
    height: int | None = None,
    camera: str | None = None,
    time_unit: str | None = None,
    columns: str | None = None,
) -> Reader:
    """Open a recording of any supported format. A bad one raises `ValueError`.

    `width` and `height` serve where the file states no size. `camera` chooses among several.
    For text and plain arrays, `time_unit` (s, ms, us or ns) and `columns` (such as "t,x,y,p")
    replace what is otherwise judged from the file.
    """
    if time_unit is not None and time_unit not in NANOSECONDS:
        raise ValueError(f"unknown time unit {time_unit!r}; choose from {', '.join(NANOSECONDS)}")
    path = Path(path).expanduser()
    if re.fullmatch(r"(dataset_)?events_(ts?|xy|p)\.npy", path.name) and path.is_file():
        path = path.parent  # one of three arrays
    module, name = _reader_name(path).rsplit(".", 1)
    reader = getattr(import_module(f"e2vid.recordings.formats.{module}"), name)
    return reader(path, Options(width, height, camera, time_unit, columns))


def find_recordings(path: str | Path) -> list[Path]:
    """`path` if it is a recording, else the recordings in that folder and below it, sorted."""
    path = Path(path).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"{path}: no such file or folder")
    found = _recordings_in(path) if path.is_dir() else [path]
    if not found:
        raise RecordingError(f"{path}: holds no recordings ({', '.join(_BY_SUFFIX)})")
    return found


def _recordings_in(folder: Path) -> list[Path]:
    if _folder_reader(folder):
        return [folder]
    found = []
    for entry in sorted(folder.iterdir()):
        name = entry.name.lower()
        if name.startswith("."):
            continue
        if entry.is_dir():
            if not folder.resolve().is_relative_to(entry.resolve()):  # a link back up
                found += _recordings_in(entry)
        elif (reader := _BY_SUFFIX.get(entry.suffix.lower())) and not (
            reader == _TEXT and (name.startswith(_COMPANIONS) or "labels" in name)
        ):
            found.append(entry)
    return found


def _folder_reader(folder: Path) -> str | None:
    metadata = folder / "metadata.yaml"
    if metadata.is_file() and b"rosbag2" in metadata.read_bytes():
        return _ROS
    if any((folder / f"{folder.name}{ending}").is_file() for ending in _FIRST_BAG_FILE):
        return _ROS  # recording ended before the metadata was written
    if sequence_files(folder):
        return "arrays.time_lens.TimeLensReader"
    return next((name for file, name in _BY_MEMBER.items() if (folder / file).is_file()), None)


def _reader_name(path: Path) -> str:
    if not path.is_file():
        if name := path.is_dir() and _folder_reader(path):
            return name
        found = find_recordings(path)
        if path.is_dir():
            raise RecordingError(f"{path}: is a folder of recordings; name one, such as {found[0]}")
        raise RecordingError(f"{path}: is a pipe or a device; save the recording to a file first")
    with path.open("rb", buffering=0) as file:
        start = file.read(4096)
    if not start:
        raise RecordingError(f"{path}: is empty")
    for magic, name in _BY_MAGIC.items():
        if start.startswith(magic):
            return name
    if start.startswith(b"\x89HDF", 512):  # after MATLAB's header
        return _HDF5
    suffix = path.suffix.lower()
    if suffix in (".dat", ".bin") and not re.search(rb"[\0-\x08\x0e-\x1f]", start):
        return _TEXT
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    if b"\0" not in start:
        return _TEXT
    raise RecordingError(f"{path}: is in no known format ({', '.join(_BY_SUFFIX)})")
