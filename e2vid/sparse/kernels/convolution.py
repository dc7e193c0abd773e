"""Sparse convolution, forward and backward. Output widths are multiples of `LANES`.

For each block of sites and each tap, the pairs that exist are listed and multiplied a tile at a
time, so absent neighbours cost nothing and the block's sums stay in the first-level cache.
"""

import numpy as np
from numba import prange

from e2vid.compiled import inlined, kernel, prefetch, threaded_kernel
from e2vid.sparse.kernels.tiles import TILE_ROWS, add_outer_products, add_products
from e2vid.sparse.kernels.vectors import LANES, gelu, gelu_slope, load, store

BLOCK = 96


@inlined
def _list_pairs(
    tap: np.ndarray, start: int, low: int, high: int, sites: np.ndarray, rows: np.ndarray
) -> np.int64:
    """List the block's sites whose row at this tap lies in [low, high), without branching."""
    count = np.uint64(0)
    for site in range(start, min(start + BLOCK, len(tap))):
        row = tap[np.uint64(site)]
        sites[count], rows[count] = site, row
        count += np.uint64((row >= low) & (row < high))
    return np.int64(count)


@inlined
def _prefetch_rows(features: np.ndarray, rows: np.ndarray, first: int, count: int) -> None:
    width = features.shape[1]
    for pair in range(first, min(first + TILE_ROWS, count)):
        for column in range(0, width, LANES):
            prefetch(features, rows[np.uint64(pair)] * width + column)


@kernel
def _forward_part(
    out: np.ndarray,
    slopes: np.ndarray,
    features: np.ndarray,
    table: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    activated: bool,
    part: int,
    parts: int,
) -> None:
    sites, rows = np.empty(BLOCK, np.int64), np.empty(BLOCK, np.int64)
    width, blocks = out.shape[1], -(-len(out) // BLOCK)
    for block in range(blocks * part // parts, blocks * (part + 1) // parts):
        start, stop = block * BLOCK, min((block + 1) * BLOCK, len(out))
        for column in range(0, width, LANES):
            for site in range(start, stop):
                store(out, site * width + column, load(bias, column))
        for tap in range(len(table)):
            count = _list_pairs(table[tap], start, 0, len(features), sites, rows)
            taps_weight = weight[tap]
            for first in range(0, count, TILE_ROWS):
                _prefetch_rows(features, rows, first + TILE_ROWS, count)
                add_products(out, features, taps_weight, rows, sites, first, count)
        if len(slopes):
            for index in range(start * width, stop * width, LANES):
                store(slopes, index, gelu_slope(load(out, index)))
        if activated:
            for index in range(start * width, stop * width, LANES):
                store(out, index, gelu(load(out, index)))


@threaded_kernel
def forward(
    out: np.ndarray,
    slopes: np.ndarray,
    features: np.ndarray,
    table: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    activated: bool,
    threads: int,
) -> None:
    for part in prange(threads):  # each owns a run of the output's rows
        _forward_part(
            out, slopes, features, table, weight, bias, activated, np.int64(part), threads
        )


@threaded_kernel
def add_feature_gradient(
    out: np.ndarray, gradient: np.ndarray, table: np.ndarray, transposed: np.ndarray, threads: int
) -> None:
    for part in prange(threads):  # each owns a run of the output's rows
        low, high = len(out) * part // threads, len(out) * (part + 1) // threads
        sites, rows = np.empty(BLOCK, np.int64), np.empty(BLOCK, np.int64)
        for start in range(0, len(gradient), BLOCK):
            for tap in range(len(table)):
                count = _list_pairs(table[tap], start, low, high, sites, rows)
                for first in range(0, count, TILE_ROWS):
                    add_products(out, gradient, transposed[tap], sites, rows, first, count)


@threaded_kernel
def add_weight_gradient(
    out: np.ndarray, features: np.ndarray, table: np.ndarray, gradient: np.ndarray, threads: int
) -> None:
    for part in prange(threads):  # each sums into its own out[part]
        sites, rows = np.empty(BLOCK, np.int64), np.empty(BLOCK, np.int64)
        for start in range(np.int64(part) * BLOCK, len(gradient), threads * BLOCK):
            for tap in range(len(table)):
                count = _list_pairs(table[tap], start, 0, len(features), sites, rows)
                for first in range(0, features.shape[1], TILE_ROWS):
                    add_outer_products(
                        out[part, tap], features, gradient, rows, sites, first, count
                    )
