"""Studies of what a model's pictures do, where the others time it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch

from e2vid.evaluation import metrics
from e2vid.evaluation.benchmark.studies import Bench, Row
from e2vid.events import Events
from e2vid.models.files import load_model
from e2vid.models.peers.peer import rules_to_try
from e2vid.reconstruction.reconstructor import Reconstructor
from e2vid.simulation.camera import Camera
from e2vid.simulation.lights import Light
from e2vid.simulation.noise import NoiseSettings
from e2vid.simulation.photos import read_photo, resized, sample_photo
from e2vid.simulation.scenes import Layer, Motion, Scene
from e2vid.simulation.sensor import SensorSettings

FRAME_US = 40_000
CORNERS, SQUARE_PX = (7, 5), 20
_SENSOR = SensorSettings(threshold=(0.25, 0.25), mismatch=(0.1, 0.1), log_eps=(0.02, 0.02))
_NOISE = NoiseSettings(rate_hz=(0.5, 0.5), hot_pixel_share=(5e-4, 5e-4))
_LIGHTS = {
    "steady": Light(),
    "20% flicker at 100 Hz": Light(flicker=0.2),
    "a flash every 0.7 s": Light(flash_gain=3),
}
_LAP_S, _SPEED = 4, 75
_GHOST_TIMES_US = 0, 250_000, 1_000_000, 2_000_000
_REFINING = cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 30, 1e-3


def _circling(picture: np.ndarray, height: int, width: int, radius: float) -> Camera:
    """A noisy camera that circles over a picture every four seconds."""
    centre = np.array([picture.shape[1] / 2, picture.shape[0] / 2, 0.2, 0])
    sways = np.array([[radius], [radius], [0.1], [0.05]])
    turning = np.full((4, 1), 2 * np.pi / (_LAP_S * _SPEED))
    motion = Motion(centre, sways, turning, np.c_[[0, 1.6, 1, 2]])
    scene = Scene(height, width, [Layer(picture, None, motion)])
    return Camera(np.random.default_rng(0), scene, _SPEED, _SENSOR, _NOISE)


def _on_sensor(scene: Scene, points: np.ndarray, travel: float) -> np.ndarray:
    """Where the background's (N, 2) points are."""
    (to_picture,) = scene.layers[0].maps(np.array([travel]), scene.height, scene.width)
    return (points - to_picture[:, 2]) @ np.linalg.inv(to_picture[:, :2]).T


@dataclass(frozen=True)
class _Shade(Light):
    share: np.ndarray | float = 1.0

    def on(self, frames: np.ndarray, times_us: np.ndarray) -> np.ndarray:
        return (frames * self.share).astype(np.float32)


def _reconstructors(models: Sequence[str], height: int, width: int) -> dict[str, Reconstructor]:
    return {
        model + label: Reconstructor(width, height, network, window_rule=rule)
        for model, network in zip(models, map(load_model, models), strict=True)
        for label, rule in rules_to_try(network, FRAME_US).items()
    }


def geometry(bench: Bench) -> Iterator[Row]:
    """OpenCV's corners of a moving chessboard, against where they truly are."""
    squares = np.indices((CORNERS[1] + 1, CORNERS[0] + 1)).sum(0) % 2
    board = np.pad(
        np.kron(0.1 + 0.7 * squares, np.ones((SQUARE_PX,) * 2)), 150, constant_values=0.8
    )
    corners = 149.5 + SQUARE_PX * (1 + np.indices(CORNERS).reshape(2, -1).T)
    camera = _circling(cv2.GaussianBlur(board.astype(np.float32), (0, 0), 0.6), 240, 320, radius=36)
    reconstructors = _reconstructors(bench.models, 240, 320)
    found: dict[str, list[np.ndarray]] = {name: [] for name in reconstructors}
    frames, warm_up = _LAP_S * 10**6 // FRAME_US, 10
    for frame in range(warm_up + frames):
        events, _ = camera.record(FRAME_US)
        truth = _on_sensor(camera.scene, corners, camera.travel)
        velocity = truth - _on_sensor(camera.scene, corners, camera.travel - _SPEED / 1000)  # px/ms
        for name, reconstructor in reconstructors.items():
            reconstructor.push(events)
            seen, points = cv2.findChessboardCornersSB(picture := reconstructor.image(), CORNERS)
            if seen and frame >= warm_up:
                # Unrefined, the detector is 0.2 px off even on perfect frames.
                points = cv2.cornerSubPix(picture, points, (5, 5), (-1, -1), _REFINING)
                offsets = points.reshape(1, -1, 2) - truth[:, None]
                nearest = offsets[range(len(truth)), np.linalg.norm(offsets, axis=2).argmin(1)]
                found[name].append(np.stack([nearest, velocity]))
    for name, views in found.items():
        row: Row = {"model": name, "detected, %": 100 * len(views) / frames}
        if views:
            errors, velocities = np.concatenate(views, 1)
            row["corner error, px"] = np.linalg.norm(errors, axis=1).mean()
            row["bias, px"] = np.linalg.norm(errors.mean(0))
            row["lag, ms"] = -(errors * velocities).sum() / np.square(velocities).sum()
        yield row


def ghosts(bench: Bench) -> Iterator[Row]:
    """RMS grey levels that a passing disc leaves in its path, as the camera moves again."""
    height, width, radius = 96, 128, 20
    y, x = np.indices((height, width)) - np.array([height / 2, -radius])[:, None, None]
    pictures = []
    for darkness in 0.95, 0:  # with the disc, and without
        camera = _circling(_astronaut(), height, width, radius=24)
        reconstructors = _reconstructors(bench.models, height, width)
        parts = [camera.record(2_000_000)[0]]
        for centre in range(width + 2 * radius + 1):
            disc = (radius - np.hypot(y, x - centre)).clip(0, 1)
            camera.light = _Shade(share=1 - darkness * disc)
            parts.append(camera.record(5000, moving=False)[0])
        camera.light = Light()
        later = [camera.record(duration_us)[0] for duration_us in np.diff(_GHOST_TIMES_US).tolist()]
        seen: dict[str, list[np.ndarray]] = {name: [] for name in reconstructors}
        for events in Events.concatenate(parts), *later:
            for name, reconstructor in reconstructors.items():
                reconstructor.push(events)
                seen[name].append(reconstructor.intensity()[abs(y) < radius])
        pictures.append(seen)
    for name in reconstructors:
        levels = 255 * np.square(np.subtract(pictures[0][name], pictures[1][name])).mean(1) ** 0.5
        times = (f"after {t_us / 1e6:g} s" for t_us in _GHOST_TIMES_US)
        yield {"model": name, **dict(zip(times, levels.tolist(), strict=True))}


def lights(bench: Bench) -> Iterator[Row]:
    """Correlation from 1 s to 4 s, under light that changes. A flash triples it for 10 ms."""
    rows: dict[str, Row] = {}
    for label, light in _LIGHTS.items():
        camera = _circling(_astronaut(), 96, 128, radius=24)
        camera.light = light
        for name, scores in _scores(
            camera, _reconstructors(bench.models, 96, 128), 100, FRAME_US
        ).items():
            rows.setdefault(name, {"model": name})[label] = scores[25:, 0].mean()
    yield from rows.values()


def _scores(
    camera: Camera,
    reconstructors: dict[str, Reconstructor],
    frames: int,
    frame_us: int,
    moving: bool = True,
) -> dict[str, np.ndarray]:
    """Each model's correlation and mean, (frames, 2)."""
    scores: dict[str, list[tuple[float, float]]] = {name: [] for name in reconstructors}
    for _ in range(frames):
        events, truth = camera.record(frame_us, moving)
        for name, reconstructor in reconstructors.items():
            reconstructor.push(events)
            pair = torch.from_numpy(np.stack([reconstructor.intensity(), truth]))[:, None, None]
            scores[name].append((metrics.correlation(*pair).item(), pair[0].mean().item()))
    return {name: np.array(values) for name, values in scores.items()}


def _astronaut() -> np.ndarray:
    return resized(read_photo(sample_photo("astronaut.png")), 0.4) / np.float32(255)


def stability(bench: Bench, minutes: float = 10) -> Iterator[Row]:
    """Correlation and brightness over a lap, early and late; then after ten seconds of noise."""
    camera, reconstructors = (
        _circling(_astronaut(), 96, 128, radius=24),
        _reconstructors(bench.models, 96, 128),
    )
    laps = max(2, round(60 * minutes / _LAP_S))
    moving = _scores(camera, reconstructors, 2 * laps * _LAP_S, 500_000)
    still = _scores(camera, reconstructors, 20, 500_000, moving=False)
    for name in reconstructors:
        early, late = moving[name].reshape(laps, -1, 2).mean(1)[[1, -1]]
        yield {
            "model": name,
            "correlation, 4 to 8 s": early[0],
            "last lap": late[0],
            "brightness, 4 to 8 s": early[1],
            "brightness, last lap": late[1],
            "at the stop": moving[name][-1, 0],
            "10 s later": still[name][-1, 0],
        }
