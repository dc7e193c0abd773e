"""From pixels or cells to square blocks of them, and back."""

import numpy as np
from numba import prange, uint64

from e2vid.compiled import inlined, threaded_kernel
from e2vid.sparse.kernels.vectors import LANES, load, splat, store


@inlined
def _add_up(
    out: np.ndarray, target: int, sums: np.ndarray, start: int, channels: int, count: int, area: int
) -> None:
    """Sum `count` runs of `channels` from `sums[start]` on, and divide by `area`."""
    whole, stop = channels - channels % LANES, start + count * channels
    for lane in range(0, whole, LANES):
        vector = splat(0.0)
        for index in range(start, stop, channels):
            vector = vector + load(sums, index + lane)
        store(out, target + lane, vector / area)
    for channel in range(whole, channels):
        total = np.float32(0)
        for run in range(count):
            total += sums[uint64(start + run * channels + channel)]
        out.flat[target + channel] = total / np.float32(area)


@threaded_kernel
def means(out: np.ndarray, grid: np.ndarray, side: int, border: int, threads: int) -> None:
    """`out` is (B, h, w, C), and `grid` (B, H, W × C)."""
    batch_size, rows, columns, channels = out.shape
    height, width = grid.shape[1] - 2 * border, grid.shape[2] // channels - 2 * border
    for part in prange(threads):  # each owns a run of the output's rows
        sums = np.empty(width * channels, np.float32)
        for row in range(
            batch_size * rows * part // threads, batch_size * rows * (part + 1) // threads
        ):
            sample, top = row // rows, row % rows * side
            tall = min(side, height - top)
            for k in range(len(sums)):
                sums[k] = 0
            for y in range(top, top + tall):
                source = grid[sample, y + border, border * channels :]
                for k in range(len(sums)):
                    sums[k] += source[k]
            for column in range(columns):
                wide = min(side, width - column * side)
                target = (row * columns + column) * channels
                _add_up(out, target, sums, column * side * channels, channels, wide, tall * wide)


@inlined
def _between(pixel: int, side: int, blocks: int) -> tuple[int, int, np.float32]:
    """The blocks whose centres lie on either side of a pixel, and the second one's share."""
    position = max((pixel + 0.5) / side - 0.5, 0.0)
    first = int(position)
    return first, min(first + 1, blocks - 1), np.float32(position - first)


@inlined
def _widen(out: np.ndarray, tone: np.ndarray, row: int, shares: np.ndarray, side: int) -> None:
    """Interpolate one row of blocks along x. `shares` are those of `_between`."""
    last = tone.shape[2] - 1
    for k in range(len(out)):
        for block in range(-1, last + 1):  # the pixels from its centre to the next block's
            left, right = tone[k, row, max(block, 0)], tone[k, row, min(block + 1, last)]
            start = block * side + side // 2
            for x in range(uint64(max(start, 0)), uint64(min(start + side, len(shares)))):
                out[k, x] = left + shares[x] * (right - left)


@threaded_kernel
def toned(
    out: np.ndarray, brightness: np.ndarray, tone: np.ndarray, side: int, threads: int
) -> None:
    """`develop` before its sigmoid."""
    batch_size, height, width = out.shape
    for part in prange(threads):  # each owns a run of the output's rows
        upper, lower = np.empty((3, width), np.float32), np.empty((3, width), np.float32)
        column_sums = np.empty(width + 2, np.float32)
        left, centre, right = column_sums[:-2], column_sums[1:-1], column_sums[2:]
        shares = np.empty(width, np.float32)
        for x in range(width):
            shares[x] = _between(x, side, tone.shape[2])[2]
        for sample in range(batch_size):
            held = -1
            for y in range(height * part // threads, height * (part + 1) // threads):
                first, second, share = _between(y, side, tone.shape[2])
                if first != held:
                    _widen(upper, tone[sample], first, shares, side)
                    _widen(lower, tone[sample], second, shares, side)
                    held = first
                own, target = brightness[sample, y], out[sample, y]
                above = brightness[sample, max(y - 1, 0)]
                below = brightness[sample, min(y + 1, height - 1)]
                for x in range(width):
                    centre[x] = above[x] + own[x] + own[x] + below[x]
                left[0], right[-1] = centre[0], centre[-1]
                for x in range(width):
                    blurred = (left[x] + centre[x] + centre[x] + right[x]) * np.float32(1 / 16)
                    gain = upper[0, x] + share * (lower[0, x] - upper[0, x])
                    offset = upper[1, x] + share * (lower[1, x] - upper[1, x])
                    smoothing = upper[2, x] + share * (lower[2, x] - upper[2, x])
                    target[x] = gain * own[x] + offset + smoothing * (blurred - own[x])
