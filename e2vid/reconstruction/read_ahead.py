"""Reading and working ahead on other threads, so that no stage waits for another."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from e2vid.events import Events
from e2vid.recordings.recording import Recording

CHUNKS_AHEAD = 4

Label = TypeVar("Label")
Result = TypeVar("Result")


def read_ahead(recording: Recording) -> Generator[Events, None, None]:
    """`recording.chunks()`. An error arrives in its turn, after the chunks before it."""

    # Opened, read and closed on one thread: the SQLite behind ROS 2 bags insists.
    def chunks() -> Generator[Events, None, None]:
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


def worked_ahead(
    jobs: Iterable[tuple[Label, Callable[[], Result]]], threads: int
) -> Generator[tuple[Label, Result], None, None]:
    """Each job's label and result, in order. With 0 threads, none is begun before its turn."""
    if not threads:
        yield from ((label, work()) for label, work in jobs)
        return
    begun: deque[tuple[Label, Future[Result]]] = deque()

    def finished(keep: int) -> Iterator[tuple[Label, Result]]:
        while len(begun) > keep:
            label, future = begun.popleft()
            yield label, future.result()

    with ThreadPoolExecutor(threads, "e2vid-work") as workers:
        try:
            for label, work in jobs:
                begun.append((label, workers.submit(work)))
                yield from finished(2 * threads)
        except (ValueError, OSError):  # a fault in the recording arrives in its turn
            yield from finished(0)
            raise
        yield from finished(0)
