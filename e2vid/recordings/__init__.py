"""Reading and writing the files that event cameras and data sets come in."""

from e2vid.recordings.opening import find_recordings, open_recording
from e2vid.recordings.recording import Frame, Recording

__all__ = ["Frame", "Recording", "find_recordings", "open_recording"]
