"""What the commands that write frames share: threads, being stopped, and the closing line."""

import argparse
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path


def add_run_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("running").add_argument
    add("--overwrite", action="store_true", help="replace the output once the new one is complete")
    add(
        "--threads",
        type=_thread_count,
        metavar="N",
        help="threads for the network, and for the encoder (default: one a core)",
    )
    add("-q", "--quiet", action="store_true", help="no progress bar and no closing line")


def add_time_options(group: argparse._ActionsContainer, default_offset: str) -> None:
    add = partial(group.add_argument, metavar="S")
    add("--start", type=float, dest="start_s", help="begin S seconds after the first event")
    add("--end", type=float, dest="end_s", help="stop S seconds after the first event")
    add(
        "--clock-offset",
        type=seconds,
        dest="clock_offset_us",
        help=f"added to the recording's clock to give the output's (default: {default_offset})",
    )


def seconds(text: str) -> int:
    """An option's value, in microseconds."""
    if not abs(float(text)) < 1e11:
        raise ValueError(text)
    return round(float(text) * 1e6)


def _thread_count(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= 1024):
        raise argparse.ArgumentTypeError(f"takes a whole number from 1 to 1024, not {text!r}")
    return int(text)


def limit_threads(threads: int | None) -> None:
    import cv2

    cv2.setNumThreads(1)  # frames are already encoded side by side
    if threads and "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(threads)  # our kernels and ONNX Runtime follow it
    elif threads:  # torch is slow to import, and may not be needed
        os.environ["OMP_NUM_THREADS"] = str(threads)


def one_line(error: BaseException) -> str:
    """The error with its notes, which say what was kept and how to go on."""
    return "; ".join([str(error) or "stopped", *getattr(error, "__notes__", ())])


@contextmanager
def long_run(command: str) -> Iterator[None]:
    """Treats a scheduler's SIGTERM as Ctrl-C, and gets an error's notes to the user."""
    can_handle_signals = threading.current_thread() is threading.main_thread()
    if can_handle_signals:
        before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except (ValueError, OSError) as error:
        raise ValueError(one_line(error)) from error
    except KeyboardInterrupt as interrupt:
        print(f"e2vid {command}: {one_line(interrupt)}", file=sys.stderr)
        raise
    finally:
        if can_handle_signals:
            signal.signal(signal.SIGTERM, before)


def report(
    args: argparse.Namespace, path: Path | str, count: int, size: str, started: float
) -> None:
    if not args.quiet:
        elapsed_s = time.perf_counter() - started
        frames = f"{count} frame{'s' * (count != 1)}"
        print(f"{path}: {frames} of {size} in {elapsed_s:.1f} s", file=sys.stderr)
