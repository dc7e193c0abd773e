"""Tone mapping: from a network's intensities, which crowd around grey, to the whole grey scale."""

import math
from collections import deque

import cv2
import numpy as np

TONES = ("auto", "none")
PERIOD_US = 200_000  # the usual frame rates have a frame at each multiple
MEMORY_US = 8 * PERIOD_US

# The share of the pixels outside the levels, at each end: as a rule, and at most.
_TAIL, _MOST_CLIPPED = 0.005, 0.05
_SAMPLES = 16_000
# The distance between the levels, before and after. So little as noise makes is not widened.
_SPREAD, _SHOWN_SPREAD = (0, 0.12, 0.3, 0.92, 1), (0, 0.12, 0.92, 0.92, 1)
_OWN_WEIGHT = 0.25


def tone_map(intensity: np.ndarray) -> np.ndarray:
    """(H, W) uint8 from one float32 picture, judged alone."""
    return ToneMap()(intensity, 0)


class ToneMap:
    """Tone mapping for the pictures of one stream, with levels that change slowly.

    The levels are mostly those of the first picture in each recent `PERIOD_US`. Given one at the
    start of every period, the result does not depend on which other pictures are mapped.

    Args:
        tone: "auto" spreads the picture over the grey scale; "none" keeps its values.
        contrast: a further gain about mid-grey.
        gamma: above 1 brightens the shadows.
        origin_us: when the first period starts; by default at the first picture.
    """

    def __init__(
        self,
        tone: str = "auto",
        contrast: float = 1,
        gamma: float = 1,
        bits: int = 8,
        origin_us: int | None = None,
    ) -> None:
        if tone not in TONES:
            raise ValueError(f"unknown tone {tone!r}; choose from {', '.join(TONES)}")
        for name, value in {"contrast": contrast, "gamma": gamma}.items():
            if not 0 < value < math.inf:
                raise ValueError(f"the {name} must be a number above 0, not {value}")
        if bits not in (8, 16):
            raise ValueError(f"frames have 8 or 16 bits, not {bits}")
        self.tone, self.contrast, self.gamma, self.bits = tone, contrast, gamma, bits
        self._origin_us, self._period = origin_us, 0
        self._recent: deque[tuple[int, np.ndarray]] = deque(maxlen=MEMORY_US // PERIOD_US + 1)

    def __call__(self, intensity: np.ndarray, t_us: int) -> np.ndarray:
        """(H, W) uint8 or uint16 from the float32 picture at `t_us`."""
        middle, gain = 0.5, self.contrast
        if self.tone == "auto":
            dark, bright = self.levels(intensity, t_us)
            middle, spread = (dark + bright) / 2, max(bright - dark, 1e-3)
            gain *= float(np.interp(spread, _SPREAD, _SHOWN_SPREAD)) / spread
        offset = 0.5 - gain * middle
        if self.gamma != 1:
            intensity = cv2.pow((gain * intensity + offset).clip(0, 1), 1 / self.gamma)
            gain, offset = 1, 0
        white, depth = (255, cv2.CV_8U) if self.bits == 8 else (65535, cv2.CV_16U)
        return cv2.addWeighted(intensity, white * gain, intensity, 0, white * offset, dtype=depth)

    def levels(self, intensity: np.ndarray, t_us: int) -> list[float]:
        """Take note of this picture, and return the dark and the bright level at its time."""
        own, bounds = _quantiles(intensity, _TAIL, _MOST_CLIPPED)
        if self._origin_us is None:
            self._origin_us = t_us
        period = max(0, (t_us - self._origin_us) // PERIOD_US)
        if period != self._period:
            self._period = period
            self._recent.append((t_us, own))
        # A picture's weight rises from nothing and falls to nothing, so that no level jumps.
        ages_us = [t_us - then_us for then_us, _ in self._recent]
        weights = np.interp(ages_us, (0, PERIOD_US, MEMORY_US), (0, 1, 0))
        levels = [own, *(levels for _, levels in self._recent)]
        dark, bright = np.average(levels, axis=0, weights=[_OWN_WEIGHT, *weights])
        return [float(min(dark, bounds[0])), float(max(bright, bounds[1]))]


def _quantiles(intensity: np.ndarray, *tails: float) -> list[np.ndarray]:
    """For each share, the low and the high level that leave it outside."""
    step = math.isqrt(intensity.size // _SAMPLES) | 1  # odd, to meet every site of a Bayer filter
    ordered = np.sort(intensity[::step, ::step], axis=None)
    counts = (int(tail * len(ordered)) for tail in tails)
    return [ordered[[count, -1 - count]] for count in counts]
