"""Calling kernels on tensors, with as many threads as torch has."""

import ctypes
import os
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from typing import Any

import numba
import numpy as np
import torch
from numba import prange
from torch import Tensor

from e2vid.compiled import threaded_kernel

# numba's fallback thread pool aborts the process if two threads enter it at once.
_one_at_a_time = threading.Lock()
_WORTH_SHARING = 1 << 17  # values
_this_thread = threading.local()
_Callback = ctypes.CFUNCTYPE(None, ctypes.c_int64)
threads_work = True


def _after_fork() -> None:
    """OpenMP's threads do not survive a fork: torch would wait for them, and numba aborts."""
    global threads_work
    torch.set_num_threads(1)
    with suppress(ValueError):  # raised if numba had started none
        threads_work = numba.threading_layer() != "omp"


@cache
def guard_forks() -> None:
    """Call this before starting torch's or numba's threads."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_after_fork)


@cache
def _before_first_kernel() -> None:
    guard_forks()
    # OpenMP's threads are torch's too. TBB's, which numba prefers, would compete with them.
    numba.config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]
    # glibc keeps freed memory for reuse up to twice the largest block it has freed, to 32 MB. With
    # less, it returns each frame's temporaries to the system, and faulting them back in costs 15%.
    np.empty(31 << 20, np.uint8)


def as_arrays(arguments: Iterable[Any]) -> list[Any]:
    return [
        (a.detach() if a.requires_grad else a).contiguous().numpy() if isinstance(a, Tensor) else a
        for a in arguments
    ]


def run(kernel: Callable[..., Any], *arguments: Any) -> Any:
    """Tensors that the kernel writes must be contiguous."""
    return kernel(*as_arrays(arguments))


def thread_count() -> int:
    return min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)


def run_threaded(kernel: Callable[..., None], *arguments: Any) -> None:
    """For kernels whose last argument is the number of threads to share the work between."""
    with _one_at_a_time:
        _before_first_kernel()
        wanted, threads = torch.get_num_threads(), thread_count()
        if getattr(_this_thread, "pool_size", None) != threads:
            numba.set_num_threads(threads)
            _this_thread.pool_size = threads
        kernel(*as_arrays(arguments), threads)
        if torch.get_num_threads() != wanted:  # starting numba's pool resets a shared OpenMP
            torch.set_num_threads(wanted)


@threaded_kernel
def _call_back(callback: Any, threads: int) -> None:
    for part in prange(threads):
        callback(np.int64(part))


def share_rows(work: Callable[[np.ndarray], object], rows: np.ndarray) -> None:
    """Call `work`, which should release the GIL, on a run of the rows in each kernel thread.

    Those threads spin between kernels, so a library's own threads would find no core free.
    """
    # The first call goes the long way, so that no later run has this left to compile.
    if rows.size < _WORTH_SHARING and _call_back.signatures:
        work(rows)
        return
    unfinished = dict(enumerate(np.array_split(rows, thread_count())))
    errors: list[BaseException] = []

    def do_part(part: int) -> None:
        try:
            work(unfinished[part])
            del unfinished[part]
        except BaseException as error:  # ctypes would drop it
            errors.append(error)

    run_threaded(_call_back, _Callback(do_part))
    if unfinished or errors:
        raise errors[0] if errors else KeyboardInterrupt
