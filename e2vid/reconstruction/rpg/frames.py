"""One frame for each of rpg_e2vid's windows."""

from collections.abc import Generator, Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from e2vid.events import Events, TimesRule
from e2vid.models.network import Network
from e2vid.models.peers import Peer
from e2vid.reconstruction.event_picture import EventPicture
from e2vid.reconstruction.hot_pixels import without_pixels
from e2vid.reconstruction.read_ahead import read_ahead
from e2vid.reconstruction.reconstructor import Reconstructor
from e2vid.reconstruction.rpg.finishing import BAYER_SITES, Finisher
from e2vid.reconstruction.rpg.settings import Settings
from e2vid.recordings.cursor import Cursor
from e2vid.recordings.recording import Recording

PREVIEW_BINS = 5
_NO_RULE = TimesRule(np.empty(0, np.int64))  # only `finish_window` ends a window


class Pictures(NamedTuple):
    events_read: int  # from the start of the file: the number in the frame's name
    image: np.ndarray
    events: np.ndarray | None


def frames(
    recording: Recording,
    network: Network,
    settings: Settings,
    hot_pixels: np.ndarray | None = None,
    device: str = "cpu",
) -> Generator[tuple[int, Pictures]]:
    """Each window's last time and pictures. A peer steps once a window; ours keep their rule."""
    width, height = recording.width, recording.height
    rule = _NO_RULE if isinstance(network, Peer) else None
    sizes = [(width, height)] + [((width + 1) // 2, (height + 1) // 2)] * 4 * settings.color
    cameras = [Reconstructor(*size, network, window_rule=rule, device=device) for size in sizes]
    finish = Finisher(settings)
    drawing = EventPicture(width, height, settings.event_display_mode)
    events_read = skipped = settings.skipevents + settings.suboffset

    with closing(read_ahead(recording)) as chunks:
        for window in _windows(Cursor(chunks), settings, width * height):
            events_read += len(window)
            events = without_pixels(window, hot_pixels)
            if settings.flip:
                events = Events(width - 1 - events.x, height - 1 - events.y, events.t, events.p)
            parts = [events, *(_bayer_parts(events) if settings.color else ())]
            for camera, part in zip(cameras, parts, strict=True):
                if settings.no_recurrent:
                    camera.reset()
                camera.push(part)
                if rule:
                    camera.finish_window()
            grey, *bayer = (camera.intensity() for camera in cameras)
            preview = None
            if settings.show_events:
                drawing.add(events, _share_in_last_bins(events.t, settings.num_bins_to_show))
                preview = drawing.take()
            yield int(window.t[-1]), Pictures(events_read, finish(grey, bayer), preview)
    if events_read == skipped:
        raise ValueError(f"{recording.path}: holds no events after the {skipped} to skip")


def _windows(cursor: Cursor, settings: Settings, pixels: int) -> Iterator[Events]:
    """A fixed duration ends with the first event past it, and the next is timed from there."""
    count = settings.window_size or max(1, int(pixels * settings.num_events_per_pixel))
    cursor.skip(count=settings.skipevents + settings.suboffset)
    start_us = cursor.next_us or 0
    while cursor.next_us is not None:
        if settings.fixed_duration:
            end_us = start_us + int(settings.window_duration * 1000)
            yield Events.concatenate([*cursor.read(end_us), *cursor.read(count=1)])
        else:
            yield Events.concatenate([*cursor.read(count=count)])
        start_us = cursor.last_us


def _bayer_parts(events: Events) -> Iterator[Events]:
    for x, y in BAYER_SITES:
        part = events[(events.x % 2 == x) & (events.y % 2 == y)]
        yield Events(part.x // 2, part.y // 2, part.t, part.p)


def _share_in_last_bins(t: np.ndarray, bins: int) -> np.ndarray | None:
    """How much of each event a voxel grid would put in its last `bins` bins."""
    if bins <= 0 or not len(t):
        return None
    position = (t - t[0]) * ((PREVIEW_BINS - 1) / max(1, t[-1] - t[0]))
    return np.clip(position - (PREVIEW_BINS - 1 - bins), 0, 1)
