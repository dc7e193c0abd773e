"""Events to time with: those of a camera that pans across a photo, so they lie along its edges."""

from functools import lru_cache

import numpy as np

from e2vid.events import Events
from e2vid.simulation.photos import Photos, sample_photo
from e2vid.simulation.scenes import SceneSettings
from e2vid.simulation.sensor import SensorSettings
from e2vid.simulation.simulator import Simulator, SimulatorSettings

PHOTO = "motorcycle_left.png"
MAX_SIMULATED_EVENTS = 6_000_000  # longer streams repeat these


def moving_edges(width: int, height: int, count: int, rate_hz: float = 1e6) -> Events:
    """`count` events, evenly spaced in time: a higher rate is the same scene moving faster."""
    events = _simulated(width, height)
    x, y, _, p = (np.resize(column, count) for column in events.columns)
    return Events(x, y, (np.arange(count) * (1e6 / rate_hz)).astype(np.int64), p)


@lru_cache(maxsize=4)
def _simulated(width: int, height: int) -> Events:
    zoom = max(width / 700, 0.5)
    settings = SimulatorSettings(
        height,
        width,
        speed=(200, 200),
        scene=SceneSettings(still_camera_share=0, objects=(0, 0), zoom=(zoom, zoom)),
        sensor=SensorSettings(threshold=(0.3, 0.3), mismatch=(0.1, 0.1), log_eps=(0.02, 0.02)),
    )
    camera = Simulator(np.random.default_rng(0), Photos([sample_photo(PHOTO)]), settings)
    parts: list[Events] = []
    while sum(map(len, parts)) < min(8 * width * height, MAX_SIMULATED_EVENTS):
        parts.append(camera.record(10_000)[0])
    return Events.concatenate(parts[1:])  # at first no pixel is near its threshold
