import h5py
import numpy as np
import pytest

from e2vid.simulation.simulator import SimulatorSettings
from e2vid.training.data import SimulatedData


def moving_dot(path, frames=14):
    """event_cnn_minimal's layout. Frame k is lit where the one event before it fell."""
    x, y = 4 + np.arange(frames) % 7, 3 + np.arange(frames) % 5
    with h5py.File(path, "w") as file:
        file.attrs["sensor_resolution"] = 12, 16
        columns = {"xs": x, "ys": y, "ts": 0.04 * np.arange(frames) + 0.99, "ps": x > 0}
        for name, values in columns.items():
            file[f"events/{name}"] = values
        for k in range(frames):
            image = np.zeros((12, 16), np.uint8)
            image[y[k], x[k]] = 255
            file.create_dataset(f"images/image{k:09d}", data=image).attrs["timestamp"] = (
                1 + 0.04 * k
            )
    return path


def test_each_window_leads_to_its_frame_through_crops_mirrors_and_file_ends(tmp_path):
    training = SimulatorSettings(height=8, width=9)
    options = {
        "windows": 4,
        "batch_size": 1,
        "batches_per_epoch": 40,
        "sequences_per_scene": (1, 5),
    }
    data = SimulatedData(
        recordings=[moving_dot(tmp_path / "a.h5")], recording_share=1, training=training, **options
    )
    seen = set()
    for batch in data.train_dataloader():
        for window, frame in zip(batch.windows, batch.frames[:, 0, 0], strict=True):
            if len(window.t):
                assert frame.nonzero().tolist() == [[window.y.item(), window.x.item()]]
                seen.add(window.t.item())
    assert len(seen) == 13


def test_a_recording_smaller_than_the_take_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"data\.recordings: .*a\.h5: is 16x12"):
        SimulatedData(recordings=[moving_dot(tmp_path / "a.h5")])
