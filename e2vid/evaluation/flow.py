"""Optical flow between true frames, for the temporal error.

An estimator maps two (H, W) uint8 frames to (2, H, W): each earlier pixel's motion in x and y.
"""

from collections.abc import Callable

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from e2vid.evaluation.perceptual import unavailable

Estimator = Callable[[np.ndarray, np.ndarray], Tensor]


def dis(earlier: np.ndarray, later: np.ndarray) -> Tensor:
    """OpenCV's dense inverse search, on its medium preset."""
    # OpenCV can crash on frames whose sides are too short for its pyramid.
    padded = [_at_least(frame, 64) for frame in (earlier, later)]
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    flow = search.calc(*padded, None)  # type: ignore[call-overload]
    return torch.from_numpy(flow[: earlier.shape[0], : earlier.shape[1]]).permute(2, 0, 1)


class Raft:
    """torchvision's RAFT-small with its default weights, as in the code of Sparse-E2VID."""

    def __init__(self, device: str) -> None:
        try:
            from torchvision.models.optical_flow import Raft_Small_Weights, raft_small
        except ImportError as error:
            raise ImportError("RAFT needs torchvision; install it, or use --flow dis") from error
        url = Raft_Small_Weights.DEFAULT.url
        try:
            weights = torch.hub.load_state_dict_from_url(url, check_hash=True, weights_only=True)
        except (OSError, RuntimeError) as error:
            raise unavailable("RAFT", url, error) from error
        self._network, self._device = raft_small().eval().to(device), device
        self._network.load_state_dict(weights)

    def __call__(self, earlier: np.ndarray, later: np.ndarray) -> Tensor:
        height, width = earlier.shape
        pair = torch.from_numpy(np.stack([_at_least(earlier, 128), _at_least(later, 128)]))
        pair = pair.to(self._device)[:, None].expand(-1, 3, -1, -1) / 127.5 - 1
        pair = functional.pad(pair, (0, -pair.shape[3] % 8, 0, -pair.shape[2] % 8), "replicate")
        return self._network(pair[:1], pair[1:])[-1][0, :, :height, :width]


def _at_least(frame: np.ndarray, side: int) -> np.ndarray:
    return np.pad(frame, [(0, max(0, side - length)) for length in frame.shape], "edge")
