"""Events drawn as a picture, beside or over their reconstruction."""

import cv2
import numpy as np

from e2vid.events import Events

_LEVELS_PER_EVENT = 12.75  # ten events reach the end of a palette
_DARKER, _BRIGHTER = (214, 64, 52), (36, 98, 210)


def _by_sign(
    darker: tuple[int, ...], none: tuple[int, ...], brighter: tuple[int, ...]
) -> np.ndarray:
    return np.repeat(np.array([darker, none, brighter], np.uint8), [128, 1, 127], axis=0)[:, None]


PALETTES = {
    "on-white": _by_sign(_DARKER, (255, 255, 255), _BRIGHTER),
    "red-blue": _by_sign((255, 0, 0), (0, 0, 0), (0, 0, 255)),
    "grayscale": None,
}


class EventPicture:
    """Sums each pixel's polarities between one `take` and the next."""

    def __init__(self, width: int, height: int, palette: str = "on-white") -> None:
        self._balance = np.zeros((height, width), np.float32)
        self._palette = PALETTES[palette]

    def add(self, events: Events, weights: np.ndarray | None = None) -> None:
        signs = events.p.astype(np.float32) * 2 - 1
        if weights is not None:
            signs *= weights
        pixels = events.y.astype(np.intp) * self._balance.shape[1] + events.x
        np.add.at(self._balance.reshape(-1), pixels, signs)

    def over(self, picture: np.ndarray) -> np.ndarray:
        """(H, W, 3) RGB: a grey picture, tinted by the sums. Three events hide most of it."""
        image = cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB)
        at = np.flatnonzero(self._balance != 0)
        balance, pixels = self._balance.take(at), image.reshape(-1, 3)
        colours = np.array([_DARKER, _BRIGHTER], np.float32).take(balance > 0, axis=0)
        clear = np.float32(0.55) ** np.abs(balance)[:, None]
        pixels[at] = colours + clear * (picture.take(at)[:, None] - colours)
        return image

    def take(self) -> np.ndarray:
        """(H, W, 3) uint8 RGB, or (H, W) for the grey palette. Clears the sums."""
        balance = self._balance
        levels = cv2.addWeighted(balance, _LEVELS_PER_EVENT, balance, 0, 128, dtype=cv2.CV_8U)
        balance.fill(0)
        return levels if self._palette is None else cv2.applyColorMap(levels, self._palette)


def side_by_side(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Two uint8 pictures of one height, in colour if either is."""
    if left.ndim != right.ndim:
        left, right = (
            cv2.cvtColor(half, cv2.COLOR_GRAY2RGB) if half.ndim == 2 else half
            for half in (left, right)
        )
    return np.hstack([left, right])
