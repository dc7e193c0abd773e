"""The default network: a recurrent U-Net whose cost follows the sensor, not the events."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from e2vid.models import layout
from e2vid.models.layout import FINEST_STRIDES, MAX_VOXEL, PLANES, STRIDES, PacedRule
from e2vid.models.network import DenseNetwork
from e2vid.sparse.plain import integrate
from e2vid.sparse.window import Window

SCREENINGS = (0.06, 0.008)  # at stride 8: they reach about 30 and 90 pixels


def ranked_voxels(window: Window, imbalance: Tensor, height: int, width: int) -> Tensor:
    """(B, H, W, 4): three bins of polarity less the sample's `imbalance`, then the count.

    An event is shared between two bins by its rank in the window, not by its time. Rank follows
    the motion through bursts and gaps, and makes the picture the same at any speed.
    """
    event = torch.arange(window.x.shape[0], device=window.x.device)
    sample = window.samples()
    first, count = window.offsets[sample], window.offsets.diff()[sample]
    position = (2 * (event - first) + 1) / count
    shares = (1 - (position[:, None] - torch.arange(3, device=event.device)).abs()).relu()
    polarity = 2 * window.p.float() - 1 - imbalance[sample]
    values = F.pad(shares * polarity[:, None], (0, 1), value=1)
    pixels = ((sample * height + window.y) * width + window.x)[:, None].expand_as(values)
    voxels = values.new_zeros(window.batch_size * height * width, PLANES)
    voxels = voxels.scatter_add(0, pixels, values).clamp(-MAX_VOXEL, MAX_VOXEL)
    return voxels.view(-1, height, width, PLANES)


def _layer(
    inputs: int, outputs: int, size: int = 1, stride: int = 1, gain: float = 1, bias: bool = True
) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2 * (stride == 1), bias=bias)
    nn.init.normal_(layer.weight, std=gain / (inputs * size**2) ** 0.5)
    return layer


def _doubled(features: Tensor, mode: str = "nearest") -> Tensor:
    return F.interpolate(features, scale_factor=2.0, mode=mode)


class Level(nn.Module):
    """The layers around the memory at one stride.

    The fine levels read the voxels themselves and can draw the picture, so that a large sensor
    can do without those finer still. The others read the level below.
    """

    def __init__(self, stride: int, width: int, finer: int, coarser: int, decoder: int) -> None:
        super().__init__()
        self.stride, self.reads_voxels = stride, stride in FINEST_STRIDES
        if self.reads_voxels:
            self.embed = _layer(PLANES, width, stride, stride, gain=3, bias=False)
            self.draw = _layer(decoder, stride**2, gain=0.5)
            self.draw_memory = _layer(width, stride**2, gain=0.5, bias=False)
        else:
            self.embed = _layer(finer, width, 2, 2, gain=1.4, bias=False)
        self.sense = _layer(width, width, 3)
        self.gain = _layer(width, width, 3 if stride == 1 else 1, gain=1.4)
        self.context = _layer(coarser, width, bias=False)
        self.candidate = _layer(width, width, gain=0.7, bias=False)
        self.write = _layer(width, width, gain=0.5)
        self.read = _layer(width, decoder, 3 if stride < FINEST_STRIDES[-1] else 1, gain=1.4)
        self.smooth = _layer(decoder, decoder, 3)
        self.gain.bias = nn.Parameter(torch.ones(width))
        self.write.bias = nn.Parameter(torch.linspace(-4, 1, width))  # a range of time scales

    def embedded(self, voxels: Tensor) -> Tensor:
        """`embed` of voxels (B, H, W, 4), taken as one wide plane so that no runtime turns them."""
        weight = self.embed.weight.movedim(1, 3).flatten(2)[:, None]
        return F.conv2d(voxels.flatten(2)[:, None], weight, stride=weight.shape[2:])

    def drive(self, sensed: Tensor, context: Tensor) -> Tensor:
        # A product, since a gradient is a rate of events times the direction of motion.
        return sensed * (self.gain(sensed) + context).tanh()

    def updated(self, memory: Tensor, drive: Tensor, awake: Tensor) -> Tensor:
        # Bounded, so that no stream however long or wild can make it run away.
        change = self.write(drive).sigmoid() * (self.candidate(drive).tanh() - memory)
        return memory + awake * change


class PyramidState(NamedTuple):
    memories: tuple[Tensor, ...]  # (B, C, h, w) for each level in use, from fine to coarse
    tally: Tensor  # (B, 2), for `layout.imbalance`
    height: int
    width: int
    motion: Tensor | None = None  # (B, 1, h, w) logits that the last window showed any


class Pyramid(DenseNetwork):
    """Memory at five scales. Each is steered by the next coarser one, never by a finer one.

    So one set of weights serves every sensor: a large one leaves out the finest levels.

    Args:
        widths: channels of memory at the strides 1, 2, 4, 8 and 16.
        decoder: channels on the way from the memories to a picture.
        stride: of the finest level in use, 1, 2 or 4. By default it follows the sensor.
        training_cells: in training, the most cells that the finest level has. It is small, so
            that crops of a few sizes exercise all three strides.
        window_rule: how streams are cut for this model.
    """

    def __init__(
        self,
        widths: Sequence[int] = layout.WIDTHS,
        decoder: int = layout.DECODER,
        stride: int | None = None,
        training_cells: int = 6400,
        window_rule: PacedRule = PacedRule(0.15, 44_000, 16),  # noqa: B008 (frozen)
    ) -> None:
        super().__init__()
        if len(widths) != len(STRIDES) or stride not in (None, *FINEST_STRIDES):
            raise ValueError(f"a pyramid has five widths and a stride of {FINEST_STRIDES}")
        self.widths, self.stride, self.training_cells = widths, stride, training_cells
        self.window_rule = window_rule
        sizes = zip(STRIDES, widths, [0, *widths], [*widths[1:], widths[-1]], strict=False)
        self.levels = nn.ModuleList(Level(*level, decoder) for level in sizes)
        self.whole = _layer(2 * widths[-1], widths[-1], gain=0.6)
        self.awake = _layer(widths[-1], 1)
        self.awake.bias = nn.Parameter(torch.full((1,), 3.0))
        self.gradients = nn.Conv2d(widths[2], 2 * len(SCREENINGS), 4, 2, 1, bias=False)
        self.integrals = _layer(len(SCREENINGS), decoder, gain=0.2, bias=False)

    def initial_state(self, batch_size: int, height: int, width: int) -> PyramidState:
        cells = self.training_cells if self.training else layout.MOST_CELLS
        stride = self.stride or layout.finest_stride(height, width, cells)
        shapes = layout.memory_shapes(height, width, stride, self.widths)
        # Channels lie last in memory, which trains faster.
        zeros = (self.whole.weight.new_zeros(batch_size, h, w, c) for c, h, w in shapes)
        memories = tuple(memory.movedim(3, 1) for memory in zeros)
        tally = self.whole.weight.new_zeros(batch_size, 2)
        return PyramidState(memories, tally, height, width, memories[-1][:, :1])

    def encode(self, state: PyramidState, windows: Window) -> list[tuple[Tensor, Tensor]]:
        """Each window's voxels, and the tally after it."""
        count, size, tally = windows.offsets.diff(), (state.height, state.width), state.tally
        brighter = F.pad(windows.p.cumsum(0), (1, 0))[windows.offsets].diff()
        imbalances, tallies = [], []
        for sums in torch.stack([2 * brighter - count, count]).split(len(tally), 1):
            imbalance, after = layout.imbalance(tally.T, sums[0], sums[1], size[0] * size[1])
            imbalances.append(imbalance)
            tallies.append(tally := torch.stack(after, 1))
        voxels = ranked_voxels(windows, torch.cat(imbalances), *map(layout.padded, size))
        return list(zip(voxels.split(len(tally)), tallies, strict=True))

    def update(self, state: PyramidState, encoded: tuple[Tensor, Tensor]) -> PyramidState:
        voxels, tally = encoded
        *memories, motion = self.remember(voxels, *state.memories)
        return state._replace(memories=tuple(memories), tally=tally, motion=motion)

    def image(self, state: PyramidState) -> Tensor:
        return self.decode(*state.memories)[..., : state.height, : state.width]

    def drafts(self, state: PyramidState) -> list[Tensor]:
        """What a large sensor would show, so that the coarse levels never lean on the fine."""
        coarse = state.memories[-3:]
        return [self.image(state._replace(memories=coarse))] if state.memories[3:] else []

    def own_loss(self, state: PyramidState, before: Tensor, after: Tensor) -> Tensor:
        """Teaches the gate where the scene moved. The pictures alone teach it too slowly."""
        assert state.motion is not None
        moved = F.max_pool2d((after - before).abs(), STRIDES[-1], ceil_mode=True) > 1e-5
        near = F.max_pool2d(moved.float(), 3, 1, 1)
        return F.binary_cross_entropy_with_logits(state.motion.float(), near)

    def remember(self, voxels: Tensor, *memories: Tensor) -> tuple[Tensor, ...]:
        """The memories after a window, then `motion`. Levels sense upwards, then update down."""
        levels = self._coarsest(len(memories))
        sensed: list[Tensor] = []
        for level, memory in zip(levels, memories, strict=True):
            seen = level.embedded(voxels) if level.reads_voxels else level.embed(sensed[-1])
            sensed.append(level.sense(memory + seen).relu())
        # Only the whole picture tells flicker or noise alone from motion.
        means = [part.mean((2, 3), keepdim=True) for part in (sensed[-1], memories[-1])]
        context = levels[-1].context(self.whole(torch.cat(means, 1)).relu())
        drive = levels[-1].drive(sensed[-1], context)
        motion = self.awake(drive)
        awake = motion.sigmoid()  # one gate for every level, to hold what stands still
        updated = [levels[-1].updated(memories[-1], drive, awake)]
        for index in reversed(range(len(levels) - 1)):
            level, awake = levels[index], _doubled(awake)
            drive = level.drive(sensed[index], _doubled(level.context(updated[0])))
            updated.insert(0, level.updated(memories[index], drive, awake))
        return *updated, motion

    def decode(self, *memories: Tensor) -> Tensor:
        """The picture, still padded."""
        *finer, top = levels = self._coarsest(len(memories))
        features = top.smooth(top.read(memories[-1]).relu())
        for level, memory in reversed(list(zip(finer, memories, strict=False))):
            coarse = _doubled(features, "bilinear")
            if level.stride == 8:
                coarse = coarse + self._far_brightness(memories[-3])
            features = level.smooth((level.read(memory) + coarse).relu()) + coarse
        cells = levels[0].draw(features.relu()) + levels[0].draw_memory(memories[0])
        # Events measure log brightness, and a sigmoid is exponential in the shadows.
        return F.pixel_shuffle(cells.sigmoid(), levels[0].stride)

    def _far_brightness(self, memory: Tensor) -> Tensor:
        """Integrated gradients, which fill plain areas from farther than the layers can see."""
        fields = zip(self.gradients(memory).split(2, 1), SCREENINGS, strict=True)
        return self.integrals(torch.cat([integrate(*field) for field in fields], 1))

    def _coarsest(self, count: int) -> list[Level]:
        return list(self.levels)[-count:]  # type: ignore[return-value]
