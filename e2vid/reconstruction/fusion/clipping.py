"""Detail from the events, where the frames are blank white or black."""

from typing import NamedTuple

import cv2
import numpy as np

from e2vid.reconstruction.fusion.response import Keyframe, Response

_MARGIN = (9, 9)  # smaller highlights and shadows stay as the frames have them
_SURROUND = (41, 41)
_FADING_EVENTS, _FADING_US = 10, 500_000
_MAX_DETAIL = 0.8  # in the logarithm; a hot pixel would go on for ever


class Blank(NamedTuple):
    """The areas that two frames clip alike, and what the events have shown there."""

    box: tuple[slice, slice]
    inside: np.ndarray  # in the box: from 0 to 1
    frame: np.ndarray  # in the box: the first frame
    level: np.ndarray  # (H, W): a leaky integral of the events, at the first frame

    @classmethod
    def between(cls, before: Keyframe, after: Keyframe, level: np.ndarray) -> Blank | None:
        both = before.clipped & after.clipped & (cv2.absdiff(before.image, after.image) < 128)
        square = np.ones(_MARGIN, np.uint8)
        area = cv2.erode(both.view(np.uint8), square)
        if not cv2.countNonZero(area):
            return None
        x, y, width, height = cv2.boundingRect(cv2.dilate(area, square))
        box = np.s_[y : y + height, x : x + width]
        inside = cv2.blur(area[box].astype(np.float32), _MARGIN)
        return cls(box, inside, before.image[box].astype(np.float32), level)

    def level_after(self, counts: np.ndarray, duration_us: int, response: Response) -> np.ndarray:
        """In the box."""
        counts = counts[:, *self.box]
        kept = cv2.exp((counts[0] + counts[1]) / -_FADING_EVENTS - duration_us / _FADING_US)
        return self.level[self.box] * kept + response.change(counts)

    def filled(self, picture: np.ndarray, level: np.ndarray, response: Response) -> np.ndarray:
        """Put the detail of `level` just below the frames' white, and just above their black."""
        detail = cv2.GaussianBlur(level, (3, 3), 0.6) - cv2.blur(level, _SURROUND)
        detail = detail.clip(-_MAX_DETAIL, _MAX_DETAIL)
        room = np.copysign(cv2.blur(np.abs(detail), _SURROUND), 128 - self.frame)
        shown = self.frame + (detail + room) * (self.frame + response.dark) / 2
        picture[self.box] += self.inside * (shown - picture[self.box])
        return picture
