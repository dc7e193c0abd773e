"""Networks and OpenCV's semi-global matching, side by side on Middlebury's pairs."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from e2vid.events import WindowRule
from e2vid.models.files import load_model
from e2vid.models.peers.peer import rules_to_try
from e2vid.reconstruction.reconstructor import Reconstructor
from e2vid.simulation.scenes import in_bytes
from e2vid.stereo import metrics
from e2vid.stereo.data.middlebury import Middlebury, Pair
from e2vid.stereo.files import load_stereo
from e2vid.stereo.inputs import WINDOW_US, Inputs

DISPARITIES = 64
Method = Callable[[Pair], np.ndarray]


def compare(
    folder: Path, networks: Sequence[str], sgbm_on: Sequence[str]
) -> Iterator[dict[str, Any]]:
    """A row for each method and pair. `sgbm_on` names reconstruction models, or "images"."""
    methods = {name: _network(name) for name in networks}
    for name in sgbm_on:
        methods |= _sgbm_methods(name)
    for pair in Middlebury(folder).pairs():
        for name, method in methods.items():
            found = metrics.scores(torch.from_numpy(method(pair)), torch.from_numpy(pair.disparity))
            yield {"method": name, "pair": pair.folder.name} | {
                k: v.item() for k, v in found.items()
            }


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


def _network(source: str) -> Method:
    network = load_stereo(source)
    network.max_disparity = DISPARITIES

    def method(pair: Pair) -> np.ndarray:
        sample = pair.sample(Inputs(network.bins, network.picture) if network.bins else None)
        planes = sample.events if network.bins else sample.images[:, None]
        return network.disparity(planes[None])[0].numpy()

    return method


def _sgbm_methods(source: str) -> dict[str, Method]:
    if source == "images":
        return {"SGBM on the images": lambda pair: sgbm(*map(in_bytes, pair.images))}
    network = load_model(source)

    def on(rule: WindowRule) -> Method:
        def method(pair: Pair) -> np.ndarray:
            pictures = []
            for events in pair.events:
                height, width = pair.disparity.shape
                camera = Reconstructor(width, height, network, window_rule=rule)
                camera.push(events)
                pictures.append(camera.image())
            return sgbm(*pictures)

        return method

    rules = rules_to_try(network, WINDOW_US)
    return {f"SGBM on {Path(source).stem}{label}": on(rule) for label, rule in rules.items()}
