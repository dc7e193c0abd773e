"""The two-channel ConvGRU, in one pass over the picture.

The input reaches the gates as `taps` (N, 54 or more): what each site adds to the six gate
channels at each of its nine taps. Work happens on zero-bordered scratch planes with one row
stride, so every neighbour is a fixed flat offset away.
"""

import numpy as np
from numba import prange, uint64

from e2vid.compiled import inlined, kernel, threaded_kernel
from e2vid.sparse.kernels.vectors import LANES, Vector, load, sigmoid, splat, store, tanh

BAND = 12  # rows whose scratch planes fit in the second-level cache at HD
MARGIN = 3  # rows around a band that its sites can reach
# The first of each pair of scratch planes.
RESET, UPDATE, CANDIDATE, STATE, GATED = 0, 2, 4, 6, 8


@inlined
def _copy(target: np.ndarray, source: np.ndarray, length: int) -> None:
    for index in range(length):
        target[index] = source[index]


@inlined
def _filter(
    total: Vector, planes: np.ndarray, index: int, weight: np.ndarray, direction: int
) -> Vector:
    """Add a 3×3 filter around `index`. Direction -1 gives its transpose."""
    for tap in range(9):
        offset = (tap // 3 - 1) * planes.shape[2] + tap % 3 - 1
        total = total + load(planes, index + direction * offset) * weight[tap // 3, tap % 3]
    return total


@inlined
def _drive(
    planes: np.ndarray, index: int, gate: int, source: int, weight: np.ndarray, bias: np.ndarray
) -> Vector:
    size = planes.shape[1] * planes.shape[2]
    from_input = load(planes, gate * size + index)
    first = _filter(from_input, planes, source * size + index, weight[gate, 0], 1)
    return first + _filter(
        splat(bias[gate]), planes, (source + 1) * size + index, weight[gate, 1], 1
    )


@inlined
def _add_taps(
    planes: np.ndarray, taps: np.ndarray, cells: np.ndarray, origin: int, columns: int
) -> None:
    """`origin` is the grid cell that lies at row 0, column 0 of the planes."""
    for site in range(len(cells)):
        row, column = divmod(uint64(cells[site] - origin), uint64(columns))
        for gate in range(6):
            for tap in range(9):
                y, x = row + uint64(1) - uint64(tap // 3), column + uint64(1) - uint64(tap % 3)
                planes[gate, y, x] += taps[site, 9 * gate + tap]


@inlined
def _update_band(
    planes: np.ndarray, rows: int, width: int, weight: np.ndarray, bias: np.ndarray
) -> None:
    stride = planes.shape[2]
    size = planes.shape[1] * stride
    for row in range(MARGIN - 1, MARGIN + rows + 1):
        for index in range(row * stride + 1, row * stride + 1 + width, LANES):
            gates = (
                sigmoid(_drive(planes, index, 0, STATE, weight, bias)),
                sigmoid(_drive(planes, index, 1, STATE, weight, bias)),
                sigmoid(_drive(planes, index, 2, STATE, weight, bias)),
                sigmoid(_drive(planes, index, 3, STATE, weight, bias)),
            )
            for c in range(2):
                gated = gates[c] * load(planes, (STATE + c) * size + index)
                store(planes, (GATED + c) * size + index, gated)
                store(planes, (RESET + c) * size + index, gates[c])
                store(planes, (UPDATE + c) * size + index, gates[2 + c])
    for row in range(MARGIN, MARGIN + rows):
        for index in range(row * stride + 1, row * stride + 1 + width, LANES):
            candidates = (
                tanh(_drive(planes, index, 4, GATED, weight, bias)),
                tanh(_drive(planes, index, 5, GATED, weight, bias)),
            )
            for c in range(2):
                old = load(planes, (STATE + c) * size + index)
                new = old + load(planes, (UPDATE + c) * size + index) * (candidates[c] - old)
                # The detour rounds a decayed state to zero before it becomes denormal, and slow.
                store(planes, (STATE + c) * size + index, new + 1e-12 - 1e-12)
                store(planes, (CANDIDATE + c) * size + index, candidates[c])


@kernel
def _forward_part(
    out: np.ndarray,
    gates: np.ndarray,
    state: np.ndarray,
    taps: np.ndarray,
    cells: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    part: int,
    parts: int,
) -> None:
    batch_size, _, height, width = state.shape
    planes = np.zeros((10, BAND + 2 * MARGIN, (width // LANES + 2) * LANES + 1), np.float32)
    bands, columns = -(-height // BAND), width + 2
    for band in range(batch_size * bands * part // parts, batch_size * bands * (part + 1) // parts):
        sample, top = band // bands, band % bands * BAND
        rows = min(BAND, height - top)
        low, high = max(top - 2, 0), min(top + rows + 2, height)
        for index in range(0, planes[:GATED].size, LANES):
            store(planes, index, splat(0.0))
        for c in range(2):
            for y in range(low, high):
                _copy(planes[STATE + c, y - top + MARGIN, 1:], state[sample, c, y], width)

        first_row = sample * (height + 2) + 1
        start = np.searchsorted(cells, (first_row + low) * columns)
        stop = np.searchsorted(cells, (first_row + high) * columns)
        origin = (first_row + top - MARGIN) * columns
        _add_taps(planes, taps[start:stop], cells[start:stop], origin, columns)
        _update_band(planes, rows, width, weight, bias)

        for row in range(rows):
            for c in range(2):
                _copy(out[sample, c, top + row], planes[STATE + c, MARGIN + row, 1:], width)
            for gate in range(gates.shape[1]):
                _copy(gates[sample, gate, top + row], planes[gate, MARGIN + row, 1:], width)


@threaded_kernel
def forward(
    out: np.ndarray,
    gates: np.ndarray,
    state: np.ndarray,
    taps: np.ndarray,
    cells: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    threads: int,
) -> None:
    """`gates` is (B, 6, H, W) to keep them for `backward`, or (B, 0, H, W)."""
    for part in prange(threads):  # each owns a run of bands, and only reads `state`
        _forward_part(out, gates, state, taps, cells, weight, bias, np.int64(part), threads)


@inlined
def _gate_gradients(
    drives: np.ndarray, planes: np.ndarray, flowing: np.ndarray, weight: np.ndarray, span: range
) -> None:
    """Fill `drives`, and turn `flowing` from the new state's gradient into the old one's."""
    size = planes.shape[1] * planes.shape[2]
    for c in range(2):
        for index in span:
            at = c * size + index
            incoming, old = load(flowing, at), load(planes, STATE * size + at)
            update, new = load(planes, UPDATE * size + at), load(planes, CANDIDATE * size + at)
            store(drives, CANDIDATE * size + at, incoming * update * (1 - new * new))
            store(drives, UPDATE * size + at, incoming * (new - old) * update * (1 - update))
            store(planes, GATED * size + at, load(planes, RESET * size + at) * old)
            store(flowing, at, incoming * (1 - update))
    for c in range(2):
        for index in span:
            at, gated = c * size + index, splat(0.0)
            for gate in range(CANDIDATE, CANDIDATE + 2):
                gated = _filter(gated, drives, gate * size + index, weight[gate, c], -1)
            through = gated * load(planes, RESET * size + at)
            rest = load(planes, STATE * size + at) - load(planes, GATED * size + at)
            store(drives, RESET * size + at, through * rest)
            store(flowing, at, load(flowing, at) + through)
    for c in range(2):
        for index in span:
            total = load(flowing, c * size + index)
            for gate in range(CANDIDATE):
                total = total + _filter(
                    splat(0.0), drives, gate * size + index, weight[gate, c], -1
                )
            store(flowing, c * size + index, total)


@inlined
def _add_filter_gradients(
    lanes: np.ndarray, drives: np.ndarray, planes: np.ndarray, span: range
) -> None:
    """`lanes` (6, 19, LANES): partial sums for each gate's 18 weights, then its bias."""
    stride = planes.shape[2]
    size = planes.shape[1] * stride
    for gate in range(6):
        source = (STATE if gate < CANDIDATE else GATED) * size
        for row in range(6):
            left = middle = right = total = splat(0.0)
            for index in span:
                drive = load(drives, gate * size + index)
                at = source + row // 3 * size + (row % 3 - 1) * stride + index
                left = left + drive * load(planes, at - 1)
                middle = middle + drive * load(planes, at)
                right = right + drive * load(planes, at + 1)
                total = total + drive
            store(lanes[gate, 3 * row], 0, left)
            store(lanes[gate, 3 * row + 1], 0, middle)
            store(lanes[gate, 3 * row + 2], 0, right)
            store(lanes[gate, 18], 0, total)


@kernel
def _backward_sample(
    state_gradient: np.ndarray,
    taps_gradient: np.ndarray,
    lanes: np.ndarray,
    gradient: np.ndarray,
    gates: np.ndarray,
    state: np.ndarray,
    cells: np.ndarray,
    weight: np.ndarray,
    sample: int,
) -> None:
    height, width = state.shape[2:]
    stride = width + 2  # as in the grid, so a site's cell is its index here
    rows = height + 3 + LANES // stride + 1
    planes = np.zeros((10, rows, stride), np.float32)
    drives = np.zeros((6, rows, stride), np.float32)
    flowing = np.zeros((2, rows, stride), np.float32)
    for y in range(height):
        for gate in range(6):
            _copy(planes[gate, y + 1, 1:], gates[sample, gate, y], width)
        for c in range(2):
            _copy(planes[STATE + c, y + 1, 1:], state[sample, c, y], width)
            _copy(flowing[c, y + 1, 1:], gradient[sample, c, y], width)

    span = range(stride + 1, (height + 1) * stride, LANES)
    _gate_gradients(drives, planes, flowing, weight, span)
    _add_filter_gradients(lanes[sample], drives, planes, span)

    for y in range(height):
        for c in range(2):
            _copy(state_gradient[sample, c, y], flowing[c, y + 1, 1:], width)
    origin, flat = sample * (height + 2) * stride, drives.reshape(6, -1)
    stop = np.searchsorted(cells, origin + (height + 2) * stride)
    for site in range(np.searchsorted(cells, origin), stop):
        for gate in range(6):
            for tap in range(9):
                at = cells[site] - origin - (tap // 3 - 1) * stride - (tap % 3 - 1)
                taps_gradient[site, 9 * gate + tap] = flat[gate, uint64(at)]


@threaded_kernel
def backward(
    state_gradient: np.ndarray,
    taps_gradient: np.ndarray,
    lanes: np.ndarray,
    gradient: np.ndarray,
    gates: np.ndarray,
    state: np.ndarray,
    cells: np.ndarray,
    weight: np.ndarray,
    threads: int,
) -> None:
    for part in prange(threads):  # each owns whole samples
        for sample in range(np.int64(part), len(state), threads):
            _backward_sample(
                state_gradient, taps_gradient, lanes, gradient, gates, state, cells, weight, sample
            )
