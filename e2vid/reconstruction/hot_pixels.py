"""Pixels that fire whatever the scene does."""

from pathlib import Path

import numpy as np

from e2vid.events import Events
from e2vid.recordings.lists import read_pixel_mask
from e2vid.recordings.recording import Recording

SURVEY_US = 10_000_000
MIN_EVENTS = 50
MIN_RATIO_TO_NEIGHBOURS = 10


def hot_pixel_mask(hot_pixels: str | Path | np.ndarray, recording: Recording) -> np.ndarray:
    """(H, W) bool from "auto", a file of `x,y` lines, or an array that is non-zero where hot."""
    if not isinstance(hot_pixels, np.ndarray):
        if hot_pixels == "auto":
            return find_hot_pixels(recording)
        return read_pixel_mask(hot_pixels, recording.width, recording.height)
    if hot_pixels.shape != (recording.height, recording.width):
        raise ValueError(
            f"the hot-pixel mask has shape {hot_pixels.shape}, "
            f"not the sensor's {(recording.height, recording.width)}"
        )
    return hot_pixels != 0


def find_hot_pixels(recording: Recording) -> np.ndarray:
    """(H, W) bool: pixels far busier than their neighbours at the start of the recording."""
    from scipy import ndimage  # here, to spare other runs its import

    counts = np.zeros((recording.height, recording.width), np.int64)
    end_us = None
    for events in recording.chunks():
        end_us = int(events.t[0]) + SURVEY_US if end_us is None else end_us
        surveyed = events[: events.count_until(end_us)]
        np.add.at(counts.reshape(-1), surveyed.y.astype(np.intp) * recording.width + surveyed.x, 1)
        if len(surveyed) < len(events):
            break
    # The third busiest of 3x3: a pair of hot pixels stands out from it, a flickering line does not.
    typical = ndimage.rank_filter(counts, -3, size=3, mode="mirror")
    return (counts >= MIN_EVENTS) & (counts > MIN_RATIO_TO_NEIGHBOURS * typical)


def without_pixels(events: Events, mask: np.ndarray | None) -> Events:
    return events if mask is None else events[~mask[events.y, events.x]]
