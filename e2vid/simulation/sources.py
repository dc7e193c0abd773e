"""Simulated recordings: of photos set in motion, and of an ordinary video."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path

import av
import cv2
import numpy as np

from e2vid.events import Events, check_sensor_size
from e2vid.recordings import Frame, Recording
from e2vid.recordings.pictures import read_picture
from e2vid.simulation.noise import NoiseSettings, random_noises, with_noise
from e2vid.simulation.photos import Photos, sample_photo
from e2vid.simulation.scenes import SceneSettings, in_bytes
from e2vid.simulation.sensor import Sensor, SensorSettings
from e2vid.simulation.simulator import Simulator, SimulatorSettings

MAX_TRAVEL_AT_ONCE_PX = 8.0  # bounds the frames that are held at one time


@dataclass
class MovingPhotos(Recording):
    """A simulated camera's events, with its true frames at `fps`."""

    path: Path
    photos: Photos
    settings: SimulatorSettings
    seconds: float
    fps: float = 30.0
    seed: int = 0

    def __post_init__(self) -> None:
        self.width, self.height = self.settings.width, self.settings.height
        check_sensor_size(self.width, self.height)

    def chunks(self) -> Iterator[Events]:
        camera, end_us = self._camera(), round(self.seconds * 1e6)
        step_us = math.ceil(1e6 * min(MAX_TRAVEL_AT_ONCE_PX / camera.speed, 0.1))
        while camera.t_us < end_us:
            duration_us = min(step_us, end_us - camera.t_us)
            if len(events := camera.record(duration_us)[0]):
                yield events

    def frames(self) -> Iterator[Frame]:
        camera = self._camera()
        for number in range(math.floor(self.seconds * self.fps + 1e-9) + 1):
            t_us = round(1e6 * number / self.fps)
            yield Frame(
                t_us, in_bytes(camera.scene.render(np.array([camera.speed * t_us / 1e6]))[0])
            )

    def _camera(self) -> Simulator:
        return Simulator(np.random.default_rng(self.seed), self.photos, self.settings)


@dataclass
class WatchedVideo(Recording):
    """What a sensor makes of a video. Brightness changes evenly between its frames.

    Attributes:
        files: its frames, if it is a folder of them and not a video file.
        fps: the rate at which it was taken, in place of its own times.
        times_us: those of `files`.
    """

    path: Path
    sensor: SensorSettings
    noise: NoiseSettings
    size: tuple[int, int] | None = None
    seconds: float = math.inf
    seed: int = 0
    files: Sequence[Path] = ()
    fps: float | None = None
    times_us: Sequence[int] = ()

    def __post_init__(self) -> None:
        if self.size:
            check_sensor_size(*self.size)
        first = next(self.frames(), None)
        if first is None:
            raise ValueError(f"{self.path}: holds no video frames")
        self.height, self.width = first.image.shape
        check_sensor_size(self.width, self.height)

    def chunks(self) -> Iterator[Events]:
        rng = np.random.default_rng(self.seed)
        noises = random_noises(rng, self.noise, (), self.height, self.width)
        frames = ((t_us, image / np.float32(255)) for t_us, image in self.frames())
        start_us, first = next(frames)
        sensor = Sensor(rng, self.sensor, first, start_us)
        for t_us, frame in frames:
            events = sensor.watch(frame[None], np.array([t_us]))
            if len(events := with_noise(events, noises, start_us, t_us, frame)):
                yield events
            start_us = t_us

    def frames(self) -> Iterator[Frame]:
        origin_us, last_us = None, -1
        for number, (stamp_us, image) in enumerate(self._pictures()):
            if self.fps:
                stamp_us = 1e6 * number / self.fps
            if stamp_us is None:
                raise ValueError(f"{self.path}: its frames have no times; pass --fps")
            origin_us = stamp_us if origin_us is None else origin_us
            t_us = round(stamp_us - origin_us)
            if t_us > 1e6 * self.seconds:
                return
            if t_us > last_us:
                size = self.size or image.shape[::-1]
                yield Frame(t_us, cv2.resize(image, size, interpolation=cv2.INTER_AREA))
                last_us = t_us

    def _pictures(self) -> Iterator[tuple[float | None, np.ndarray]]:
        if self.files:
            return zip(self.times_us or repeat(None), _read(self.files), strict=False)
        return _decoded(self.path)


def sample_recording(seconds: float = 4.0) -> Recording:
    """A noisy VGA camera that wanders over a photo which no shipped model was trained on."""
    settings = SimulatorSettings(
        height=480,
        width=640,
        speed=(60, 60),
        scene=SceneSettings(still_camera_share=0, objects=(0, 0), zoom=(1.3, 1.3)),
        sensor=SensorSettings(threshold=(0.3, 0.3), mismatch=(0.1, 0.1), log_eps=(0.03, 0.03)),
        noise=NoiseSettings(rate_hz=(0.3, 0.3), hot_pixel_share=(1e-4, 1e-4)),
    )
    photo = sample_photo("motorcycle_left.png")
    return MovingPhotos(photo, Photos([photo]), settings, seconds)


def _read(files: Sequence[Path]) -> Iterator[np.ndarray]:
    shape = None
    for file in files:
        image = read_picture(file)
        if shape not in (None, image.shape):
            raise ValueError(f"{file}: is no picture of the size of the other frames")
        shape = image.shape
        yield image


def _decoded(path: Path) -> Iterator[tuple[float | None, np.ndarray]]:
    try:
        # Given an open file, FFmpeg cannot take the name for an address.
        with path.open("rb") as file, av.open(file, "r") as container:
            for stream in container.streams.video[:1]:
                for picture in container.decode(stream):
                    # Phones store a turn to apply, not turned pictures.
                    turns = round(picture.rotation / 90)
                    image = np.rot90(picture.to_ndarray(format="gray"), turns)
                    yield None if picture.time is None else 1e6 * picture.time, image
    except av.FFmpegError as error:
        raise ValueError(f"{path}: neither a photo nor a video that can be read") from error
