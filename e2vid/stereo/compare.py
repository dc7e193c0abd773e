"""Networks and OpenCV's semi-global matching, side by side on pairs with a true disparity."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from e2vid.events import WindowRule
from e2vid.models.files import load_model
from e2vid.models.peers.peer import rules_to_try
from e2vid.reconstruction.reconstructor import Reconstructor
from e2vid.recordings.cursor import between
from e2vid.simulation.scenes import in_bytes
from e2vid.stereo import metrics
from e2vid.stereo.data.middlebury import Middlebury, Pair
from e2vid.stereo.data.recorded import RecordedPair, recorded_pairs
from e2vid.stereo.files import load_stereo
from e2vid.stereo.inputs import WINDOW_US, EventEncoder, Inputs
from e2vid.stereo.network import MIN_CONFIDENCE

DISPARITIES = 64
AnyPair = Pair | RecordedPair
# A disparity map and its confidence at each of the pair's times.
Maps = Iterator[tuple[np.ndarray, np.ndarray | None]]
Method = Callable[[AnyPair], Maps]


def compare(
    folder: Path, networks: Sequence[str], sgbm_on: Sequence[str]
) -> Iterator[dict[str, Any]]:
    """A row for each method and pair. `sgbm_on` names reconstruction models, or "images"."""
    methods = {name: _network(name) for name in networks}
    for name in sgbm_on:
        methods |= _sgbm_methods(name)
    pairs: list[AnyPair] = [*Middlebury(folder).pairs(), *recorded_pairs(folder)]
    if not pairs:
        raise FileNotFoundError(f"{folder} holds no imL.png, view1.png or NAME_left.npz")
    for pair in pairs:
        for name, method in methods.items():
            yield {"method": name, "pair": pair.name, **_scores(pair, method(pair))}


def _scores(pair: AnyPair, maps: Maps) -> dict[str, float]:
    """Of all the places with a truth. `kept` is the percentage that the mask leaves."""
    columns = []
    for t_us, (disparity, confidence) in zip(pair.times_us, maps, strict=True):
        places, true = pair.truth(t_us)
        sure = np.ones_like(true) if confidence is None else confidence[places] >= MIN_CONFIDENCE
        columns.append(np.stack([disparity[places], true, sure]))
    found, truth, kept = torch.from_numpy(np.hstack(columns))
    if not (scores := metrics.scores(found, truth)):
        raise ValueError(f"{pair.name}: no true disparity is above 0")
    scores["bias"], scores["kept"] = (found - truth)[truth > 0].mean(), 100 * kept[truth > 0].mean()
    scores |= {f"kept_{name}": value for name, value in metrics.scores(found, truth * kept).items()}
    return {name: value.item() for name, value in scores.items()}


def sgbm(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Of uint8 pictures. Holes take the farther of their neighbours in the row."""
    matcher = cv2.StereoSGBM.create(
        0, DISPARITIES, 5, 200, 800, uniquenessRatio=10, mode=cv2.STEREO_SGBM_MODE_HH
    )
    padded = [np.pad(side, ((0, 0), (DISPARITIES, 0)), "edge") for side in (left, right)]
    disparity = matcher.compute(padded[0], padded[1])[:, DISPARITIES:] / np.float32(16)

    def from_the_left(rows: np.ndarray) -> np.ndarray:
        known = np.maximum.accumulate(np.where(rows >= 0, np.arange(rows.shape[1]), 0), 1)
        filled = np.take_along_axis(rows, known, 1)
        return np.where(filled >= 0, filled, np.inf)

    filled = np.minimum(from_the_left(disparity), from_the_left(disparity[:, ::-1])[:, ::-1])
    return np.nan_to_num(filled, posinf=0)


def _watched(pair: AnyPair, cameras: Sequence[EventEncoder | Reconstructor]) -> Iterator[int]:
    """Each of the pair's times, once both cameras have its events."""
    windows = [between([events], pair.times_us) for events in pair.events]
    for t_us in pair.times_us.tolist():
        for camera, coming in zip(cameras, windows, strict=True):
            camera.push(next(coming))
        yield t_us


def _images(pair: AnyPair) -> list[np.ndarray]:
    if pair.images is None:
        raise ValueError(f"{pair.name} has no images, which a teacher and --sgbm images need")
    return pair.images


def _network(source: str) -> Method:
    network = load_stereo(source)
    network.max_disparity = DISPARITIES

    def planes(pair: AnyPair) -> Iterator[torch.Tensor]:
        if not network.bins:
            yield torch.tensor(np.stack(_images(pair)), dtype=torch.float32)[:, None]
            return
        encoders = [
            EventEncoder(*pair.size, Inputs(network.bins, network.picture)) for _ in pair.events
        ]
        for t_us in _watched(pair, encoders):
            yield torch.stack([encoder.planes(t_us) for encoder in encoders])

    def method(pair: AnyPair) -> Maps:
        for seen in planes(pair):
            (disparity,), (confidence,) = network.estimate(seen[None])
            yield disparity.numpy(), confidence.numpy()

    return method


def _sgbm_methods(source: str) -> dict[str, Method]:
    def on_images(pair: AnyPair) -> Maps:
        yield sgbm(*map(in_bytes, _images(pair))), None

    def on_frames(rule: WindowRule, pair: AnyPair) -> Maps:
        cameras = [Reconstructor(*pair.size, network, window_rule=rule) for _ in pair.events]
        for _ in _watched(pair, cameras):
            yield sgbm(*(camera.image() for camera in cameras)), None

    if source == "images":
        return {"SGBM on the images": on_images}
    network, name = load_model(source), f"SGBM on {Path(source).stem}"
    rules = rules_to_try(network, WINDOW_US)
    return {name + label: partial(on_frames, rule) for label, rule in rules.items()}
