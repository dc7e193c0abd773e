"""One moment of a stereo rig, with its true disparity."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from e2vid.stereo.inputs import Inputs

ALIGNED = (0.0, 1.0)


class Sample(NamedTuple):
    """In a batch each field has a first dimension more."""

    events: Tensor  # (2, C, H, W), the left and the right `EventEncoder.planes`
    images: Tensor  # (2, H, W) in [0, 1]
    disparity: Tensor  # (H, W), 0 where unknown
    offsets: Tensor  # (2,), see `network.cost_volume`
    focal_baseline: Tensor  # 0 where unknown

    @classmethod
    def of(
        cls,
        planes: Sequence[Tensor],
        images: Sequence[np.ndarray],
        disparity: np.ndarray,
        offsets: tuple[float, float] = ALIGNED,
        focal_baseline: float = 0.0,
    ) -> Sample:
        """`planes` is empty when only the teacher is trained."""
        rest = np.stack(images), disparity, offsets, focal_baseline
        events = torch.stack(list(planes)) if planes else torch.empty(2, 0, *disparity.shape)
        return cls(events, *(torch.tensor(values, dtype=torch.float32) for values in rest))

    @property
    def size(self) -> int:
        """Of a batch."""
        return len(self.disparity)

    def cropped(self, rng: np.random.Generator, height: int, width: int) -> Sample:
        """A random part, perhaps upside down. Mirroring would turn the disparity's sign."""
        spare = np.subtract(self.disparity.shape, (height, width))
        if spare.min() < 0:
            raise ValueError(f"data.crop is larger than a sample of {tuple(self.disparity.shape)}")
        (top, left), flipped = rng.integers(spare + 1), rng.random() < 0.5
        parts = [planes[..., top : top + height, left : left + width] for planes in self[:3]]
        events, images, disparity = (part.flip(-2) if flipped else part for part in parts)
        return self._replace(events=events, images=images, disparity=disparity)


class Samples(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Sample: ...


class Source:
    """A data set. `inputs` is None when only images are wanted."""

    def samples(self, part: str, inputs: Inputs | None) -> Samples:
        """`part` is "train", "validate" or "test"."""
        raise NotImplementedError
