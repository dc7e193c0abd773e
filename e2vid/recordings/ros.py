"""ROS 1 and ROS 2 bags, read with no ROS installed."""

import posixpath
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from e2vid.recordings import ros_messages, ros_records
from e2vid.recordings.reader import Batch, InterleavedReader
from e2vid.recordings.recording import Frame
from e2vid.recordings.ros_messages import Message

_IMAGE_NAMES = ("image_raw", "image", "frames", "frame")


def _holds_packets(kind: str) -> bool:
    return kind.startswith(("event_camera_msgs/", "event_array_msgs/"))


def _ros2_bag(path: Path) -> Any:
    from rosbags.rosbag2 import Reader

    return Reader(path)


class BagReader(InterleavedReader):
    def _open(self) -> tuple[int, int] | None:
        self._cdr = self.path.is_dir() or self.path.suffix in (".db3", ".mcap")
        self.format = "ROS 2 bag" if self._cdr else "ROS 1 bag"
        self._parts = [self.path]
        self._unindexed: set[Path] = set()
        topics = self._topics(self.path)
        events = [
            topic
            for topic, kind in topics.items()
            if kind.endswith(("/EventArray", "/EventPacket")) and "trigger" not in topic
        ]
        if not events:
            raise ValueError(f"no topic holds events, among: {', '.join(topics) or 'none'}")
        self._topic = self._choose_camera(sorted(events))
        beside = (posixpath.join(posixpath.dirname(self._topic), name) for name in _IMAGE_NAMES)
        self._image_topic = next((t for t in beside if topics.get(t, "").endswith("/Image")), None)
        for message in self._messages(self._topic):
            in_packets = _holds_packets(topics[self._topic])
            self._encoding = ros_messages.packet_encoding(message) if in_packets else None
            return (message.width, message.height) if message.width or message.height else None
        raise ValueError(f"{self._topic} holds no events")

    def _topics(self, part: Path) -> dict[str, str]:
        """Each topic's message type."""
        try:
            if not self._cdr:
                return ros_records.ros1_topics(part)
            with _ros2_bag(part) as bag:
                return {c.topic: c.msgtype for c in bag.connections if c.msgcount}
        except Exception:
            files = [*part.glob("*.db3"), *part.glob("*.mcap")] if part.is_dir() else []
            if files:  # a folder that was never closed: its files are numbered
                self._parts = sorted(files, key=lambda file: (len(file.name), file.name))
                return {t: kind for file in self._parts for t, kind in self._topics(file).items()}
            if part.is_dir() or not ros_records.can_salvage(part):
                raise
        self._unindexed.add(part)
        self._notice_cut("all after the last whole message was lost")
        return {topic: kind for topic, kind, _ in ros_records.whole_messages(part)}

    def _stored(self, part: Path, topic: str) -> Iterator[bytes]:
        if part in self._unindexed:
            yield from (data for name, _, data in ros_records.whole_messages(part) if name == topic)
        elif not self._cdr:
            yield from ros_records.ros1_messages(part, topic)
        else:
            with _ros2_bag(part) as bag:
                if connections := [c for c in bag.connections if c.topic == topic]:
                    with closing(bag.messages(connections)) as stored:
                        yield from (data for _, _, data in stored)

    def _messages(self, topic: str) -> Iterator[Message]:
        for part in self._parts:
            yield from (Message(data, self._cdr) for data in self._stored(part, topic))

    def _decode(self) -> Iterator[Batch]:
        messages = self._messages(self._topic)
        if self._encoding is None:
            return ros_messages.event_arrays(messages, self._cdr)
        return ros_messages.event_packets(messages, self._encoding, self._notice)

    def _frames(self) -> Iterator[Frame]:
        if self._image_topic:
            yield from map(ros_messages.image, self._messages(self._image_topic))
