"""The bytes of a pipe or a growing file. A reader that falls far behind jumps to the latest."""

import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path

BLOCK_BYTES = 1 << 18
MAX_UNREAD_BYTES = 1 << 23  # a few tenths of a second of decoding
POLL_S = 0.004  # a small block costs nearly as much to decode as a large one

Block = tuple[int, bytes]  # with its place in the stream, which shows where some was skipped


def piped(descriptor: int, place: int) -> Iterator[Block]:
    """Another thread empties the pipe, so that no queue builds up unseen in the writer."""
    unread, changed, is_open = bytearray(), threading.Condition(), True

    def drain() -> None:
        nonlocal place, is_open
        try:
            # Not sys.stdin, whose lock this thread would hold at exit.
            while data := os.read(descriptor, BLOCK_BYTES):
                with changed:
                    if len(unread) > MAX_UNREAD_BYTES:
                        place += len(unread) // 2
                        del unread[: len(unread) // 2]
                    unread.extend(data)
                    changed.notify()
        finally:
            with changed:
                is_open = False
                changed.notify()

    threading.Thread(target=drain, daemon=True).start()
    while True:
        with changed:
            changed.wait_for(lambda: unread or not is_open)
            if not (data := bytes(unread[:BLOCK_BYTES])):
                return
            del unread[:BLOCK_BYTES]
            block, place = (place, data), place + len(data)
        yield block
        if len(data) < BLOCK_BYTES:
            time.sleep(POLL_S)


def growing(path: Path) -> Iterator[Block]:
    """From just before its present end, for ever."""
    with path.open("rb", buffering=0) as file:
        file.seek(max(0, bytes_after(path, 0) - BLOCK_BYTES))
        while True:
            if (unread := bytes_after(path, file.tell())) > MAX_UNREAD_BYTES:
                file.seek(unread - BLOCK_BYTES, os.SEEK_CUR)
            place, data = file.tell(), file.read(BLOCK_BYTES)
            if data:
                yield place, data
            if len(data) < BLOCK_BYTES:
                time.sleep(POLL_S)


def bytes_after(path: Path, place: int) -> int:
    if (count := path.stat().st_size - place) < 0:
        raise ValueError("became shorter; was it replaced?")
    return count
