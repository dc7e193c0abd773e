"""The ROS messages that event cameras publish, unpacked without a Python object for each event."""

import struct
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from e2vid.recordings.formats.prophesee import evt
from e2vid.recordings.reader import Batch, joined
from e2vid.recordings.recording import IMU, Frame
from e2vid.recordings.time_units import to_microseconds
from e2vid.recordings.wrapping import WrappingClock

_NUMBERS = {kind: struct.Struct(f"<{kind}") for kind in "BIQd"}
_STAMP = struct.Struct("<III")  # seconds, nanoseconds, and the length of the frame's name
_SEQ = _NUMBERS["I"]
_SIZE = struct.Struct("<II")
ROS1_EVENT = np.dtype([("x", "<u2"), ("y", "<u2"), ("s", "<u4"), ("ns", "<u4"), ("p", "u1")])
# In CDR, alignment puts each x and y just after the previous polarity.
CDR_EVENT = np.dtype(
    [("x", "<u2"), ("y", "<u2"), ("", "V2"), ("s", "<i4"), ("ns", "<u4"), ("p", "u1"), ("", "V1")]
)
_MONO_EVENT = np.dtype([("ns", "<u4"), ("x", "<u2"), ("y_and_p", "<u2")])
# libcaer_cmp is EVT 3 with other type numbers, and with x and y exchanged.
_AS_EVT3 = np.array(
    [evt.TIME_HIGH, evt.TIME_LOW, evt.ADDR_Y, evt.ADDR_X, evt.VECT_BASE_X, evt.VECT_8] + [15] * 10,
    np.uint16,
)
_CHANNELS = {"mono": 1, "bayer": 1, "8uc1": 1, "16uc1": 1, "8uc3": 3, "bgra": 4, "rgba": 4}
_CHANNELS |= {"bgr": 3, "rgb": 3}


class Message:
    """Reads the fields of a stamped message in turn, from ROS 1's layout or ROS 2's CDR."""

    def __init__(self, data: bytes, cdr: bool, sized: bool = True) -> None:
        if cdr and data[:2] != b"\0\1":
            raise ValueError("a message is not little-endian CDR")
        self._data = memoryview(data)[4:]  # past CDR's marker, or ROS 1's sequence number
        self.cdr = cdr
        self.seq = 0 if cdr else _SEQ.unpack_from(data)[0]  # an event packet has its own
        self._seconds, self._nanoseconds, name_length = _STAMP.unpack_from(self._data)
        self._at = _STAMP.size + name_length
        if sized:  # as events and pictures are
            start = self._at + (-name_length % 4 if cdr else 0)
            self.height, self.width = _SIZE.unpack_from(self._data, start)
            self._at = start + _SIZE.size

    @property
    def t_us(self) -> int:
        return self._seconds * 10**6 + (self._nanoseconds + 500) // 1000

    def number(self, kind: str) -> int:
        layout = _NUMBERS[kind]
        start = self._at + (-self._at % layout.size if self.cdr else 0)
        self._at = start + layout.size
        return layout.unpack_from(self._data, start)[0]

    def block(self, size: int | None = None) -> memoryview:
        size = self.number("I") if size is None else size
        self._at += size
        if self._at > len(self._data):
            raise ValueError(f"the message of {self.t_us / 1e6:.6f} s is shorter than it claims")
        return self._data[self._at - size : self._at]


def _text(block: memoryview) -> str:
    return bytes(block).rstrip(b"\0").decode(errors="replace")


def event_arrays(messages: Iterable[Message], cdr: bool) -> Iterator[Batch]:
    """dvs_msgs/EventArray, and its copies in other drivers."""
    dtype = CDR_EVENT if cdr else ROS1_EVENT

    def records(message: Message) -> bytes | memoryview:
        count = message.number("I")
        if cdr and count:
            block = message.block(16 * count - 3)
            return b"".join((block[:4], b"\0\0", block[4:], b"\0"))
        return message.block(dtype.itemsize * count)

    for events in joined(map(records, messages), dtype):
        t = events["s"] * np.int64(10**6) + (events["ns"] + 500) // 1000
        yield Batch(events["x"].copy(), events["y"].copy(), t, events["p"].copy())


class _Packet(NamedTuple):
    time_base: int
    encoding: memoryview
    payload: memoryview


def _packet(message: Message) -> _Packet:
    message.seq, time_base, encoding = message.number("Q"), message.number("Q"), message.block()
    if message.number("B"):
        raise ValueError("big-endian event packets are not read")
    return _Packet(time_base, encoding, message.block())


def packet_encoding(message: Message) -> str:
    return _text(_packet(message).encoding)


def packet_decoder(
    encoding: str, on_gap: Callable[[str], None]
) -> Callable[[bytes | memoryview, int], Batch]:
    """What decodes one stream's packets in turn, from each one's payload and time base."""
    if encoding == "evt3":
        decoder = evt.Evt3Decoder(on_gap)
        return lambda payload, _: decoder.decode(np.frombuffer(payload, "<u2"))
    if encoding not in _SELF_CONTAINED:
        known = ", ".join(["evt3", *_SELF_CONTAINED])
        raise ValueError(f"event packets are encoded as {encoding}, which is none of {known}")
    return _SELF_CONTAINED[encoding]


def event_packets(
    messages: Iterable[Message], encoding: str, on_gap: Callable[[str], None]
) -> Iterator[Batch]:
    """event_camera_msgs/EventPacket."""
    decode, packets = packet_decoder(encoding, on_gap), map(_packet, messages)
    if encoding == "evt3":
        runs = joined((packet.payload for packet in packets), np.dtype("<u2"))
        return (decode(words.data, 0) for words in runs)
    return (decode(packet.payload, packet.time_base) for packet in packets)


def clock_offset_us(messages: Iterable[Message]) -> int:
    """ROS time minus the sensor's, from the first `evt3` packet with an event."""
    decode = packet_decoder("evt3", lambda _: None)
    for message in messages:
        if len(t := decode(_packet(message).payload, 0).t):
            return message.t_us - int(t[0]) if message.t_us else 0
    return 0


def _libcaer(payload: bytes | memoryview, time_base: int) -> Batch:
    address, stamp = np.frombuffer(payload, "<u4").reshape(-1, 2).T.copy()
    t = WrappingClock(31).unwrap(stamp) + (time_base + 500) // 1000
    return Batch(address >> 17, address >> 2 & 0x7FFF, t, address >> 1 & 1)


def _libcaer_cmp(payload: bytes | memoryview, time_base: int) -> Batch:
    words = np.frombuffer(payload, "<u2")
    start = np.array([evt.TIME_HIGH << 12], np.uint16)  # each packet counts from its time base
    words = np.concatenate([start, _AS_EVT3.take(words >> 12) << 12 | words & 0xFFF])
    y, x, t, p, *_ = evt.Evt3Decoder().decode(words)
    return Batch(x, y, t + (time_base + 500) // 1000, p)


def _mono(payload: bytes | memoryview, time_base: int) -> Batch:
    events = np.frombuffer(payload, _MONO_EVENT)
    t = to_microseconds(events["ns"] + np.uint64(time_base), "ns")
    return Batch(events["x"], events["y_and_p"] & 0x7FFF, t, events["y_and_p"] >> 15)


_SELF_CONTAINED = {"libcaer": _libcaer, "libcaer_cmp": _libcaer_cmp, "mono": _mono}


def image(message: Message) -> Frame:
    """sensor_msgs/Image, as grey or BGR."""
    width, height = message.width, message.height
    encoding, big_endian, step = (
        _text(message.block()).lower(),
        message.number("B"),
        message.number("I"),
    )
    channels = next((n for name, n in _CHANNELS.items() if encoding.startswith(name)), None)
    if channels is None:
        raise ValueError(f"frames are encoded as {encoding}; grey, Bayer and RGB are read")
    dtype = np.dtype(("<u2", ">u2")[bool(big_endian)] if "16" in encoding else "u1")
    rows = np.frombuffer(message.block(), dtype).reshape(height, step // dtype.itemsize)
    pixels = rows[:, : width * channels].reshape(height, width, channels)
    pixels = pixels[..., 2::-1] if encoding.startswith("rgb") else pixels
    return Frame(message.t_us, pixels.astype(dtype.newbyteorder("=")))


def imu(message: Message) -> bytes:
    """sensor_msgs/Imu, as a record of dtype `IMU`."""
    # An orientation of 4 numbers, the rates, the accelerations; each with a 3x3 covariance.
    numbers = [message.number("d") for _ in range(4 + 9 + 3 + 9 + 3)]
    return np.array((message.t_us, numbers[25:], numbers[13:16]), IMU).tobytes()
