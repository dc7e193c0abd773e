"""AEDAT 4, from iniVation's DV software, decoded by faery."""

from collections.abc import Iterator
from typing import Any

from faery.extension import aedat

from e2vid.recordings.reader import Batch, InterleavedReader
from e2vid.recordings.recording import Frame


class Aedat4Reader(InterleavedReader):
    format = "AEDAT 4"

    def _open(self) -> tuple[int, int] | None:
        with aedat.Decoder(self.path) as decoder:
            tracks = decoder.tracks()
        self._tracks = {track.data_type: track for track in tracks}
        return self._tracks["events"].dimensions

    def _packets(self, *kinds: str) -> Iterator[tuple[str, Any]]:
        with aedat.Decoder(self.path) as decoder:
            for track, packet in decoder:
                if track.data_type in kinds:
                    yield track.data_type, packet

    def _decode(self) -> Iterator[Batch]:
        for _, packet in self._packets("events"):
            yield Batch(packet["x"], packet["y"], packet["t"], packet["on"])

    def _frames(self) -> Iterator[Frame]:
        for _, frame in self._packets("frame"):
            yield Frame((frame.exposure_start_t + frame.exposure_end_t) // 2, frame.pixels)
