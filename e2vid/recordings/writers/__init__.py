"""Streaming a recording into another format. A writer's module is imported only when it is used."""

import logging
from importlib import import_module
from pathlib import Path

from e2vid.recordings.atomic import replacing
from e2vid.recordings.recording import Recording

# By suffix: the writer, and what the format has no place for.
WRITERS = {
    ".npz": ("arrays.write_npz", ()),
    **dict.fromkeys((".h5", ".hdf5"), ("arrays.write_hdf5", ())),
    **dict.fromkeys((".txt", ".csv"), ("text.write_text", ("frames", "triggers", "IMU"))),
    ".aedat4": ("aedat4.write_aedat4", ()),
    ".raw": ("evt2.write_evt2", ("frames", "IMU")),
    **dict.fromkeys((".bag", ".mcap"), ("ros.write_bag", ("triggers",))),
}

logger = logging.getLogger(__name__)


def write_recording(path: str | Path, recording: Recording, overwrite: bool = False) -> int:
    """Write in the format that the suffix names. Return the number of events."""
    path = Path(path)
    if path.suffix.lower() not in WRITERS:
        raise ValueError(f"{path}: the name must end in one of {', '.join(WRITERS)}")
    writer, left_out = WRITERS[path.suffix.lower()]
    module, name = writer.split(".")
    # A simulated recording has no file.
    inputs = [recording.path] if hasattr(recording, "path") else []
    with replacing(path, overwrite, inputs) as temporary:
        count = getattr(import_module(f"{__name__}.{module}"), name)(temporary, recording)
        if lost := [part for part in left_out if _holds(recording, part)]:
            logger.warning("%s: holds no %s; npz and HDF5 keep them", path, " or ".join(lost))
    return count


def _holds(recording: Recording, part: str) -> bool:
    parts = {"frames": recording.frames, "triggers": recording.triggers, "IMU": recording.imu}
    return next(iter(parts[part]()), None) is not None  # type: ignore[operator]
