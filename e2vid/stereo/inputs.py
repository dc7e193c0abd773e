"""From one camera's events to what the event branch sees."""

from collections import deque
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from e2vid.events import Events
from e2vid.models.files import load_model
from e2vid.reconstruction.reconstructor import Reconstructor
from e2vid.sparse import dense_voxels
from e2vid.sparse.window import Window

WINDOW_US = 50_000
PICTURE_WARM_UP_US = 500_000

_shipped = cache(load_model)


@dataclass(frozen=True)
class Inputs:
    """As a `StereoNetwork` has them."""

    bins: int = 5
    picture: str = "none"

    @property
    def reconstructs(self) -> bool:
        return self.picture not in ("none", "camera")

    @property
    def history_us(self) -> int:
        return PICTURE_WARM_UP_US if self.reconstructs else WINDOW_US


def spreading(forward_map: np.ndarray) -> csr_array:
    """Shares each sensor pixel among the four rectified pixels around where it lands."""
    height, width, _ = forward_map.shape
    places = np.nan_to_num(forward_map.reshape(-1, 1, 2), nan=-2).clip(-2, max(height, width))
    corners = np.floor(places) + np.array([(0, 0), (1, 0), (0, 1), (1, 1)])
    shares = (1 - abs(corners - places)).prod(2).astype(np.float32)
    x, y = corners.astype(int).transpose(2, 0, 1)
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    entries = shares[inside], ((y * width + x)[inside], inside.nonzero()[0])
    return csr_array(entries, shape=(height * width,) * 2)


class EventEncoder:
    """Follows one camera. `spreading` rectifies it; see `spreading`."""

    def __init__(
        self, width: int, height: int, inputs: Inputs, spreading: csr_array | None = None
    ) -> None:
        self._size, self._bins, self._spreading = (height, width), inputs.bins, spreading
        self._recent: deque[Events] = deque()
        self._camera = None
        if inputs.reconstructs:
            self._camera = Reconstructor(width, height, _shipped(inputs.picture))

    def push(self, events: Events) -> None:
        if len(events):
            self._recent.append(events)
            while self._recent[0].t[-1] <= events.t[-1] - WINDOW_US:
                self._recent.popleft()
            if self._camera:
                self._camera.push(events)

    def planes(self, t_us: int) -> Tensor:
        """(C, H, W): the standardised voxels of the 50 ms up to `t_us`, then any picture."""
        voxels = self._rectified(self._voxels(t_us))
        active = abs(voxels) > 1e-6  # what polarities leave when they cancel is no activity
        if active.any():
            values = voxels[active]
            voxels = (voxels - values.mean()) / (values.std() or 1) * active
        if self._camera is None:
            return torch.from_numpy(voxels)
        picture = self._camera.intensity()
        total, weight = self._rectified(np.stack([picture, np.ones_like(picture)]))
        return torch.from_numpy(np.concatenate([voxels, total[None] / weight.clip(1e-3)]))

    def _voxels(self, t_us: int) -> np.ndarray:
        events = Events.concatenate(list(self._recent))
        events = events[events.count_until(t_us - WINDOW_US) :]
        # Bins span a window's first and last events, so each end gets a pair that cancels.
        first, last = (
            Events.checked([0, 0], [0, 0], [end, end], [0, 1], 1, 1)
            for end in (t_us - WINDOW_US, t_us)
        )
        window = Window.of([Events.concatenate([first, events, last])], *self._size)
        return dense_voxels(window, self._bins)[0].numpy()

    def _rectified(self, planes: np.ndarray) -> np.ndarray:
        if self._spreading is None:
            return planes
        return (self._spreading @ planes.reshape(len(planes), -1).T).T.reshape(planes.shape)


def planes_of(
    events: Events,
    t_us: int,
    width: int,
    height: int,
    inputs: Inputs,
    spreading: csr_array | None = None,
) -> Tensor:
    """`EventEncoder.planes` for events that are all at hand."""
    encoder = EventEncoder(width, height, inputs, spreading)
    encoder.push(events)
    return encoder.planes(t_us)
