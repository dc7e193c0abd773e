"""A moving background with objects moving across it.

A scene is a function of `travel`: how far it has played, in pixels of typical motion. Speed and
stops are then only a matter of how time maps to travel.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from e2vid.simulation import rendering
from e2vid.simulation.photos import drawn_picture, read_photo, resized
from e2vid.simulation.sampling import Range, log_uniform, pick

WAVES = 3


@dataclass(frozen=True)
class SceneSettings:
    """Ranges that each scene is drawn from.

    Attributes:
        night_share: scenes made of night photos.
        drawn_share: pictures that are flat shapes, not photos.
        marked_share: pictures with print and thin lines drawn over them.
        still_camera_share: scenes in which only the objects move.
        resting_camera_share: scenes whose camera moves and rests in turn, while objects go on.
        objects: the fewest and most objects.
        object_size: as a share of the sensor's side.
        object_pace: an object's speed over the typical one.
        spray_share: objects that are clouds of bright specks, as sparks, rain and splashes are.
        shadow_share: objects that only dim what is behind them.
        zoom: sensor pixels for each pixel of a photo.
        gamma: exponent on a photo's brightness.
        gain: factor on a photo's brightness.
        lighting: deviation of the log gain between the layers of one scene.
        blur_px: the lens's Gaussian blur.
        oversampling: a picture's points for each pixel, along a side. Above 1 edges are as hard
            as a sensor with large pixels sees them; at 1 interpolation softens them.
    """

    night_share: float = 0.3
    drawn_share: float = 0.0
    marked_share: float = 0.0
    still_camera_share: float = 0.15
    resting_camera_share: float = 0.0
    objects: tuple[int, int] = (0, 4)
    object_size: Range = (0.2, 1.2)
    object_pace: Range = (0.4, 2.0)
    spray_share: float = 0.0
    shadow_share: float = 0.0
    zoom: Range = (0.5, 1.5)
    gamma: Range = (1.0, 1.0)
    gain: Range = (1.0, 1.0)
    lighting: float = 0.0
    blur_px: Range = (0.0, 0.8)
    oversampling: Range | None = None


@dataclass(frozen=True)
class Motion:
    """x, y, angle and log scale, each a sum of sines, so that it goes on for ever in bounds."""

    centre: np.ndarray  # (4,)
    amplitudes: np.ndarray  # (4, WAVES)
    frequencies: np.ndarray  # (4, WAVES), radians for each pixel of travel
    phases: np.ndarray  # (4, WAVES)
    rests: tuple[float, float] | None = None  # the travel for which it moves, then rests, in turn

    @classmethod
    def random(
        cls, rng: np.random.Generator, centre: np.ndarray, reach: float, pace: float, radius: float
    ) -> Motion:
        """Wander about `reach` from `centre`, points at `radius` moving about `pace` a travel."""
        amplitudes = rng.uniform(0.3, 1, (4, WAVES)) * [[reach], [reach], [0.5], [0.1]]
        amplitudes[:, -1] *= 0.1  # a hand's shake on top of the sweep
        turning, zooming = rng.random(2) ** 2 * [1.0, 0.4] / radius
        speeds = rng.uniform(0.2, 0.9, (4, WAVES)) * [[1], [1], [turning], [zooming]]
        speeds[:, -1] *= rng.random()
        phases = rng.uniform(0, 2 * np.pi, (4, WAVES))
        return cls(centre, amplitudes, pace * speeds / amplitudes, phases)

    def at(self, travel: np.ndarray) -> np.ndarray:
        """(4, T) poses."""
        if self.rests:
            laps, rest = np.divmod(travel, sum(self.rests))
            travel = laps * self.rests[0] + np.minimum(rest, self.rests[0])
        angles = self.frequencies[..., None] * travel + self.phases[..., None]
        return self.centre[:, None] + (self.amplitudes[..., None] * np.sin(angles)).sum(1)


@dataclass(frozen=True)
class Layer:
    """A picture in motion. Without `opacity` it is a background, mirrored to fill the plane."""

    texture: np.ndarray  # (h, w) float32 in [0, 1]
    opacity: np.ndarray | None  # like texture, and 0 along its border
    motion: Motion

    def maps(self, travel: np.ndarray, height: int, width: int) -> np.ndarray:
        """(T, 2, 3) affine maps from the sensor's pixels to the texture's."""
        x, y, angle, log_scale = self.motion.at(travel)
        cos, sin = np.cos(angle) * np.exp(log_scale), np.sin(angle) * np.exp(log_scale)
        if self.opacity is None:  # the sensor's centre looks at (x, y)
            (from_x, from_y), (to_x, to_y) = (width / 2, height / 2), (x, y)
        else:  # the object's centre lies at (x, y)
            (from_x, from_y), (to_y, to_x) = (x, y), np.divide(self.texture.shape, 2)
        across = cos, -sin, to_x - cos * from_x + sin * from_y
        down = sin, cos, to_y - sin * from_x - cos * from_y
        return np.stack([*across, *down], 1).reshape(-1, 2, 3)

    def coverage(self, travel: float, height: int, width: int) -> np.ndarray:
        """(H, W): how much of each pixel the layer covers."""
        shown = np.full((1, height, width), self.opacity is None, np.float32)
        if self.opacity is not None:
            maps = self.maps(np.array([travel]), height, width)
            rendering.paint_object(shown, np.ones_like(self.opacity), self.opacity, maps)
        return shown[0]


@dataclass(frozen=True)
class Scene:
    height: int
    width: int
    layers: Sequence[Layer]  # the background, then objects from far to near

    def render(self, travel: np.ndarray) -> np.ndarray:
        """(T, H, W) float32 in [0, 1]."""
        frames = np.empty((len(travel), self.height, self.width), np.float32)
        for layer in self.layers:
            maps = layer.maps(travel, self.height, self.width)
            if layer.opacity is None:
                rendering.paint_background(frames, layer.texture, maps)
            else:
                rendering.paint_object(frames, layer.texture, layer.opacity, maps)
        return frames

    def flow(self, start: float, end: float) -> np.ndarray:
        """(H, W, 2) float32: how far in x and y what each pixel shows at `start` has moved."""
        x, y = np.meshgrid(np.arange(self.width), np.arange(self.height))
        pixels = np.stack([x, y, np.ones_like(x)], -1)
        flow = np.zeros((self.height, self.width, 2), np.float32)
        for layer in self.layers:
            before, after = layer.maps(np.array([start, end]), self.height, self.width)
            shown = layer.coverage(start, self.height, self.width)
            moved = (pixels @ before.T - after[:, 2]) @ np.linalg.inv(after[:, :2]).T
            flow = np.where(shown[..., None] > 0.5, moved - pixels[..., :2], flow)
        return flow.astype(np.float32)


def in_bytes(picture: np.ndarray) -> np.ndarray:
    return np.rint(255 * picture).astype(np.uint8)


def random_scene(
    rng: np.random.Generator,
    photos: Sequence[Path],
    height: int,
    width: int,
    settings: SceneSettings,
) -> Scene:
    side = (height + width) / 2
    gamma, gain = log_uniform(rng, settings.gamma), log_uniform(rng, settings.gain)
    fine = log_uniform(rng, settings.oversampling) if settings.oversampling else 1
    blur_px, log_scale = fine * rng.uniform(*settings.blur_px), np.log(fine)

    def blurred(picture: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(picture, (0, 0), blur_px) if blur_px > 0.3 else picture

    def texture(size: int | None) -> np.ndarray:
        drawn = rng.random() < settings.drawn_share
        photo = drawn_picture(rng) if drawn else read_photo(pick(rng, photos))
        zoom = fine * log_uniform(rng, settings.zoom)
        if size is not None:
            span = min(max(2, round(size / zoom)), *photo.shape)
            top, left = (rng.integers(length - span + 1) for length in photo.shape)
            photo, zoom = photo[top : top + span, left : left + span], size / span
        light = gain * rng.lognormal(0, settings.lighting) if settings.lighting else gain
        tones = (light * np.linspace(0, 1, 256) ** gamma).clip(0, 1).astype(np.float32)
        picture = resized(photo[:, :: rng.choice([1, -1])], zoom)
        if settings.marked_share and rng.random() < settings.marked_share:
            picture = _marked(rng, picture, fine)
        return blurred(cv2.LUT(picture, tones))

    background = texture(None)
    still = rng.random() < settings.still_camera_share
    centre = np.array([*rng.uniform(0.25, 0.75, 2) * background.shape[::-1], 0, log_scale])
    reach = log_uniform(rng, (0.05, 0.4)) * min(background.shape)
    camera = Motion.random(rng, centre, reach, fine * (1 - still), fine * side / 2)
    if settings.resting_camera_share and rng.random() < settings.resting_camera_share:
        camera = replace(camera, rests=(log_uniform(rng, (15, 60)), log_uniform(rng, (20, 150))))
    layers = [Layer(background, None, camera)]
    objects = int(rng.integers(*settings.objects, endpoint=True))
    for _ in range(max(still or bool(camera.rests), objects)):
        size = max(8, round(fine * side * log_uniform(rng, settings.object_size)))
        centre = np.array([*rng.uniform(0, (width, height)), rng.uniform(0, 2 * np.pi), log_scale])
        reach, pace = side * log_uniform(rng, (0.15, 0.6)), log_uniform(rng, settings.object_pace)
        opacity = _outline(rng, size - 2)
        if settings.spray_share and rng.random() < settings.spray_share:
            opacity *= _specks(rng, size - 2)
            picture = np.full((size, size), rng.uniform(0.7, 1), np.float32)
        elif settings.shadow_share and rng.random() < settings.shadow_share:
            opacity *= rng.uniform(0.4, 0.98)
            picture = np.zeros((size, size), np.float32)
        else:
            picture = texture(size)
        motion = Motion.random(rng, centre, reach, pace, size / fine)
        layers.append(Layer(picture, np.pad(blurred(opacity), 1), motion))
    return Scene(height, width, layers)


def _marked(rng: np.random.Generator, picture: np.ndarray, fine: float) -> np.ndarray:
    """`picture` with lines of print, and strokes as thin as cables, which photos seldom have."""
    marks = np.zeros_like(picture)
    for _ in range(rng.poisson(picture.size / fine**2 / log_uniform(rng, (1500, 8000)))):
        start, level = rng.uniform(0, picture.shape[::-1]), (int(rng.integers(80, 256)),)
        if rng.random() < 0.5:
            text = "".join(map(chr, rng.integers(40, 123, 12)))
            scale = log_uniform(rng, (0.25, 0.9))
            font, stroke = int(rng.integers(5)), max(1, round(fine * scale * rng.uniform(1, 2.5)))
            corner = start.astype(int).tolist()
            cv2.putText(marks, text, corner, font, fine * scale, level, stroke, cv2.LINE_AA)
        else:
            heading = rng.uniform(0, 7) + rng.normal(0, 0.2 * rng.random() ** 2, 24).cumsum()
            path = start + 5 * fine * np.stack([np.cos(heading), np.sin(heading)], 1).cumsum(0)
            points, stroke = (16 * path).astype(np.int32), int(rng.integers(1, 3))
            cv2.polylines(marks, [points], False, level, stroke, cv2.LINE_AA, shift=4)
    ink = np.float32(0.1 if rng.random() < 0.75 else 1) * 255
    return (picture + (ink - picture) * (marks / np.float32(255))).astype(np.uint8)


def _outline(rng: np.random.Generator, size: int) -> np.ndarray:
    """(size, size) opacity of a polygon or a smooth blob, sometimes as thin as a rod."""
    corners = int(rng.choice([3, 4, 4, 6, 48, 48, 48]))
    angles = (np.arange(corners) + rng.uniform(-0.3, 0.3, corners)) * 2 * np.pi / corners
    bumps = sum(rng.uniform(0, 0.4) / k * np.sin(k * angles + rng.uniform(0, 7)) for k in (2, 3, 5))
    points = np.reshape(1 + bumps, (-1, 1)) * np.stack([np.cos(angles), np.sin(angles)], 1)
    points *= np.array([1, min(1, log_uniform(rng, (0.08, 4)))]) / abs(points).max()
    mask = np.zeros((2 * size, 2 * size), np.uint8)
    fine_points = (16 * size * (1 + 0.9 * points)).astype(np.int32)
    cv2.fillPoly(mask, [fine_points], (255,), cv2.LINE_AA, shift=4)
    return resized(mask, 0.5).astype(np.float32) / 255


def _specks(rng: np.random.Generator, size: int) -> np.ndarray:
    """(size, size) opacity: the peaks of a smooth random field, from a few to most of it."""
    grain = rng.standard_normal((size, size), np.float32)
    field = cv2.GaussianBlur(grain, (0, 0), log_uniform(rng, (0.7, 2.5)))
    return (2 * (field / field.std() - rng.uniform(-0.7, 2.2))).clip(0, 1)
