"""The event-based double integral (Pan et al., CVPR 2019)."""

import cv2
import numpy as np

from e2vid.reconstruction.fusion.response import MAX_CHANGE, Keyframe, Response
from e2vid.recordings.cursor import Cursor

_SLICE_US, _MAX_SLICES = 4000, 12  # for each half of the exposure


def deblurred(frame: Keyframe, events: Cursor, response: Response) -> np.ndarray:
    """(H, W) float32 grey levels at the middle of the exposure.

    A frame is the mean of the sharp pictures in its exposure, and the events tell each one's
    ratio to the first. `events` must not have passed the start of the exposure.
    """
    image = frame.image.astype(np.float32)
    if not frame.exposure_us:
        return image
    slices = min(-(-frame.exposure_us // (2 * _SLICE_US)), _MAX_SLICES)
    steps = np.array([-response.off, response.on], np.float32)
    level = np.zeros(image.size, np.float32)
    ratio, mean_ratio = np.ones((2, image.size), np.float32)
    events.skip(frame.start_us + response.delay_us)
    for index in range(1, 2 * slices + 1):
        end_us = frame.start_us + frame.exposure_us * index // (2 * slices)
        for run in events.read(end_us + response.delay_us):
            pixels = run.y * np.intp(image.shape[1]) + run.x
            np.add.at(level, pixels, steps.take(run.p))
            # A pixel that is listed twice is assigned twice, with the same value.
            now = np.exp(level.take(pixels).clip(-MAX_CHANGE, MAX_CHANGE))
            mean_ratio[pixels] += (now - ratio.take(pixels)) * (1 - (index - 0.5) / (2 * slices))
            ratio[pixels] = now
        if index == slices:
            middle = ratio.copy()
    correction = cv2.log((middle / mean_ratio).reshape(image.shape))
    return response.applied(image, response.denoised(correction))
