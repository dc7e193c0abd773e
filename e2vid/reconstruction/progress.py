"""A progress bar, in seconds of the recording."""

import sys
import threading
from collections.abc import Generator, Iterable
from contextlib import suppress
from typing import Any

from tqdm import tqdm

from e2vid.recordings.recording import Recording

SHORT_RUN_S = 3


def with_progress[Timed: tuple[Any, ...]](
    frames: Iterable[Timed], recording: Recording, end_us: int | None = None, offset_us: int = 0
) -> Generator[Timed]:
    """Pass on `frames`, which each start with their time. Shows only on a terminal.

    Most files do not state their length, so without `end_us` a long run reads ahead for it.
    `offset_us` is how far the frames' clock is ahead of the recording's.
    """
    if not sys.stderr.isatty():
        yield from frames
        return
    finished = threading.Event()

    def find_end() -> None:
        nonlocal end_us
        if finished.wait(SHORT_RUN_S):
            return
        with suppress(ValueError, OSError):  # the run itself will meet and report the fault
            for events in recording.chunks():
                if finished.is_set():
                    return
                last_us = int(events.t[-1])
            end_us = last_us

    if end_us is None:
        threading.Thread(target=find_end, daemon=True).start()
    with_end = "{desc}: {percentage:3.0f}%|{bar}| {n:.1f}/{total:.1f} s [{elapsed}<{remaining}"
    bar = tqdm(desc=recording.path.name, bar_format="{desc}: {n:.1f} s [{elapsed}{postfix}]")
    try:
        for count, frame in enumerate(frames, 1):
            if count == 1:
                first_us = frame[0] - offset_us
            done_s = (frame[0] - offset_us - first_us) / 1e6
            if end_us is not None and end_us > first_us:
                bar.total = max((end_us - first_us) / 1e6, done_s)
                bar.bar_format = with_end + "{postfix}]"
            bar.set_postfix_str(f"{count} frames", refresh=False)
            bar.update(done_s - bar.n)
            bar.n = done_s  # rounding must not carry it past the total
            yield frame
    finally:
        finished.set()
        bar.leave = False
        bar.close()
