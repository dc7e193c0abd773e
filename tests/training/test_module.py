import torch

from e2vid.models.event_driven import EventDriven
from e2vid.simulation.simulator import SimulatorSettings
from e2vid.training.data import SimulatedData
from e2vid.training.module import Reconstruction


def test_early_windows_are_scored_beside_the_regular_ones_and_each_only_once():
    data = SimulatedData(training=SimulatorSettings(height=16, width=16), batch_size=1, windows=10)
    batch, network = next(iter(data.training_set)), EventDriven()
    state = network.initial_state(1, 16, 16)
    images, truths, _ = Reconstruction(network).unroll(batch, state, every=4, also=(1, 2, 99))
    assert torch.equal(truths, batch.frames[[0, 1, 5, 9], 0])
    assert torch.equal(images[:1], network.image(network.step(state, batch.windows[0])))
