"""The sizes and windows of `Pyramid`, which its two runtimes share. Needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from e2vid.events import CountRule

STRIDES = (1, 2, 4, 8, 16)
FINEST_STRIDES = STRIDES[:3]
WIDTHS, DECODER = (16, 32, 32, 32, 48), 16
MOST_CELLS = 100_000  # a DAVIS346 gets stride 1, VGA 2 and HD 4, so each step costs about the same
PLANES = 4  # of voxels
MAX_VOXEL = 8.0  # a hot pixel counts for no more than this
_BALANCE_MEMORY, _BALANCE_DOUBT = 3.0, 0.05  # events a pixel
_SMALL_SENSOR = 4000  # pixels; in so few, the scene sways the balance as much as the sensor
_MOST_IMBALANCE = 0.4
_FLICKER_PERIOD_US = 10_000
_NEARLY_FULL = 2 / 3


def finest_stride(height: int, width: int, most_cells: int = MOST_CELLS) -> int:
    fitting = (stride for stride in FINEST_STRIDES if height * width <= most_cells * stride**2)
    return next(fitting, FINEST_STRIDES[-1])


def padded(side: int) -> int:
    return (side + STRIDES[-1] - 1) // STRIDES[-1] * STRIDES[-1]


def memory_shapes(
    height: int, width: int, finest: int, widths: Sequence[int] = WIDTHS
) -> list[tuple[int, int, int]]:
    """(C, h, w) of each level in use, from fine to coarse."""
    levels = zip(STRIDES, widths, strict=True)
    return [(c, padded(height) // s, padded(width) // s) for s, c in levels if s >= finest]


def imbalance(tally: Any, signed: Any, count: Any, pixels: int) -> tuple[Any, tuple[Any, Any]]:
    """The mean polarity of recent events, and the next `tally`, after a window with these sums.

    A whole scene hardly gets brighter, so that mean comes from unequal ON and OFF thresholds. The
    network sees too little at once to tell, and would draw it as ramps. Takes arrays or tensors.
    """
    kept = 1 / (1 + count / (_BALANCE_MEMORY * pixels))
    signed, count = kept * tally[0] + signed, kept * tally[1] + count
    mean = signed / (count + _BALANCE_DOUBT * pixels) * (pixels / (pixels + _SMALL_SENSOR))
    return mean.clip(-_MOST_IMBALANCE, _MOST_IMBALANCE), (signed, count)


@dataclass(frozen=True)
class PacedRule(CountRule):
    """`min_duration_us` is for a megapixel, and follows the sensor's side.

    A dense step costs the same for any window, so this bounds the cost of a second of events.
    No window is shorter than a period of mains flicker, whose events then cancel within it.
    """

    def window_length(self, t: np.ndarray, pixels: int, origin_us: int) -> int | None:
        return self._counting(pixels).window_length(t, pixels, origin_us)

    def ends_at_picture(self, t: np.ndarray, pixels: int) -> bool:
        """Whether a picture ends this unfinished window, which saves stepping through it twice.

        Only on the largest sensors, where the second step would cost real time.
        """
        if not len(t) or finest_stride(pixels, 1) < FINEST_STRIDES[-1]:
            return False
        return self._counting(pixels, _NEARLY_FULL).window_length(t, pixels, 0) is not None

    def _counting(self, pixels: int, share: float = 1) -> CountRule:
        duration_us = max(self.min_duration_us * (pixels / 1e6) ** 0.5, _FLICKER_PERIOD_US)
        least = share * self.events_per_pixel
        return CountRule(least, round(share * duration_us), self.max_events_per_pixel)
