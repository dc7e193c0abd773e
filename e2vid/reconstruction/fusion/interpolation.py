"""The picture between two sharp frames.

Integrating the events gives a picture that is right in outline and grainy. Warping the frames onto
that one gives a clean picture, except where something is hidden or moves too fast. Each pixel takes
the two in proportion to how far they can be trusted. Pictures are (H, W) float32 grey levels.
"""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import NamedTuple

import cv2
import numpy as np

from e2vid.reconstruction.fusion.response import Response

_SHRINK, _MIN_FLOW_SIDE = 4, 16
_STEADY_PX = 0.3  # a smaller departure from steady motion is mostly the events' noise
_TIME_AS_EVENTS = 1  # the time between two frames adds as much doubt as this many events
_EVENT_ERROR = 0.55  # in thresholds
_QUIET_AS_EVENTS = 0.06
_SURPRISE = 5  # a squared difference of this many variances is no longer the events' noise


class Side(NamedTuple):
    """A frame, and what the events did between it and the moment wanted, in the order of time."""

    image: np.ndarray
    change: np.ndarray  # of the logarithm
    activity: np.ndarray  # the number of events, slightly blurred

    @classmethod
    def of(cls, image: np.ndarray, counts: np.ndarray, response: Response) -> Side:
        return cls(
            image, response.change(counts), cv2.GaussianBlur(counts[0] + counts[1], (3, 3), 0.6)
        )


def interpolation(
    before: Side, after: Side, share: float, response: Response, worker: Executor
) -> Callable[[], np.ndarray]:
    """Begins the picture at `share` of the time between the frames. Call the result to finish.

    Only the warping goes to `worker`: the many short steps would just contend for Python's lock.
    """
    # Each event adds doubt, so the frame with fewer events on its side counts for more.
    activity = before.activity + after.activity + _TIME_AS_EVENTS
    weight = (before.activity + _TIME_AS_EVENTS * share) / activity
    gap = cv2.log((after.image + response.dark) / (before.image + response.dark))
    change = response.denoised(before.change - weight * (before.change + after.change))
    from_events = response.applied(before.image, change + weight * gap)

    small_guide = _shrunk(from_events)
    warping = worker.submit(_warped, before.image, after.image, small_guide, share)
    step = (small_guide + response.dark) * (_EVENT_ERROR * (response.on + response.off) / 2)
    events_doubt = step * step * (_shrunk(after.activity * weight) + _QUIET_AS_EVENTS) + 1e-3
    return lambda: _blended(from_events, events_doubt, warping.result(), share)


def _blended(
    from_events: np.ndarray, events_doubt: np.ndarray, warped: list[np.ndarray], share: float
) -> np.ndarray:
    earlier, later = warped
    from_frames = cv2.addWeighted(earlier, 1 - share, later, share, 0)
    difference = from_events - from_frames
    # The frames are wrong where they disagree, and where the events saw what neither of them did.
    frames_doubt = 1.4 * share * (1 - share) * _shrunk(np.square(earlier - later))
    frames_doubt += np.maximum(_shrunk(np.square(difference)) - _SURPRISE * events_doubt, 0)
    trust = _enlarged(frames_doubt / (frames_doubt + events_doubt), difference.shape)
    return from_frames + trust * difference


def _warped(
    before: np.ndarray, after: np.ndarray, small_guide: np.ndarray, share: float
) -> list[np.ndarray]:
    """Both frames, moved to where things are in the guide."""
    height, width = small_guide.shape
    padding = 0, max(0, _MIN_FLOW_SIDE - height), 0, max(0, _MIN_FLOW_SIDE - width)
    guide, *frames = (
        cv2.copyMakeBorder(cv2.convertScaleAbs(small), *padding, cv2.BORDER_REPLICATE)
        for small in (small_guide, _shrunk(before), _shrunk(after))
    )
    dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    dis.setFinestScale(0)
    dis.setPatchStride(5)
    dis.setGradientDescentIterations(6)
    dis.setUseMeanNormalization(False)
    back, ahead = (dis.calc(guide, frame, None)[:height, :width] * _SHRINK for frame in frames)  # type: ignore[call-overload]

    travel, departure = ahead - back, (1 - share) * back + share * ahead
    squared = np.square(departure[..., :1]) + np.square(departure[..., 1:])
    departure *= squared / (squared + _STEADY_PX**2)
    return [
        _moved(before, departure - share * travel, 1 - share),
        _moved(after, departure + (1 - share) * travel, share),
    ]


def _moved(frame: np.ndarray, small_flow: np.ndarray, weight: float) -> np.ndarray:
    # Cubic takes three times as long, and the blur of linear hardly shows at a small weight.
    how = (cv2.INTER_CUBIC if weight >= 0.4 else cv2.INTER_LINEAR) | cv2.WARP_RELATIVE_MAP
    flow = cv2.resize(small_flow, frame.shape[::-1])
    return cv2.remap(frame, flow, None, how, None, cv2.BORDER_REPLICATE)  # type: ignore[call-overload]


def _shrunk(values: np.ndarray) -> np.ndarray:
    """Local means, at every `_SHRINK`th pixel."""
    return cv2.pyrDown(cv2.pyrDown(values))


def _enlarged(small: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    half = cv2.pyrUp(small, dstsize=((shape[1] + 1) // 2, (shape[0] + 1) // 2))
    return cv2.resize(half, shape[::-1])
