"""A network whose state changes only where events arrive, in plain torch.

It ships no weights. Model files and checkpoints of it open, run and train.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from e2vid.events import MAX_TIME_US, CountRule
from e2vid.models.event_driven import cells
from e2vid.models.event_driven.cells import WRITE_GATES
from e2vid.models.event_driven.tone import BLOCK, Tone, block_means, tone_map
from e2vid.models.network import Network, filters
from e2vid.sparse import Backend
from e2vid.sparse.plain import convolve, integrate, voxelise
from e2vid.sparse.sites import grid_shape
from e2vid.sparse.window import Window

CELL = 2  # pixels along a cell's side: events cluster, so cells are far fewer than events
CROSS = [1, 3, 4, 5, 7]  # of the nine taps: up, left, centre, right and down
BINS = 2
VOXELS = CELL * CELL * 2 * BINS
RECENCIES = 10
PLANES = 4  # step right, step down, anchor, detail
MAX_COUNT = 6.0  # a hot pixel or a flickering lamp counts for no more than this
MEMORY_LIMIT = 8.0
NOISE_SHUTS_GATES = 7.0
NEVER_US = -2 * MAX_TIME_US
# Makes the read-out's planes matter about equally to the picture when training starts.
PLANE_SCALES = (0.25, 0.25, 2.0, 0.5)


class CellState(NamedTuple):
    """Bordered grids of cells, (B, rows + 2, columns + 2, ...)."""

    memory: Tensor
    planes: Tensor  # the memory's read-out, kept up to date so that a frame need not compute it
    stamps_us: Tensor  # when each cell last changed
    height: int
    width: int


class EventDriven(Network):
    """Each 2×2 cell with events updates its memory from its surroundings; the rest stand still.

    The picture is the integral of the gradient that the cells read out, pulled at large scales
    towards their estimate of brightness, plus their fine detail. `Tone` maps it to grey levels.

    Args:
        memory: channels that each cell keeps, a multiple of 16.
        hidden: width of the layer that reads the surroundings.
        mixed: width of the layer that mixes it between active cells.
        screening: the pull towards the anchor, which rules beyond `screening ** -0.5` pixels.
        window_rule: how streams are cut for this model.
        tone: width of the `Tone` network, or 0 for none.
        backend: named by the configs of its checkpoints. Every one gives the plain form.
    """

    plane_scales: Tensor

    def __init__(
        self,
        memory: int = 32,
        hidden: int = 48,
        mixed: int = 32,
        screening: float = 0.002,
        window_rule: CountRule = CountRule(0.04, 20_000, 0.5),  # noqa: B008 (frozen)
        tone: int = 0,
        backend: Backend = "auto",
    ) -> None:
        super().__init__()
        if memory % 16:
            raise ValueError(f"memory must be a multiple of 16 channels, not {memory}")
        self.memory, self.hidden, self.mixed = memory, hidden, mixed
        self.screening, self.window_rule = screening, window_rule
        self.from_voxels = filters(len(CROSS), VOXELS, hidden)
        self.from_memory = filters(len(CROSS), memory, hidden, gain=0.7)
        self.from_recency = filters(1, RECENCIES, hidden, gain=0.5)
        self.hidden_bias = nn.Parameter(torch.zeros(hidden))
        self.mix = filters(len(CROSS), hidden, mixed)
        self.mix_bias = nn.Parameter(torch.zeros(mixed))
        self.mix_gain = filters(1, hidden, mixed, gain=0.5)
        self.mix_gain_bias = nn.Parameter(torch.full((mixed,), 0.3))
        drives = 2 * memory + WRITE_GATES
        self.drive_from_mixed = filters(1, mixed, drives, gain=0.3)
        self.drive_from_hidden = filters(1, hidden, drives, gain=0.3)
        self.drive_from_voxels = filters(1, VOXELS, drives, gain=0.3)
        # Channels start with a range of time scales, and willing to write.
        biases = torch.linspace(-3, 1, memory), torch.zeros(memory), torch.full((WRITE_GATES,), 2.0)
        self.drive_bias = nn.Parameter(torch.cat(biases))
        self.read_out = filters(1, memory, PLANES * CELL * CELL, gain=0.1)
        self.exposure = nn.Parameter(torch.zeros(()))
        self.tone = Tone(memory, tone) if tone else None
        scales = torch.tensor(PLANE_SCALES).repeat_interleave(CELL * CELL)
        self.register_buffer("plane_scales", scales, persistent=False)

    def initial_state(self, batch_size: int, height: int, width: int) -> CellState:
        shape = grid_shape(batch_size, height, width, CELL)
        memory, planes = (self.read_out.new_zeros(*shape, c) for c in self.read_out.shape[1:])
        never = torch.full(shape, NEVER_US, device=memory.device)
        return CellState(memory, planes, never, height, width)

    def step(self, state: CellState, window: Window) -> CellState:
        sites, voxels = voxelise(window, BINS, CELL, split_polarity=True)
        voxels = voxels.clamp_(max=MAX_COUNT)
        recency, now = cells.recency(state.stamps_us, sites, window)
        # The four corners would cost 40% more, and add next to nothing.
        active, around = sites.neighbours[CROSS], cells.surroundings(sites)[CROSS]
        hidden = self.hidden_bias + convolve(voxels, active, self.from_voxels)
        hidden = hidden + convolve(state.memory.flatten(0, 2), around, self.from_memory)
        hidden = (hidden + recency @ self.from_recency[0]).relu()
        # A product, since a gradient is a rate of events times the direction of motion.
        gain = (hidden @ self.mix_gain[0] + self.mix_gain_bias).tanh()
        mixed = gain * (convolve(hidden, active, self.mix) + self.mix_bias)
        drive = self.drive_bias + mixed @ self.drive_from_mixed[0]
        drive = drive + hidden @ self.drive_from_hidden[0] + voxels @ self.drive_from_voxels[0]
        # No cell can see that the whole scene has stopped, and noise would wear its picture down.
        drive[:, -WRITE_GATES:].sub_(cells.likely_noise(sites, voxels), alpha=NOISE_SHUTS_GATES)
        memory = cells.gated_update(state.memory, sites, drive, MEMORY_LIMIT)
        # No bias: it would integrate into a ramp across a large sensor.
        planes = memory @ (self.read_out[0] * self.plane_scales)
        stamps_us = state.stamps_us.clone()
        stamps_us.view(-1).index_copy_(0, sites.cells, now)
        stamps_us[0, 0, 0] = NEVER_US  # where the spare slots point
        return state._replace(
            memory=cells.scatter(state.memory, sites, memory),
            planes=cells.scatter(state.planes, sites, planes),
            stamps_us=stamps_us,
        )

    def image(self, state: CellState) -> Tensor:
        planes = F.pixel_shuffle(state.planes[:, 1:-1, 1:-1].permute(0, 3, 1, 2), CELL)
        planes = planes[..., : state.height, : state.width]
        brightness = integrate(planes[:, :3], self.screening) + planes[:, 3:] + self.exposure
        # Events measure log brightness, and a sigmoid is exponential in the shadows.
        if self.tone is None:
            return brightness.sigmoid()
        memory = block_means(state.memory, BLOCK // CELL, border=1)
        tone = self.tone(memory, block_means(brightness[:, 0, :, :, None], BLOCK))
        return tone_map(brightness, tone, BLOCK)
