"""Prophesee's `.raw`, encoded as EVT 2."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from e2vid.recordings.formats.prophesee.evt import EXT_TRIGGER, TIME_HIGH
from e2vid.recordings.recording import Recording

_MAX_SIDE, _TIME_BITS, _LOW_BITS = 2048, 34, 6

logger = logging.getLogger(__name__)


def write_evt2(path: Path, recording: Recording) -> int:
    width, height = recording.width, recording.height
    if max(width, height) > _MAX_SIDE:
        raise ValueError(f"a .raw file holds up to {_MAX_SIDE} pixels a side, not {width}x{height}")
    header = "evt 2.0", f"format EVT2;height={height};width={width}", f"geometry {width}x{height}"
    count, shift_us = 0, None
    with path.open("wb") as file:
        file.write("".join(f"% {line}\n" for line in (*header, "end")).encode())
        for t, words in _timeless_words(recording):
            if shift_us is None:
                shift_us = 0 if 0 <= t[0] < 2 ** (_TIME_BITS - 1) else int(t[0]) // 10**6 * 10**6
            high, low = np.divmod(t - shift_us, 1 << _LOW_BITS)
            if high[-1] >> _TIME_BITS - _LOW_BITS:
                raise ValueError("a .raw file's clock ends at 4.7 hours; take a part with --end")
            changes = np.flatnonzero(np.diff(high, prepend=-1))
            timed = np.insert(words | low << 22, changes, TIME_HIGH << 28 | high[changes])
            file.write(timed.astype("<u4").data)
            count += int(np.count_nonzero(words >> 28 != EXT_TRIGGER))
    if shift_us:
        logger.warning("a .raw file's clock starts at 0; its times are %d s less", shift_us / 1e6)
    return count


def _timeless_words(recording: Recording) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Runs of times, and the int64 word of each one's event or trigger."""
    triggers = np.sort(recording.triggers(), order="t")
    trigger_t = triggers["t"]
    edges = (
        EXT_TRIGGER << 28 | (triggers["channel"].astype(np.int64) & 31) << 8 | triggers["rising"]
    )
    for events in recording.chunks():
        words = events.p.astype(np.int64) << 28 | events.x.astype(np.int64) << 11 | events.y
        due = np.searchsorted(trigger_t, events.t[-1])
        places = np.searchsorted(events.t, trigger_t[:due])
        yield np.insert(events.t, places, trigger_t[:due]), np.insert(words, places, edges[:due])
        trigger_t, edges = trigger_t[due:], edges[due:]
    if len(edges):
        yield trigger_t, edges
