"""Reading and writing a per-cell state at the sites. Channel counts are multiples of `LANES`."""

import numpy as np
from numba import prange, uint64

from e2vid.compiled import inlined, kernel, threaded_kernel
from e2vid.sparse.kernels.vectors import (
    LANES,
    LOOK_AHEAD,
    clamp,
    equal,
    load,
    prefetch,
    sigmoid,
    splat,
    store,
)


@inlined
def _prefetch_ahead(grid: np.ndarray, cells: np.ndarray, site: int, lane: int) -> None:
    prefetch(grid, cells[min(site + LOOK_AHEAD, len(cells) - 1)] * grid.shape[-1] + lane)


@threaded_kernel
def recency(
    out: np.ndarray,
    now: np.ndarray,
    stamps: np.ndarray,
    cells: np.ndarray,
    t: np.ndarray,
    offsets: np.ndarray,
    scale_us: float,
    threads: int,
) -> None:
    flat, columns = stamps.reshape(-1), stamps.shape[2]
    for part in prange(threads):  # each owns a run of the sites
        start, stop = len(cells) * part // threads, len(cells) * (part + 1) // threads
        sample = 0
        for site in range(uint64(start), uint64(stop)):
            while cells[site] >= (sample + 1) * stamps.shape[1] * columns:
                sample += 1
            now[site] = present = t[offsets[sample + 1] - 1]
            for tap in range(9):
                cell = cells[site] + (tap // 3 - 1) * columns + tap % 3 - 1
                out[site, tap] = max(present - flat[uint64(cell)], 0)
            out[site, 9] = present - t[offsets[sample]]
        ages, one = out[start:stop].reshape(-1), np.float32(1)
        for index in range(len(ages)):
            ages[index] = one / (one + np.sqrt(ages[index] * np.float32(1 / scale_us)))


@kernel
def likely_noise(
    out: np.ndarray,
    cells: np.ndarray,
    neighbours: np.ndarray,
    voxels: np.ndarray,
    rows: int,
    columns: int,
    dense_share: float,
    clustered_excess: float,
    company: float,
) -> None:
    for site in range(len(out)):  # first each site's active neighbours
        out[site] = -1
    for tap in range(9):
        for site in range(len(out)):
            out[site] += np.float32(neighbours[tap, site] >= 0)
    start = 0
    while start < len(out):  # a sample at a time
        stop, links, end = start, 0, (cells[start] // (rows * columns) + 1) * rows * columns
        while stop < len(out) and cells[stop] < end:
            stop, links = stop + 1, links + int(out[stop])
        chance = (stop - start) / (rows - 2) / (columns - 2)
        excess = ((links / 8 + 1) / (stop - start) - chance) / np.sqrt(chance)
        scattered = min(1.5 - (excess + max(chance - dense_share, 0)) / clustered_excess, 1)
        for site in range(start, stop):
            lone = (company - out[site] - voxels[site].sum()) / 2 if scattered > 0 else 0
            out[site] = scattered * min(max(lone, 0), 1)
        start = stop


@threaded_kernel
def gated_update(
    out: np.ndarray,
    grid: np.ndarray,
    cells: np.ndarray,
    drive: np.ndarray,
    limit: float,
    threads: int,
) -> None:
    width = out.shape[1]
    for part in prange(threads):  # each owns a run of the sites
        for site in range(len(cells) * part // threads, len(cells) * (part + 1) // threads):
            row = site * drive.shape[1]
            write = sigmoid(load(drive, row + 2 * width))
            for lane in range(0, width, LANES):
                _prefetch_ahead(grid, cells, site, lane)
                old = load(grid, cells[site] * width + lane)
                forget = sigmoid(load(drive, row + lane))
                step = 0.5 * load(drive, row + width + lane) - forget * old
                store(out, site * width + lane, clamp(old + write * step, limit))


@kernel
def gated_update_gradients(
    grid_gradient: np.ndarray,
    drive_gradient: np.ndarray,
    gradient: np.ndarray,
    grid: np.ndarray,
    cells: np.ndarray,
    drive: np.ndarray,
    limit: float,
) -> None:
    width = gradient.shape[1]
    for site in range(len(cells)):
        row = site * drive.shape[1]
        write, for_write = sigmoid(load(drive, row + 2 * width)), splat(0.0)
        for lane in range(0, width, LANES):
            at_cell, at_forget = cells[site] * width + lane, row + lane
            old, forget = load(grid, at_cell), sigmoid(load(drive, at_forget))
            step = 0.5 * load(drive, at_forget + width) - forget * old
            wanted = old + write * step
            incoming = load(gradient, site * width + lane) * equal(wanted, clamp(wanted, limit))
            for_write = for_write + incoming * step
            store(drive_gradient, at_forget, incoming * write * old * forget * (forget - 1))
            store(drive_gradient, at_forget + width, 0.5 * incoming * write)
            store(grid_gradient, at_cell, incoming * (1 - write * forget))
        store(drive_gradient, row + 2 * width, for_write * write * (1 - write))


@threaded_kernel
def swap(grid: np.ndarray, cells: np.ndarray, values: np.ndarray, threads: int) -> None:
    width = values.shape[1]
    for part in prange(threads):  # no two sites share a cell
        for site in range(len(cells) * part // threads, len(cells) * (part + 1) // threads):
            for lane in range(0, width, LANES):
                _prefetch_ahead(grid, cells, site, lane)
                old = load(grid, cells[site] * width + lane)
                store(grid, cells[site] * width + lane, load(values, site * width + lane))
                store(values, site * width + lane, old)
