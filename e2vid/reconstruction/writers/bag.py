"""ROS 1 bags and ROS 2's MCAP files of images."""

from typing import ClassVar

import numpy as np

from e2vid.reconstruction.writers.writer import Writer
from e2vid.recordings.writers.ros import McapBag, Ros1Bag


class ImageBag(Writer):
    """`/<camera_name>/image_raw` and `/<camera_name>/imu`, as Kalibr reads them."""

    takes_imu = True
    container: ClassVar[type[Ros1Bag | McapBag]] = Ros1Bag

    def open(self) -> None:
        self._bag = self.container(self.path, self.settings.camera_name)

    def write(self, t_us: int, encoded: np.ndarray) -> None:
        self._bag.add_image(t_us, encoded)
        self._bag.flush()

    def write_imu(self, samples: np.ndarray) -> None:
        for sample in samples.tolist():
            self._bag.add_imu(*sample)

    def close(self) -> None:
        self._bag.close()


class ImageMcap(ImageBag):
    container = McapBag
