"""How a sensor's events relate to its frames, estimated from a recording."""

import heapq
import logging
from collections.abc import Iterable
from itertools import islice, pairwise
from typing import NamedTuple

import cv2
import numpy as np

from e2vid.events import Events
from e2vid.recordings.cursor import Cursor

MAX_CHANGE = 6  # of the logarithm: from black to beyond white

_PAIRS_SEEN, _PAIRS_USED = 64, 8
_CHANGED_LEVELS, _CHANGED_SHARE = 12, 0.001  # what makes a pair of frames show motion
_DELAYS_US = (0, 2000, 4000, 7000, 10_000, 15_000, -4000)
_DARK_LEVELS = (4, 10, 20, 40)
_MAX_COUNT = 30  # of one pixel's events between two frames; more are a hot pixel's
_MIN_EXPLAINED = 0.2
_BLACK, _WHITE = 1, 250

logger = logging.getLogger(__name__)


class Keyframe(NamedTuple):
    """One of the camera's frames, exposed for `exposure_us` about `t_us`."""

    t_us: int
    image: np.ndarray
    exposure_us: int

    def exposed_before(self, t_us: np.ndarray) -> np.ndarray:
        """The share of the exposure that has passed at each time."""
        return ((t_us - self.t_us).astype(np.float32) / max(1, self.exposure_us) + 0.5).clip(0, 1)

    @property
    def clipped(self) -> np.ndarray:
        """(H, W) bool, where the frame only bounds the brightness."""
        return (self.image <= _BLACK) | (self.image >= _WHITE)

    @property
    def start_us(self) -> int:
        return self.t_us - self.exposure_us // 2

    @property
    def end_us(self) -> int:
        return self.t_us + self.exposure_us // 2


class Response(NamedTuple):
    """An event moves log(grey level + `dark`) up by `on` or down by `off`, `delay_us` late."""

    on: float = 0.25
    off: float = 0.25
    dark: float = 10
    delay_us: int = 0

    def change(self, counts: np.ndarray) -> np.ndarray:
        """(H, W) from the (2, H, W) counts of OFF and ON events."""
        return cv2.addWeighted(counts[1], self.on, counts[0], -self.off, 0)

    def applied(self, image: np.ndarray, change: np.ndarray) -> np.ndarray:
        """Float32 grey levels after a `change` in their logarithm."""
        gain = cv2.exp(change.clip(-MAX_CHANGE, MAX_CHANGE))
        return ((image + self.dark) * gain - self.dark).clip(0, 255)

    def denoised(self, change: np.ndarray) -> np.ndarray:
        """Neighbours err independently, so a slight blur helps; but by under a threshold."""
        most = abs(self.on + self.off) / 6
        return change + (cv2.GaussianBlur(change, (3, 3), 0.6) - change).clip(-most, most)


def count_into(counts: np.ndarray, events: Events, weights: np.ndarray | None = None) -> None:
    """Add to the (2, H, W) float32 counts of OFF and ON events."""
    _, height, width = counts.shape
    places = (events.p * np.intp(height) + events.y) * width + events.x
    np.add.at(counts.reshape(-1), places, np.float32(1) if weights is None else weights)


def estimate_response(keyframes: Iterable[Keyframe], events: Cursor, name: str) -> Response:
    """The response that best predicts, by least squares, how the frames change where they move."""
    scored = ((_changed_share(*pair), pair) for pair in pairwise(keyframes))
    moving = islice((item for item in scored if item[0] > _CHANGED_SHARE), _PAIRS_SEEN)
    pairs = [pair for _, pair in heapq.nlargest(_PAIRS_USED, moving, key=lambda item: item[0])]
    if not pairs:
        return Response()
    products = np.zeros((len(_DELAYS_US), len(_DARK_LEVELS), 3, 3))
    for before, after in sorted(pairs, key=lambda pair: pair[0].t_us):
        events.skip(before.start_us + min(_DELAYS_US))
        products += _products(before, after, events.fork())
    normal, target = products[..., :2, :2], products[..., :2, 2:]
    if not normal.any():
        raise ValueError(f"{name}: no event falls where the frames move; are they on one clock?")
    thresholds = np.linalg.pinv(normal) @ target
    explained = (thresholds * target).sum((2, 3)) / products[..., 2, 2]
    delay, dark = np.unravel_index(explained.argmax(), explained.shape)
    if explained.max() < _MIN_EXPLAINED:
        logger.warning(
            f"{name}: the events explain {explained.max():.0%} of the frames' changes;"
            " are the two aligned, and on one clock?"
        )
    off, on = thresholds[delay, dark, :, 0].tolist()
    return Response(on, -off, _DARK_LEVELS[dark], _DELAYS_US[delay])


def _changed_share(before: Keyframe, after: Keyframe) -> float:
    changed = cv2.absdiff(before.image, after.image) > _CHANGED_LEVELS
    return np.count_nonzero(changed & ~before.clipped & ~after.clipped) / changed.size


def _products(before: Keyframe, after: Keyframe, cursor: Cursor) -> np.ndarray:
    """For each delay and dark level, the inner products of OFF, ON and the frames' difference."""
    counts = np.zeros((len(_DELAYS_US), 2, *before.image.shape), np.float32)
    for events in cursor.read(after.end_us + max(_DELAYS_US)):
        for delayed, delay_us in zip(counts, _DELAYS_US, strict=True):
            t_us = events.t - delay_us
            count_into(delayed, events, before.exposed_before(t_us) - after.exposed_before(t_us))
    np.minimum(counts, _MAX_COUNT, out=counts)

    # Each column is blurred, since single pixels are mostly noise.
    valid = ~(before.clipped | after.clipped)
    counts *= valid
    first, second = (frame.image.astype(np.float32) * valid for frame in (before, after))
    difference, brightness = (cv2.pyrDown(part).ravel() for part in (second - first, first + 1))
    products = np.empty((len(_DELAYS_US), len(_DARK_LEVELS), 4, 4))
    for index, dark in enumerate(_DARK_LEVELS):
        # Close to the logarithmic mean, which turns a change in the logarithm into grey levels.
        low, high = first + dark, second + dark
        slope = (4 * np.sqrt(low * high) + low + high) / 6
        for row, delayed in zip(products, counts, strict=True):
            columns = [cv2.pyrDown(count * slope).ravel() for count in delayed]
            stacked = np.stack([*columns, difference, brightness])
            row[index] = stacked @ stacked.T
    # What a gain on the whole frame explains is taken out: automatic exposure makes no events.
    shared = products[..., :3, 3:]
    return products[..., :3, :3] - shared @ shared.mT / products[..., 3:, 3:]
