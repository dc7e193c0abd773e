"""Two recordings as a sequence of disparity maps."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from e2vid.events import Events
from e2vid.reconstruction.read_ahead import read_ahead
from e2vid.reconstruction.schedule import DEFAULT_FPS, Rate, Span, Times, seconds_text
from e2vid.recordings import Frame, Recording
from e2vid.recordings.calibration import Camera, Rig
from e2vid.stereo.files import load_stereo
from e2vid.stereo.inputs import EventEncoder, Inputs, spreading
from e2vid.stereo.network import MAX_DISPARITY, MIN_CONFIDENCE, MULTIPLE

MAX_VOLUME = 2048 * 2048 * 64  # pixels × disparities; about 4 GB for the shipped model


class StereoVideo:
    """Yields `(t_us, disparity)`: (H, W) float32 pixels, in the left camera's rectified view.

    Args:
        fps: maps a second, for as long as both cameras record. By default 30.
        times_us: instead, one map at each of these times.
        rig: rectifies the recordings. Without it they must be rectified already.
        max_disparity: by default the model's. It is rounded up to a multiple of 16.
        dense: keep every pixel. Otherwise a disparity that is a guess is 0.
    """

    def __init__(
        self,
        left: Recording,
        right: Recording,
        model: str | Path = "default",
        *,
        fps: float | None = None,
        times_us: ArrayLike | None = None,
        rig: Rig | None = None,
        max_disparity: int | None = None,
        dense: bool = False,
    ) -> None:
        self.dense = dense
        self.network = load_stereo(model)
        if not self.network.bins:
            raise ValueError(f"{model}: is a teacher, which needs images; use its student")
        if max_disparity is not None:
            if not 1 <= max_disparity <= MAX_DISPARITY:
                raise ValueError(f"the greatest disparity must be from 1 to {MAX_DISPARITY}")
            self.network.max_disparity = max_disparity + -max_disparity % MULTIPLE
        self.schedule = (
            Rate(DEFAULT_FPS if fps is None else fps) if times_us is None else Times(times_us)
        )
        self._sides = list(
            zip((left, right), (rig.left, rig.right) if rig else (None, None), strict=True)
        )
        _check_sizes(left, right, rig)
        if left.width * left.height * self.network.max_disparity > MAX_VOLUME:
            raise ValueError(
                f"{_size(left)} is too large for so many disparities; lower --max-disparity"
            )
        start_us = _common_start_us(left, right)
        self._span = Span(start_us, start_us - 1) if times_us is None else Span(start_us)

    def __iter__(self) -> Iterator[Frame]:
        return (Frame(t_us, disparity) for t_us, disparity, _ in self.with_confidence())

    def with_confidence(self) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Adds the network's chance that each pixel is within 2 px, or 0 far from any event."""
        left, right = (self._planes(*side) for side in self._sides)
        for (t_us, seen), (_, other) in zip(left, right, strict=False):
            (disparity,), (confidence,) = self.network.estimate(torch.stack([seen, other])[None])
            kept = disparity if self.dense else disparity * (confidence >= MIN_CONFIDENCE)
            yield t_us, kept.numpy(), confidence.numpy()

    def _planes(self, recording: Recording, camera: Camera | None) -> Iterator[tuple[int, Tensor]]:
        inputs = Inputs(self.network.bins, self.network.picture)
        encoder = EventEncoder(
            recording.width, recording.height, inputs, camera and spreading(camera.forward_map)
        )
        with closing(read_ahead(recording)) as chunks:
            for item in self.schedule.cut(chunks, self._span):
                if isinstance(item, Events):
                    encoder.push(item)
                else:
                    yield item, encoder.planes(item)


def _size(sensor: Recording | Camera) -> str:
    return f"{sensor.width}x{sensor.height}"


def _check_sizes(left: Recording, right: Recording, rig: Rig | None) -> None:
    if _size(left) != _size(right):
        raise ValueError(
            f"{left.path} is {_size(left)}, but {right.path} is {_size(right)};"
            " where files state no size, pass --width and --height"
        )
    for camera in (rig.left, rig.right) if rig else ():
        if _size(camera) != _size(left):
            raise ValueError(
                f"the calibration is for {_size(camera)}, the recordings are {_size(left)}"
            )


def _common_start_us(*recordings: Recording) -> int:
    starts = [int(next(recording.chunks()).t[0]) for recording in recordings]
    early, late = (recordings[side] for side in np.argsort(starts))
    for events in early.chunks():
        if events.t[-1] >= max(starts):
            return max(starts)
    raise ValueError(
        f"{early.path} ends at {seconds_text(int(events.t[-1]))} s, before {late.path} starts at"
        f" {seconds_text(max(starts))} s; the cameras must record together, on one clock"
    )
