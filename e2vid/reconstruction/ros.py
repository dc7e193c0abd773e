"""What a ROS 2 node does with its messages. It needs no ROS: any objects with their fields do."""

import array
import logging
from collections.abc import Callable
from typing import Any

from e2vid.reconstruction.live import prepare
from e2vid.reconstruction.reconstructor import Reconstructor
from e2vid.reconstruction.schedule import DEFAULT_FPS, Rate
from e2vid.reconstruction.tone import ToneMap
from e2vid.recordings.formats.ros.messages import packet_decoder

logger = logging.getLogger(__name__)


class PacketImager:
    """Turns `event_camera_msgs/EventPacket` into the fields of `sensor_msgs/Image`.

    An image has the header of the last packet that it shows, so it is on the packets' ROS clock.
    """

    def __init__(
        self,
        model: str = "default",
        fps: float = DEFAULT_FPS,
        tone: str = "auto",
        warn: Callable[[str], Any] = logger.warning,
    ) -> None:
        self.lost_packets = 0
        self._model, self._tone, self._warn = model, ToneMap(tone).tone, warn
        self._period_us = 1e6 / Rate(fps).fps
        self._layout: tuple[int, int, str] | None = None
        self._next_seq, self._period = 0, -1  # the period is that of the last image

    def push(self, packet: Any) -> dict[str, Any] | None:
        """Take a packet. About `fps` times a second, return the arguments of an `Image`."""
        stamp_us = packet.header.stamp.sec * 10**6 + packet.header.stamp.nanosec // 1000
        if packet.is_bigendian:
            raise ValueError("big-endian event packets are not read")
        if (layout := (packet.width, packet.height, packet.encoding)) != self._layout:
            self._camera = prepare(Reconstructor(packet.width, packet.height, self._model))
            self._layout = layout
            self._start_afresh(packet)
        elif packet.seq < self._next_seq - 1:  # the driver was restarted, or a bag loops
            self._start_afresh(packet)
        elif packet.seq > self._next_seq:
            self.lost_packets += packet.seq - self._next_seq
            self._warn(f"{self.lost_packets} packets were lost so far")
        self._next_seq = packet.seq + 1

        x, y, t, p, *_ = self._decode(packet.events, packet.time_base)
        on_sensor = (x < packet.width) & (y < packet.height)
        try:
            self._camera.push(x[on_sensor], y[on_sensor], t[on_sensor], p[on_sensor])
        except ValueError as error:
            self._warn(f"starting afresh, since {error}")
            self._start_afresh(packet)
        period = int(stamp_us // self._period_us)
        if self._camera.now_us is None or period == self._period:
            return None
        self._period = period
        image = self._tone_map(self._camera.intensity(), self._camera.now_us)
        return {
            "header": packet.header,
            "height": packet.height,
            "width": packet.width,
            "encoding": "mono8",
            "is_bigendian": 0,
            "step": packet.width,
            "data": array.array("B", image.tobytes()),  # rclpy checks other types byte by byte
        }

    def _start_afresh(self, packet: Any) -> None:
        self._decode = packet_decoder(packet.encoding, self._warn)
        self._camera.reset()
        self._tone_map = ToneMap(self._tone)
        self._next_seq, self._period = packet.seq, -1
