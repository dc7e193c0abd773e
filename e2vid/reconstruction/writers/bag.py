"""A ROS 1 bag of images."""

import numpy as np
from rosbags import rosbag1
from rosbags.typesys import Stores, get_typestore

from e2vid.reconstruction.writers.writer import Writer, nanoseconds

_IMAGE = "sensor_msgs/msg/Image"


class ImageBag(Writer):
    """`sensor_msgs/Image` on `/<camera_name>/image_raw`, as Kalibr reads it."""

    def open(self) -> None:
        self._store = get_typestore(Stores.ROS1_NOETIC)
        self._bag = rosbag1.Writer(self.path)
        self._bag.chunk_threshold = 0  # each image goes to the file at once
        self._count = 0

    def write(self, t_us: int, encoded: np.ndarray) -> None:
        if not self._count:
            self._bag.open()
            topic = f"/{self.settings.camera_name}/image_raw"
            self._connection = self._bag.add_connection(topic, _IMAGE, typestore=self._store)
        types, t_ns = self._store.types, nanoseconds(t_us)
        stamp = types["builtin_interfaces/msg/Time"](*divmod(t_ns, 10**9))
        height, width = encoded.shape[:2]
        message = types[_IMAGE](
            header=types["std_msgs/msg/Header"](self._count, stamp, self.settings.camera_name),
            height=height,
            width=width,
            encoding=f"{'rgb' if encoded.ndim == 3 else 'mono'}{8 * encoded.itemsize}",
            is_bigendian=0,
            step=encoded.nbytes // height,
            data=encoded.reshape(-1).view(np.uint8),
        )
        self._bag.write(self._connection, t_ns, self._store.serialize_ros1(message, _IMAGE))
        assert self._bag.bio is not None
        self._bag.bio.flush()
        self._count += 1

    def close(self) -> None:
        try:
            self._bag.close()
        finally:
            if self._bag.bio is not None:
                self._bag.bio.close()
