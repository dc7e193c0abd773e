"""What the published dense networks have in common: voxels in, padding, a picture out."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from e2vid import sparse
from e2vid.events import CountRule, DurationRule, WindowRule
from e2vid.models.layout import PacedRule
from e2vid.models.network import Network, State
from e2vid.sparse.window import Window

EVENTS_PER_PIXEL = 0.35  # rpg_e2vid's default window
Rules = Sequence[WindowRule | None]


class Peer(Network):
    """A published network. It is tied to no window rule, so an evaluation protocol picks one.

    The state is `(picture, *memory)`. Pre- and post-processing are EVREAL's for that method.

    Args:
        dense: maps `(voxels, *memory)` to `(picture, *memory)`; with no memory it starts afresh.
        normalise: give the non-zero voxels of each window mean 0 and deviation 1.
        stride: pad each side with zeros to a multiple of this.
        stretch: map the picture's percentiles 1 and 99 to black and white.
    """

    def __init__(
        self,
        dense: nn.Module,
        *,
        bins: int = 5,
        normalise: bool = False,
        stride: int = 1,
        stretch: bool = False,
    ) -> None:
        super().__init__()
        self.dense = dense.requires_grad_(False)
        self.bins, self.normalise, self.stride, self.stretch = bins, normalise, stride, stretch
        self.window_rule = CountRule(EVENTS_PER_PIXEL)
        self.eval()

    def initial_state(self, batch_size: int, height: int, width: int) -> State:
        return (next(self.parameters()).new_full((batch_size, 1, height, width), 0.5),)

    def step(self, state: State, window: Window) -> State:
        voxels = sparse.dense_voxels(window, bins=self.bins)
        if self.normalise:
            voxels = torch.stack([_normalised(sample) for sample in voxels])
        rows, columns = -window.height % self.stride, -window.width % self.stride
        top, left = (rows + 1) // 2, (columns + 1) // 2
        voxels = functional.pad(voxels, (left, columns - left, top, rows - top))
        picture, *memory = self.dense(
            voxels.contiguous(memory_format=torch.channels_last), *state[1:]
        )
        return picture[..., top : top + window.height, left : left + window.width], *memory

    def image(self, state: State) -> Tensor:
        picture = state[0]
        if not self.stretch:
            return picture.clone()
        shares = picture.new_tensor([0.01, 0.99])
        low, high = torch.quantile(picture.flatten(1), shares, dim=1).view(2, -1, 1, 1, 1)
        return torch.where(high > low, (picture - low) / (high - low), picture)


def window_rules(network: Network, for_peers: Rules | None = None) -> Rules:
    """Those that a comparison tries, where None is one window a frame.

    Our networks have their own. A peer gets both usual ones, unless a protocol names its own.
    """
    if isinstance(network, Peer):
        return for_peers or (None, network.window_rule)
    return (network.window_rule,)


def rules_to_try(network: Network, frame_us: int) -> dict[str, WindowRule]:
    """`window_rules` for evenly spaced frames, each with a suffix for the network's name."""
    rules = [rule or DurationRule(frame_us) for rule in window_rules(network)]
    return {f", {in_words(rule)}" if rules[1:] else "": rule for rule in rules}


def in_words(rule: WindowRule) -> str:
    if isinstance(rule, DurationRule):
        return f"{rule.duration_us / 1000:g} ms"
    if not isinstance(rule, CountRule):
        return "listed times"
    lasting = f", {rule.min_duration_us / 1000:g} ms or more" if rule.min_duration_us else ""
    paced = " at a megapixel" if isinstance(rule, PacedRule) else ""
    return f"{rule.events_per_pixel:g} events/px{lasting}{paced}"


def _normalised(voxels: Tensor) -> Tensor:
    active = voxels != 0
    count = active.sum().clamp(min=1)
    mean = voxels.sum() / count
    deviation = (voxels.square().sum() / count - mean.square()).clamp(min=1e-12).sqrt()
    return active * (voxels - mean) / deviation
