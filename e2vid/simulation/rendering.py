"""Bilinear affine warps of a run of frames, in one call and at any fraction of a pixel."""

import numpy as np
from numba import float32, uint32

from e2vid.compiled import inlined, kernel


@inlined
def _sample(texture: np.ndarray, u: float, v: float) -> float:
    """For u in [0, w - 1) and v in [0, h - 1)."""
    left, top = uint32(u), uint32(v)
    right, bottom = left + uint32(1), top + uint32(1)
    across, down = u - float32(left), v - float32(top)
    upper = texture[top, left] + across * (texture[top, right] - texture[top, left])
    lower = texture[bottom, left] + across * (texture[bottom, right] - texture[bottom, left])
    return upper + down * (lower - upper)


@inlined
def _mirrored_line(out: np.ndarray, start: float, step: float, length: int) -> None:
    last = length - 1.001
    for index in range(len(out)):
        place = start + step * index
        out[index] = abs(place - 2 * last * np.rint(place * (0.5 / last)))


@kernel
def paint_background(frames: np.ndarray, texture: np.ndarray, maps: np.ndarray) -> None:
    u, v = np.empty(frames.shape[2], np.float32), np.empty(frames.shape[2], np.float32)
    for index in range(len(frames)):
        across, down = maps[index, 0], maps[index, 1]
        for y in range(frames.shape[1]):
            _mirrored_line(u, across[1] * y + across[2], across[0], texture.shape[1])
            _mirrored_line(v, down[1] * y + down[2], down[0], texture.shape[0])
            row = frames[index, y]
            for x in range(len(row)):
                row[x] = _sample(texture, u[x], v[x])


@inlined
def _span(origin: float, step: float, length: int, start: int, stop: int) -> tuple[int, int]:
    """The part of the range outside which `origin + step × x` is not within [0, length]."""
    if abs(step) < 1e-3:
        return start, stop
    near, far = -origin / step, (length - origin) / step
    return max(start, int(min(near, far)) - 1), min(stop, int(max(near, far)) + 2)


@kernel
def paint_object(
    frames: np.ndarray, texture: np.ndarray, opacity: np.ndarray, maps: np.ndarray
) -> None:
    if texture.shape != opacity.shape:
        raise ValueError("an object's texture and opacity differ in size")
    bottom, right = texture.shape[0] - 1, texture.shape[1] - 1
    for index in range(len(frames)):
        across, down = maps[index, 0], maps[index, 1]
        for y in range(frames.shape[1]):
            row = frames[index, y]
            u0, v0 = across[1] * y + across[2], down[1] * y + down[2]
            start, stop = _span(u0, across[0], right, 0, len(row))
            start, stop = _span(v0, down[0], bottom, start, stop)
            for x in range(start, stop):
                u, v = float32(u0 + across[0] * x), float32(v0 + down[0] * x)
                if 0 <= u < right and 0 <= v < bottom:
                    cover = _sample(opacity, u, v)
                    if cover > 0:
                        row[x] += cover * (_sample(texture, u, v) - row[x])
