"""ROS 1 bags and ROS 2's MCAP files, written with no ROS installed."""

import struct
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from e2vid.events import Events
from e2vid.recordings.formats.ros.messages import CDR_EVENT, ROS1_EVENT
from e2vid.recordings.recording import Recording
from e2vid.recordings.writers.packets import nanoseconds, packets

_EVENT_ARRAY = "dvs_msgs/msg/EventArray"
_DEFINITIONS = {
    "dvs_msgs/msg/Event": "uint16 x\nuint16 y\nbuiltin_interfaces/Time ts\nbool polarity",
    _EVENT_ARRAY: "std_msgs/Header header\nuint32 height\nuint32 width\ndvs_msgs/Event[] events",
}


class Bag:
    """A camera's messages, on topics below `/<camera>/`. A subclass stores them."""

    is_ros2: bool

    def __init__(self, camera: str) -> None:
        self._camera = camera
        self._store = get_typestore(Stores.ROS2_HUMBLE if self.is_ros2 else Stores.ROS1_NOETIC)
        for name, definition in _DEFINITIONS.items():
            self._store.register(get_types_from_msg(definition, name))
        self._channels: dict[str, Any] = {}
        self._counts: dict[str, int] = {}

    def add_image(self, t_us: int, image: np.ndarray) -> None:
        height, width = image.shape[:2]
        encoding = f"{'rgb' if image.ndim == 3 else 'mono'}{8 * image.itemsize}"
        fields = height, width, encoding, 0, image.nbytes // height, image.ravel().view(np.uint8)
        self._add_stamped("image_raw", "sensor_msgs/msg/Image", t_us, *fields)

    def add_exposure(self, t_us: int, exposure_us: int) -> None:
        kind = "std_msgs/msg/Int32"
        self._add("exposure", kind, t_us, self._serialized(kind, exposure_us))

    def add_imu(self, t_us: int, acceleration: np.ndarray, turning: np.ndarray) -> None:
        vector = self._store.types["geometry_msgs/msg/Vector3"]
        # A covariance of zeros is unknown, and one that starts with -1 says there is no reading.
        unknown = np.zeros(9)
        orientation = self._store.types["geometry_msgs/msg/Quaternion"](0, 0, 0, 1), -np.eye(9)[0]
        fields = *orientation, vector(*turning), unknown, vector(*acceleration), unknown
        self._add_stamped("imu", "sensor_msgs/msg/Imu", t_us, *fields)

    def add_events(self, events: Events, width: int, height: int) -> None:
        """Serialised as an empty list, which NumPy then fills."""
        records = np.zeros(len(events), CDR_EVENT if self.is_ros2 else ROS1_EVENT)
        seconds, records["ns"] = np.divmod(events.t * 1000, 10**9)
        records["x"], records["y"], records["s"], records["p"] = (
            events.x,
            events.y,
            seconds,
            events.p,
        )
        data = records.tobytes()
        if self.is_ros2:  # the first event needs no padding before its time, nor the last after it
            data = data[:4] + data[6:-1]
        nanoseconds(int(events.t[0]))
        t_us = int(events.t[-1])
        empty = self._serialized(_EVENT_ARRAY, self._header("events", t_us), height, width, [])
        self._add("events", _EVENT_ARRAY, t_us, empty[:-4] + struct.pack("<I", len(events)) + data)

    def flush(self) -> None:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError

    def _open_channel(self, topic: str, kind: str) -> Any:
        raise NotImplementedError

    def _write(self, channel: Any, t_ns: int, data: bytes) -> None:
        raise NotImplementedError

    def _add_stamped(self, topic: str, kind: str, t_us: int, *fields: Any) -> None:
        self._add(topic, kind, t_us, self._serialized(kind, self._header(topic, t_us), *fields))

    def _add(self, topic: str, kind: str, t_us: int, data: bytes) -> None:
        if topic not in self._channels:
            self._channels[topic] = self._open_channel(f"/{self._camera}/{topic}", kind)
        self._write(self._channels[topic], nanoseconds(t_us), data)
        self._counts[topic] = self._counts.get(topic, 0) + 1

    def _header(self, topic: str, t_us: int) -> Any:
        stamp = self._store.types["builtin_interfaces/msg/Time"](*divmod(nanoseconds(t_us), 10**9))
        sequence = () if self.is_ros2 else (self._counts.get(topic, 0),)
        return self._store.types["std_msgs/msg/Header"](*sequence, stamp, self._camera)

    def _serialized(self, kind: str, *fields: Any) -> bytes:
        serialize: Any = self._store.serialize_cdr if self.is_ros2 else self._store.serialize_ros1
        return bytes(serialize(self._store.types[kind](*fields), kind))


class Ros1Bag(Bag):
    is_ros2 = False

    def __init__(self, path: Path, camera: str) -> None:
        from rosbags.rosbag1 import Writer

        super().__init__(camera)
        self._writer = Writer(path)

    def flush(self) -> None:
        self._writer.write_chunk(self._writer.chunks[-1])
        assert self._writer.bio is not None
        self._writer.bio.flush()

    def close(self) -> None:
        if self._writer.bio is not None:
            with self._writer.bio:
                self._writer.close()

    def _open_channel(self, topic: str, kind: str) -> Any:
        if self._writer.bio is None:
            self._writer.open()
        return self._writer.add_connection(topic, kind, typestore=self._store)

    def _write(self, channel: Any, t_ns: int, data: bytes) -> None:
        self._writer.write(channel, t_ns, data)


class McapBag(Bag):
    is_ros2 = True

    def __init__(self, path: Path, camera: str) -> None:
        from mcap.writer import Writer

        super().__init__(camera)
        self._file = path.open("xb")
        self._writer = Writer(self._file)
        self._writer.start("ros2")

    def flush(self) -> None:
        self._writer.flush()

    def close(self) -> None:
        with self._file:
            self._writer.finish()

    def _open_channel(self, topic: str, kind: str) -> int:
        definition, _ = self._store.generate_msgdef(kind, ros_version=2)
        schema = self._writer.register_schema(kind, "ros2msg", definition.encode())
        return self._writer.register_channel(topic, "cdr", schema, {"offered_qos_profiles": ""})

    def _write(self, channel: int, t_ns: int, data: bytes) -> None:
        self._writer.add_message(channel, t_ns, data, t_ns)


def write_bag(path: Path, recording: Recording) -> int:
    """With the topics and messages of the DAVIS driver, rpg_dvs_ros."""
    count = 0
    with closing((McapBag if path.suffix.lower() == ".mcap" else Ros1Bag)(path, "dvs")) as bag:
        for t_us, kind, content in packets(recording):
            if kind == "events":
                bag.add_events(content, recording.width, recording.height)
                count += len(content)
            elif kind == "imu":
                for sample in content.tolist():
                    bag.add_imu(*sample)
            else:
                image, exposure_us = content
                bag.add_image(t_us, image)
                if exposure_us:
                    bag.add_exposure(t_us, exposure_us)
    return count
