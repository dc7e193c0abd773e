"""ROS 1 and ROS 2 bags, read with no ROS installed."""

import math
import posixpath
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from e2vid.recordings.formats.ros import messages as ros_messages
from e2vid.recordings.formats.ros import records as ros_records
from e2vid.recordings.formats.ros.messages import Message
from e2vid.recordings.reader import Batch, InterleavedReader, joined
from e2vid.recordings.recording import IMU, Frame

_IMAGE_NAMES = ("image_raw", "image", "frames", "frame")


def _holds_packets(kind: str) -> bool:
    return kind.startswith(("event_camera_msgs/", "event_array_msgs/"))


class _UriSafePath(type(Path())):  # type: ignore[misc]
    """rosbags formats a path into SQLite's URI as it is, where `#`, `?` and `%` mean more."""

    def __format__(self, spec: str) -> str:
        return quote(self.as_posix(), safe="/:")


def _ros2_bag(path: Path) -> Any:
    from rosbags.rosbag2 import Reader

    return Reader(_UriSafePath(path))


class BagReader(InterleavedReader):
    def _open(self) -> tuple[int, int] | None:
        self._cdr = self.path.is_dir() or self.path.suffix in (".db3", ".mcap")
        self.format = "ROS 2 bag" if self._cdr else "ROS 1 bag"
        self._parts = [self.path]
        self._ros_offset_us: int | None = None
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
        self._image_topic = self._beside(topics, "Image", _IMAGE_NAMES)
        self._exposure_topic = self._beside(topics, "Int32", ["exposure"])
        imus = [topic for topic, kind in topics.items() if kind.endswith("/Imu")]
        only_imu = imus[0] if len(imus) == 1 else None
        self._imu_topic = self._beside(topics, "Imu", ["imu", "imu/data"]) or only_imu
        for message in self._messages(self._topic):
            size = message.width, message.height
            in_packets = _holds_packets(topics[self._topic])
            self._encoding = ros_messages.packet_encoding(message) if in_packets else None
            return size if any(size) else None
        raise ValueError(f"{self._topic} holds no events")

    def _beside(self, topics: dict[str, str], kind: str, names: Sequence[str]) -> str | None:
        """The camera's own topic of this kind."""
        paths = (posixpath.join(posixpath.dirname(self._topic), name) for name in names)
        return next((path for path in paths if topics.get(path, "").endswith(f"/{kind}")), None)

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

    def _all_stored(self, topic: str) -> Iterator[bytes]:
        return chain.from_iterable(self._stored(part, topic) for part in self._parts)

    def _messages(self, topic: str, sized: bool = True) -> Iterator[Message]:
        return (Message(data, self._cdr, sized) for data in self._all_stored(topic))

    def _counted_messages(self) -> Iterator[Message]:
        missing, expected = 0, math.inf
        for data in self._all_stored(self._topic):
            yield (message := Message(data, self._cdr))  # which is then read as far as its number
            if message.seq > expected:
                missing += message.seq - int(expected)
            expected = message.seq + 1
        if missing:
            self._notice(f"{missing} messages of {self._topic} are missing, by their `seq` numbers")

    def ros_offset_us(self) -> int:
        if self._encoding == "evt3" and self._ros_offset_us is None:
            with self._naming_the_file():
                self._ros_offset_us = ros_messages.clock_offset_us(self._messages(self._topic))
        return self._ros_offset_us or 0

    def _decode(self) -> Iterator[Batch]:
        messages = self._counted_messages()
        if self._encoding is None:
            return ros_messages.event_arrays(messages, self._cdr)
        return ros_messages.event_packets(messages, self._encoding, self._notice)

    def _frames(self) -> Iterator[Frame]:
        if self._image_topic:
            for t_us, image in map(ros_messages.image, self._messages(self._image_topic)):
                yield Frame(t_us - self.ros_offset_us(), image)

    def _exposures_us(self) -> np.ndarray:
        """The DAVIS driver follows each frame with its exposure, in a message with no stamp."""
        unknown = super()._exposures_us()
        if not self._exposure_topic:
            return np.asarray(unknown)
        stored = self._all_stored(self._exposure_topic)
        start = 4 * self._cdr
        exposures = [int.from_bytes(data[start : start + 4], "little") for data in stored]
        # Where one of a pair is missing, only a steady exposure is still known.
        if len(exposures) == len(unknown):
            return np.array(exposures)
        steady = exposures and max(exposures) <= 1.05 * min(exposures)
        return np.full(len(unknown), np.median(exposures) if steady else 0)

    def _imu(self) -> Iterator[np.ndarray]:
        if self._imu_topic:
            messages = self._messages(self._imu_topic, sized=False)
            for stored in joined(map(ros_messages.imu, messages), IMU):
                samples = stored.copy()
                samples["t"] -= self.ros_offset_us()
                yield samples
