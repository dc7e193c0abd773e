"""Events stored as arrays."""

from pathlib import Path

# In Time Lens, beside each folder of events.
FRAME_FOLDERS = {"events": "images", "events_aligned": "images_corrected"}


def numbered(folder: Path, suffix: str) -> list[Path]:
    files = (file for file in folder.glob(f"*{suffix}") if file.stem.isdecimal())
    return sorted(files, key=lambda file: int(file.stem))


def sequence_files(path: Path) -> list[Path]:
    """The npz for each frame, if this is the folder of a Time Lens sequence or of its events."""
    folders = [path] if path.name in FRAME_FOLDERS else [path / name for name in FRAME_FOLDERS]
    return next(filter(None, (numbered(folder, ".npz") for folder in folders)), [])
