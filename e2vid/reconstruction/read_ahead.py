"""Reading on a second thread, so that the network does not wait for the file."""

from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from e2vid.events import Events
from e2vid.recordings.recording import Recording

CHUNKS_AHEAD = 4


def read_ahead(recording: Recording) -> Generator[Events]:
    """`recording.chunks()`. An error arrives in its turn, after the chunks before it."""

    # Opened, read and closed on one thread: the SQLite behind ROS 2 bags insists.
    def chunks() -> Generator[Events]:
        yield from recording.chunks()

    source = chunks()
    with ThreadPoolExecutor(1, "e2vid-read") as reader:
        coming = deque(reader.submit(next, source, None) for _ in range(CHUNKS_AHEAD))
        try:
            while (events := coming.popleft().result()) is not None:
                coming.append(reader.submit(next, source, None))
                yield events
        finally:
            for future in coming:
                future.cancel()
            # At interpreter exit a pool takes no more work, and nothing is left to close.
            with suppress(RuntimeError):
                reader.submit(source.close)
