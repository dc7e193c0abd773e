"""Sources that do not wait. Their `chunks` can be read once, and come as the events do."""

from pathlib import Path

from e2vid.recordings.live.cameras import CAMERAS
from e2vid.recordings.reader import Options, Reader


def is_device(source: str) -> bool:
    """Whether this is standard input or a camera. A file of the same name is `./NAME`."""
    return source == "-" or source.partition(":")[0] in CAMERAS


def open_live(source: str, options: Options | None = None) -> Reader:
    """`-`, `inivation[:SERIAL]`, `prophesee[:SERIAL]`, or a file that is still being written."""
    options = options or Options()
    if camera := CAMERAS.get(source.partition(":")[0]):
        return camera(Path(source), options)
    from e2vid.recordings.live import streams

    if source == "-":
        return streams.open_pipe(0, "standard input", options)
    return streams.open_growing(Path(source).expanduser(), options)
