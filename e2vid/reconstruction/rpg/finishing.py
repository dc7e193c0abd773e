"""From the network's picture to the saved one: sharpening, contrast and colour."""

from collections import deque
from collections.abc import Sequence

import cv2
import numpy as np
from scipy.special import ndtr

from e2vid.reconstruction.rpg.settings import Settings

BAYER_SITES = ((0, 0), (1, 0), (0, 1), (1, 1))  # x, y of red, green, white and blue


class Finisher:
    """Remembers the range of recent frames, for `auto_hdr`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._taps = blur_taps(settings.unsharp_mask_sigma)
        self._ranges: deque[tuple[float, float]] = deque(
            maxlen=settings.auto_hdr_median_filter_size + 1
        )

    def __call__(self, grey: np.ndarray, bayer: Sequence[np.ndarray] = ()) -> np.ndarray:
        """(H, W) uint8 from float32 intensity; RGB, given a half-size one for each Bayer site."""
        image = self._toned(grey)
        if bayer:
            image = _coloured(image, [self._toned(site) for site in bayer])
        if sigma := 25 * self._settings.bilateral_filter_sigma:
            image = cv2.bilateralFilter(image, 5, sigma, sigma)
        return image

    def _toned(self, intensity: np.ndarray) -> np.ndarray:
        settings = self._settings
        if (amount := settings.unsharp_mask_amount) > 0:
            blurred = cv2.sepFilter2D(intensity, -1, self._taps, self._taps)
            intensity = cv2.addWeighted(intensity, 1 + amount, blurred, -amount, 0)
        low, high = settings.Imin, settings.Imax
        # Not in colour, where each site would get a range of its own.
        if settings.auto_hdr and not settings.color:
            self._ranges.append((intensity.min().clip(0, 0.45), intensity.max().clip(0.55, 1)))
            low, high = np.median(self._ranges, axis=0).tolist()
        return ((intensity - low) * (255 / (high - low))).clip(0, 255).astype(np.uint8)


def blur_taps(sigma: float) -> np.ndarray:
    """rpg_e2vid's taps: roots of the normal's mass in five bins. A larger sigma is narrower."""
    reach = 1.2 * sigma + 0.1
    taps = np.sqrt(np.diff(ndtr(np.linspace(-reach, reach, 6))))
    return taps / taps.sum()


def _coloured(grey: np.ndarray, bayer: Sequence[np.ndarray]) -> np.ndarray:
    """The hue of the half-size pictures under the lightness of the full-size one."""
    red, green, white, blue = (
        cv2.warpAffine(
            site,
            np.array([[2.0, 0, x], [0, 2.0, y]]),
            (grey.shape[1], grey.shape[0]),
            borderMode=cv2.BORDER_REPLICATE,
        )
        for site, (x, y) in zip(bayer, BAYER_SITES, strict=True)
    )
    rgb = cv2.merge([red, cv2.addWeighted(green, 0.5, white, 0.5, 0), blue])
    lab = cv2.cvtColor(rgb, cv2.COLOR_RGB2LAB)
    lab[..., 0] = grey
    return cv2.cvtColor(lab, cv2.COLOR_LAB2RGB)
