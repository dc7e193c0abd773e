"""From events to sites in reading order, with no sort and no array of indices for each pixel.

One bit for each cell marks it active, so a site's number is the count of bits before its own.
"""

from typing import Any

import numpy as np
from numba import uint64
from numba.extending import intrinsic

from e2vid.compiled import LOOK_AHEAD, inlined, kernel, prefetch


@intrinsic
def _count_bits(typing: Any, word: Any) -> Any:
    return uint64(uint64), lambda context, builder, signature, words: builder.ctpop(words[0])


@inlined
def _is_active(bits: np.ndarray, cell: int) -> np.int64:
    return np.int64(bits[uint64(cell >> 6)] >> uint64(cell & 63) & uint64(1))


@inlined
def _sites_before(bits: np.ndarray, counts: np.ndarray, cell: int) -> np.int64:
    word = uint64(cell >> 6)
    below = bits[word] & ((uint64(1) << uint64(cell & 63)) - uint64(1))
    return np.int64(counts[word]) + np.int64(_count_bits(below))


@kernel
def find_sites(
    x: np.ndarray, y: np.ndarray, offsets: np.ndarray, height: int, width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each event's site, and each site's cell and neighbours."""
    rows, columns = height + 2, width + 2
    bits = np.zeros((len(offsets) - 1) * rows * columns // 64 + 1, np.uint64)
    places = np.empty(len(x), np.int64)
    for sample in range(len(offsets) - 1):
        for event in range(uint64(offsets[sample]), uint64(offsets[sample + 1])):
            if not (0 <= x[event] < width and 0 <= y[event] < height):
                raise ValueError("a window holds an event outside its sensor")
            place = (sample * rows + y[event] + 1) * columns + x[event] + 1
            bits[uint64(place >> 6)] |= uint64(1) << uint64(place & 63)
            places[event] = place

    counts = np.empty(len(bits), np.int32)
    total = np.int64(0)
    for word in range(len(bits)):
        counts[word] = total
        total += np.int64(_count_bits(bits[word]))

    cells = np.empty(total, np.int64)
    for event in range(len(places)):
        site = _sites_before(bits, counts, places[event])
        cells[uint64(site)], places[event] = places[event], site

    neighbours = np.empty((9, total), np.int32)
    for site in range(total):
        for down in range(3):
            left = cells[site] + (down - 1) * columns - 1
            number = _sites_before(bits, counts, left)
            for across in range(3):
                active = _is_active(bits, left + across)
                neighbours[3 * down + across, site] = (number + 1) * active - 1
                number += active
    return places, cells, neighbours


@kernel
def add_events(
    voxels: np.ndarray, places: np.ndarray, t: np.ndarray, p: np.ndarray, offsets: np.ndarray
) -> None:
    bins = voxels.shape[1]
    voxels[:] = 0  # here, so that they lie in this core's cache
    for sample in range(len(offsets) - 1):
        start, stop = offsets[sample], offsets[sample + 1]
        if start == stop:
            continue
        scale = (bins - 1) / max(t[stop - 1] - t[start], 1)
        for event in range(uint64(start), uint64(stop)):
            prefetch(voxels, places[min(np.int64(event) + LOOK_AHEAD, stop - 1)] * voxels.shape[1])
            position = min(max((t[event] - t[start]) * scale, 0.0), bins - 1.0)
            early = int(position)
            site, sign = uint64(places[event]), 2 * np.int64(p[event] > 0) - 1
            voxels[site, uint64(early)] += sign * (1 - (position - early))
            voxels[site, uint64(min(early + 1, bins - 1))] += sign * (position - early)
