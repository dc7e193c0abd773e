"""Event Stream (`.es`) files, decoded by faery."""

import os
import struct
import sys
from collections.abc import Iterator

import numpy as np
from faery.extension import es

from e2vid.recordings.reader import Batch, Reader

_EVENT_BYTES = 5


class EventStreamReader(Reader):
    format = "Event Stream"

    def _open(self) -> tuple[int, int] | None:
        with es.Decoder(self.path, 0) as decoder:
            if decoder.event_type not in ("dvs", "atis"):
                raise ValueError(f"holds {decoder.event_type} events, not brightness changes")
            self._is_atis = decoder.event_type == "atis"
            return decoder.dimensions

    def _packets(self) -> Iterator[np.ndarray]:
        with es.Decoder(self.path, 0) as decoder:
            yield from filter(len, decoder)

    def _batches(self) -> Iterator[Batch]:
        left, last = sys.maxsize, None
        with self._written_part() as file:
            if file.zeros:
                left = max(0, sum(map(len, self._packets())) - file.zeros // _EVENT_BYTES - 1)
        for packet in self._packets():
            events, last = packet[:left], packet[-1]
            left -= len(events)
            if self._is_atis:
                events = events[~events["exposure"]]
            polarity = events["polarity" if self._is_atis else "on"]
            y = self.height - 1 - events["y"]  # the format counts rows from the bottom
            yield Batch(events["x"].copy(), y, events["t"].copy(), polarity.copy())
        if last is not None and not self._ends_with(struct.pack("<HH", last["x"], last["y"])):
            self._notice_cut("the last event is incomplete and was left out")

    def _ends_with(self, coordinates: bytes) -> bool:
        with self.path.open("rb") as file:
            file.seek(-min(1 << 16, self.path.stat().st_size), os.SEEK_END)
            tail = file.read().rstrip(b"\xfc\xfd\xfe\xff")  # bytes that only let time pass
        return len(tail) < len(coordinates) or tail.endswith(coordinates)
