import pytest
import torch
from lightning import Trainer

from e2vid import load_model
from e2vid.models.event_driven import EventDriven
from e2vid.simulation.simulator import SimulatorSettings
from e2vid.training.data import SimulatedData
from e2vid.training.losses import Loss
from e2vid.training.module import Reconstruction


def test_early_windows_are_scored_beside_the_regular_ones_and_each_only_once():
    data = SimulatedData(training=SimulatorSettings(height=16, width=16), batch_size=1, windows=10)
    batch, network = next(iter(data.training_set)), EventDriven()
    state = network.initial_state(1, 16, 16)
    images, truths, _ = Reconstruction(network).unroll(
        batch.windows, batch.frames, state, every=4, also=(1, 2, 99)
    )
    assert torch.equal(truths, batch.frames[[0, 1, 5, 9], 0])
    assert torch.equal(images[:1], network.image(network.step(state, batch.windows[0])))


def test_a_sequence_encoded_at_once_gives_the_pictures_of_its_windows():
    data = SimulatedData(training=SimulatorSettings(height=20, width=35), batch_size=3, windows=6)
    batch, module = next(iter(data.training_set)), Reconstruction(load_model("default"))
    state = module.network.initial_state(3, 20, 35)
    images, _, _ = module.unroll(module.encode(batch, state), batch.frames, state, every=6)
    for window in batch.windows:
        state = module.network.step(state, window)
    torch.testing.assert_close(images, module.network.image(state))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("precision", ["32", "bf16-mixed"])
def test_cuda_graphs_train_to_the_weights_of_plain_steps(precision):
    def change(cuda_graphs):
        small, network = SimulatorSettings(height=48, width=48), load_model("default").train()
        data = SimulatedData(
            training=small, validation=small, validation_sequences=1, windows=4,
            batches_per_epoch=12, sequences_per_scene=(1, 4), streams=2, scales=(1, 4),
        )  # fmt: skip
        module = Reconstruction(network, Loss(vgg=0, l1=1, own=1), cuda_graphs=cuda_graphs)
        quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
        Trainer(devices=1, max_epochs=1, precision=precision, **quiet).fit(module, data)
        after, before = (vector(n.cpu().state_dict()) for n in (network, load_model("default")))
        return after - before

    def vector(weights):
        return torch.cat([weight.flatten() for weight in weights.values()])

    assert torch.cosine_similarity(change(True), change(False), 0) > 0.95
