"""ROS 1 and ROS 2 bags, read with rosbags and with no ROS installed."""

import posixpath
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from e2vid.recordings import ros_messages, ros_salvage
from e2vid.recordings.reader import Batch, InterleavedReader
from e2vid.recordings.recording import Frame
from e2vid.recordings.ros_messages import Message

_IMAGE_NAMES = ("image_raw", "image", "frames", "frame")


def _holds_packets(kind: str) -> bool:
    return kind.startswith(("event_camera_msgs/", "event_array_msgs/"))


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

    def _bag(self, part: Path) -> Any:
        if self._cdr:
            from rosbags.rosbag2 import Reader as Ros2Reader

            return Ros2Reader(part)
        from rosbags.rosbag1 import Reader as Ros1Reader

        return Ros1Reader(part)

    def _topics(self, part: Path) -> dict[str, str]:
        """Each topic that has messages, with their type."""
        try:
            with self._bag(part) as bag:
                return {c.topic: c.msgtype for c in bag.connections if c.msgcount}
        except Exception:
            files = [*part.glob("*.db3"), *part.glob("*.mcap")] if part.is_dir() else []
            if files:  # a folder that was never closed: its files are numbered
                self._parts = sorted(files, key=lambda file: (len(file.name), file.name))
                return {t: kind for file in self._parts for t, kind in self._topics(file).items()}
            if part.is_dir() or not ros_salvage.can_salvage(part):
                raise
        self._unindexed.add(part)
        self._notice("cut off in mid-write; all after the last whole message was lost")
        return {topic: kind for topic, kind, _ in ros_salvage.whole_messages(part)}

    def _messages(self, topic: str) -> Iterator[Message]:
        for part in self._parts:
            if part in self._unindexed:
                for found, _, data in ros_salvage.whole_messages(part):
                    if found == topic:
                        yield Message(data, self._cdr)
                continue
            with self._bag(part) as bag:
                if connections := [c for c in bag.connections if c.topic == topic]:
                    with closing(bag.messages(connections)) as stored:
                        yield from (Message(data, self._cdr) for _, _, data in stored)

    def _decode(self) -> Iterator[Batch]:
        messages = self._messages(self._topic)
        if self._encoding is None:
            return ros_messages.event_arrays(messages, self._cdr)
        return ros_messages.event_packets(messages, self._encoding)

    def _frames(self) -> Iterator[Frame]:
        if self._image_topic:
            yield from map(ros_messages.image, self._messages(self._image_topic))
