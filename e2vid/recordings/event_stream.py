"""Event Stream (`.es`) files, decoded by faery."""

import os
import struct
from collections.abc import Iterator

from faery.extension import es

from e2vid.recordings.reader import Batch, Reader


class EventStreamReader(Reader):
    format = "Event Stream"

    def _open(self) -> tuple[int, int] | None:
        with es.Decoder(self.path, 0) as decoder:
            if decoder.event_type not in ("dvs", "atis"):
                raise ValueError(f"holds {decoder.event_type} events, not brightness changes")
            return decoder.dimensions

    def _batches(self) -> Iterator[Batch]:
        last = None
        with es.Decoder(self.path, 0) as decoder:
            for packet in decoder:
                last = packet[-1] if len(packet) else last
                events = packet[~packet["exposure"]] if decoder.event_type == "atis" else packet
                polarity = events["polarity" if decoder.event_type == "atis" else "on"]
                # The format counts rows from the bottom.
                y = self.height - 1 - events["y"]
                yield Batch(events["x"].copy(), y, events["t"].copy(), polarity.copy())
        if last is not None and not self._ends_with(struct.pack("<HH", last["x"], last["y"])):
            self._notice("cut off in mid-write; the last event is incomplete and was left out")

    def _ends_with(self, coordinates: bytes) -> bool:
        with self.path.open("rb") as file:
            file.seek(-min(1 << 16, self.path.stat().st_size), os.SEEK_END)
            tail = file.read().rstrip(b"\xfc\xfd\xfe\xff")  # bytes that only let time pass
        return len(tail) < len(coordinates) or tail.endswith(coordinates)
