"""AEDAT 4: a header, LZ4 packets and an index, each a FlatBuffers table."""

import heapq
import logging
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import flatbuffers
import lz4.frame
import numpy as np

from e2vid.events import Events
from e2vid.recordings.formats.aedat.aedat4 import EVENT, FALLING, MAGIC, RISING
from e2vid.recordings.recording import STANDARD_GRAVITY, Recording
from e2vid.recordings.writers.packets import Packet, packets

_STREAMS = {"events": "EVTS", "frames": "FRME", "imu": "IMUS", "triggers": "TRIG"}
_LZ4 = 1

logger = logging.getLogger(__name__)


class _Buffer(flatbuffers.Builder):
    def table(self, *fields: tuple[str, Any]) -> int:
        """From each field's type, as the builder names it, and value, in the schema's order."""
        self.StartObject(len(fields))
        for slot, (kind, value) in enumerate(fields):
            getattr(self, f"Prepend{kind}Slot")(slot, value, None)
        return self.EndObject()

    def list_of(self, tables: Iterable[int]) -> int:
        """A table whose one field is a vector of these."""
        offsets = list(tables)
        self.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self.PrependUOffsetTRelative(offset)
        return self.table(("UOffsetTRelative", self.EndVector()))

    def packed(self, root: int, identifier: str) -> bytes:
        self.FinishSizePrefixed(root, identifier.encode())
        return bytes(self.Output())


def write_aedat4(path: Path, recording: Recording) -> int:
    triggers = np.sort(recording.triggers(), order="t")
    if triggers["channel"].any():
        logger.warning("AEDAT 4 has one trigger channel; all triggers are written to it")
    signals = (Packet(int(row["t"]), "triggers", row) for row in triggers)
    held = [True, next(recording.frames(), None), any(map(len, recording.imu())), len(triggers)]
    kinds = [kind for kind, is_held in zip(_STREAMS, held, strict=True) if is_held]
    description = _description(kinds, recording.width, recording.height)
    index, entries, count = _Buffer(), [], 0
    with path.open("wb") as file:
        file.write(_header(description, -1))
        for packet in heapq.merge(packets(recording), signals, key=lambda packet: packet.end_us):
            buffer = _Buffer()
            root, times_us = _PACKERS[packet.kind](buffer, packet)
            if times_us[0] < 0:
                raise ValueError("AEDAT 4 holds no times before 0")
            data = lz4.frame.compress(buffer.packed(root, _STREAMS[packet.kind]))
            stream_and_size = struct.pack("<ii", kinds.index(packet.kind), len(data))
            file.write(stream_and_size)
            # A struct of two int32 lies in its table as one int64 does.
            entry = file.tell(), *struct.unpack("<q", stream_and_size), len(times_us)
            numbers = (*entry, int(times_us[0]), int(times_us[-1]))
            entries.append(index.table(*(("Int64", number) for number in numbers)))
            file.write(data)
            count += len(times_us) * (packet.kind == "events")
        index_at = file.tell()
        file.write(lz4.frame.compress(index.packed(index.list_of(entries), "FTAB")))
        file.seek(0)
        file.write(_header(description, index_at))
    return count


def _header(description: bytes, index_at: int) -> bytes:
    buffer = _Buffer()
    text = buffer.CreateString(description)
    root = buffer.table(("Int32", _LZ4), ("Int64", index_at), ("UOffsetTRelative", text))
    return MAGIC + buffer.packed(root, "IOHE")


def _description(kinds: list[str], width: int, height: int) -> bytes:
    def node(parent: ElementTree.Element, name: str, **values: int | str) -> ElementTree.Element:
        path = f"{parent.get('path', '/')}{name}/"
        child = ElementTree.SubElement(parent, "node", name=name, path=path)
        for key, value in values.items():
            kind = "int" if isinstance(value, int) else "string"
            ElementTree.SubElement(child, "attr", key=key, type=kind).text = str(value)
        return child

    root = ElementTree.Element("dv", version="2.0")
    streams = node(root, "outInfo")
    for number, kind in enumerate(kinds):
        stream = node(
            streams,
            str(number),
            compression="LZ4",
            originalModuleName="e2vid",
            originalOutputName=kind,
            typeDescription=kind,
            typeIdentifier=_STREAMS[kind],
        )
        size = {"sizeX": int(width), "sizeY": int(height)} if kind in ("events", "frames") else {}
        node(stream, "info", **size, source="camera")
    return ElementTree.tostring(root)


def _events(buffer: _Buffer, packet: Packet) -> tuple[int, Any]:
    events: Events = packet.content
    records = np.zeros(len(events), EVENT)
    records["x"], records["y"], records["t"], records["p"] = events.columns
    vector = buffer.CreateNumpyVector(records.view("<i8"))
    struct.pack_into("<I", buffer.Bytes, buffer.Head(), len(events))  # it counted two for each
    return buffer.table(("UOffsetTRelative", vector)), events.t


def _frame(buffer: _Buffer, packet: Packet) -> tuple[int, Any]:
    image, exposure_us = packet.content
    start_us = packet.end_us - exposure_us // 2
    pixels = buffer.CreateByteVector(image.tobytes())
    # The stamp, then the start and the end of the frame and of its exposure.
    times = [("Int64", t_us) for t_us in (start_us, *[start_us, start_us + exposure_us] * 2)]
    layout = [("Int8", 0), *(("Int16", n) for n in (*image.shape[::-1], 0, 0))]
    root = buffer.table(*times, *layout, ("UOffsetTRelative", pixels), ("Int64", exposure_us))
    return root, [start_us]


def _imu(buffer: _Buffer, packet: Packet) -> tuple[int, Any]:
    samples = packet.content
    g, degrees = samples["acceleration"] / STANDARD_GRAVITY, np.degrees(samples["angular_velocity"])
    readings = np.hstack([np.zeros((len(g), 1)), g, degrees])  # the first is the temperature
    tables = (
        buffer.table(("Int64", t_us), *(("Float32", value) for value in row))
        for t_us, row in zip(samples["t"].tolist(), readings.tolist(), strict=True)
    )
    return buffer.list_of(tables), samples["t"]


def _trigger(buffer: _Buffer, packet: Packet) -> tuple[int, Any]:
    edge = RISING if packet.content["rising"] else FALLING
    return buffer.list_of([buffer.table(("Int64", packet.end_us), ("Int8", edge))]), [packet.end_us]


_PACKERS = {"events": _events, "frames": _frame, "imu": _imu, "triggers": _trigger}
