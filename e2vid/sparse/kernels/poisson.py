"""Screened Poisson integration: a cosine transform along rows, then a solve down each column."""

from functools import lru_cache

import numpy as np
from numba import float32, prange

from e2vid.compiled import inlined, threaded_kernel


@inlined
def _source_row(
    target: np.ndarray,
    right: np.ndarray,
    down: np.ndarray,
    above: np.ndarray,
    anchor: np.ndarray,
    screening: float,
    y: int,
    height: int,
) -> None:
    """screening × anchor − divergence, with no flow across the border."""
    pull, has_below, has_above = float32(screening), float32(y < height - 1), float32(y > 0)
    for x in range(len(target)):
        target[x] = pull * anchor[x] + has_above * above[x] - has_below * down[x]
    for x in range(len(target) - 1):
        target[x] -= right[x]
    shifted = target[1:]
    for x in range(len(shifted)):
        shifted[x] += right[x]


@threaded_kernel
def source_term(out: np.ndarray, planes: np.ndarray, screening: float, threads: int) -> None:
    batch_size, height, _ = out.shape
    rows, pull = batch_size * height, screening if planes.shape[1] > 2 else 0.0
    for part in prange(threads):  # each owns a run of the output's rows
        for row in range(rows * part // threads, rows * (part + 1) // threads):
            own, y = planes[row // height], row % height
            target, above, anchor = out[row // height, y], own[1, max(y - 1, 0)], own[-1, y]
            _source_row(target, own[0, y], own[1, y], above, anchor, pull, y, height)


@lru_cache(maxsize=8)
def inverse_pivots(height: int, width: int, screening: float) -> np.ndarray:
    """(H, W): the elimination of each frequency's tridiagonal system, which needs float64."""
    excess = 2 - 2 * np.cos(np.pi * np.arange(width) / width) + screening
    inverses = np.empty((height, width))
    for y in range(height):
        pivot = excess + (y < height - 1) + (1 - inverses[y - 1] if y else 0)
        # A zero pivot is the free constant: set it to 0 here and remove the mean later.
        inverses[y] = np.divide(1, pivot, out=np.zeros(width), where=pivot > 0)
    return inverses.astype(np.float32)


@threaded_kernel
def solve_columns(spectra: np.ndarray, inverses: np.ndarray, threads: int) -> None:
    batch_size, height, width = spectra.shape
    for part in prange(threads):  # each owns a run of the columns
        low, high = width * part // threads, width * (part + 1) // threads
        carried = np.empty(high - low, np.float32)
        for sample in range(batch_size):
            for k in range(len(carried)):
                carried[k] = 0
            for y in range(height):
                row, inverse = spectra[sample, y, low:high], inverses[y, low:high]
                for k in range(len(carried)):
                    row[k] = carried[k] = (row[k] + carried[k]) * inverse[k]
            for y in range(height - 2, -1, -1):
                row, inverse = spectra[sample, y, low:high], inverses[y, low:high]
                for k in range(len(carried)):
                    row[k] = carried[k] = row[k] + carried[k] * inverse[k]
