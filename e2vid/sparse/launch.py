"""Calling kernels on tensors, with as many threads as torch has."""

import threading
from collections.abc import Callable
from typing import Any

import numba
import torch
from torch import Tensor

# OpenMP's threads are torch's too. TBB's, which numba prefers, would compete with them.
numba.config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]
# numba's fallback thread pool aborts the process if two threads enter it at once.
_one_at_a_time = threading.Lock()


def as_arrays(argument: Any) -> Any:
    if isinstance(argument, Tensor):
        return argument.detach().contiguous().numpy()
    return tuple(map(as_arrays, argument)) if isinstance(argument, tuple) else argument


def run(kernel: Callable[..., Any], *arguments: Any) -> Any:
    """Tensors that the kernel writes must be contiguous."""
    return kernel(*as_arrays(arguments))


def thread_count() -> int:
    return min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)


def run_threaded(kernel: Callable[..., None], *arguments: Any) -> None:
    """For kernels whose last argument is the number of threads to share the work between."""
    with _one_at_a_time:
        wanted, threads = torch.get_num_threads(), thread_count()
        numba.set_num_threads(threads)
        kernel(*as_arrays(arguments), threads)
        if torch.get_num_threads() != wanted:  # starting numba's pool resets a shared OpenMP
            torch.set_num_threads(wanted)
