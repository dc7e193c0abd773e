import contextlib

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from e2vid.events import Events
from e2vid.recordings import open_recording
from e2vid.recordings.formats.prophesee import ecf

from .encoders import HEIGHT, WIDTH, assert_same, ecf_chunk, encode, mvsec, random_events

EPOCH_US = 1_643_243_628_737_093


@pytest.mark.parametrize("order", ["txyp", "xypt", "xytp"])
@pytest.mark.parametrize("memory_order", "CF")
def test_the_columns_of_a_plain_table_are_found(tmp_path, order, memory_order):
    events = random_events(500, start_us=EPOCH_US)
    named = {"x": events.x, "y": events.y, "t": events.t / 1e6, "p": events.p * 2.0 - 1}
    table = np.stack([named[name] for name in order], axis=1)
    np.savez_compressed(tmp_path / "table.npz", events=np.asarray(table, order=memory_order))
    assert_same(open_recording(tmp_path / "table.npz").read(), events)


def test_pickled_arrays_are_not_loaded(tmp_path):
    np.savez(tmp_path / "a.npz", x=[1], y=[1], p=[1], t=np.array([{}], object))
    with pytest.raises(ValueError, match="pickled"):
        open_recording(tmp_path / "a.npz")


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": [1], "y": [1], "when": [1]}, "no arrays x, y, t and p among: when, x, y"),
        ({"x": [1], "y": [1], "t": [1, 2], "p": [1]}, "differ in length"),
        ({"x": [1, 1], "y": [1, 1], "t": [0.5, np.nan], "p": [1, 1]}, "event 1: t = nan"),
        ({"x": [-1], "y": [1], "t": [1], "p": [1]}, "event 0: x = -1"),
        ({"x": [], "y": [], "t": [], "p": []}, "holds no events"),
        ({"x": [1], "y": [1], "t": [1], "p": [1], "width": 10**6, "height": 9}, "1 to 8192"),
    ],
)
def test_bad_arrays_are_explained(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(ValueError, match=message):
        open_recording(tmp_path / "a.npz").read()


def test_mvsec_cameras_are_listed_and_chosen(tmp_path):
    path, right = tmp_path / "pair.hdf5", random_events(40, seed=1, start_us=EPOCH_US)
    mvsec(path, random_events(30), "left")
    mvsec(path, right, "right")
    for camera in (None, "middle"):
        with pytest.raises(ValueError, match="--camera with one of: davis/left, davis/right"):
            open_recording(path, camera=camera)
    assert_same(open_recording(path, camera="right").read(), right)


def test_event_cnn_minimal_frames_come_in_time_order(tmp_path):
    events = random_events(40)
    with h5py.File(tmp_path / "hqf.h5", "w") as file:
        for name, column in zip("xytp", events.columns, strict=True):
            file[f"events/{name}s"] = column / 1e6 if name == "t" else column
        for index in (10, 9):
            file[f"images/image{index}"] = np.full((HEIGHT, WIDTH, 3), index, np.uint8)
            file[f"images/image{index}"].attrs["timestamp"] = index / 1e6
    recording = open_recording(tmp_path / "hqf.h5")
    assert_same(recording.read(), events)
    assert [(t, image.shape, image.max()) for t, image in recording.frames()] == [
        (index, (HEIGHT, WIDTH), index) for index in (9, 10)
    ]


def test_an_unknown_hdf5_layout_lists_its_keys(tmp_path):
    with h5py.File(tmp_path / "other.h5", "w") as file:
        file["depth/maps"] = np.zeros((2, 3, 3))
    with pytest.raises(ValueError, match="among: /depth/maps"):
        open_recording(tmp_path / "other.h5")


def test_metavision_triggers(tmp_path):
    path = encode(tmp_path, "metavision.hdf5", random_events(10))
    with h5py.File(path, "a") as file:
        dtype = [("p", "<i2"), ("t", "<i8"), ("id", "<i2")]
        file["EXT_TRIGGER/events"] = np.array([(1, 7, 0), (0, 9, 0)], dtype)
    assert open_recording(path).triggers().tolist() == [(7, 0, True), (9, 0, False)]


@given(st.integers(0, 2**32), st.integers(0, 2), st.sampled_from([2, 40, 400]))
def test_ecf_chunks_decode_and_damaged_ones_stay_in_bounds(seed, packing, run):
    rng = np.random.default_rng(seed)
    count = rng.integers(1, 900)
    y, p, step = (rng.integers(0, top, count).repeat(run)[:count] for top in (2048, 2, 2))
    t = np.cumsum(step * rng.choice([0, 1, 14, 15, 10**6], count))
    events = Events.checked(np.cumsum(rng.integers(0, 4, count)) % 2048, y, t, p, 2048, 2048)
    chunk = ecf_chunk(events, packing)
    found = ecf.decode(chunk)
    assert_same(Events(*(found[name] for name in "xytp")), events)

    with pytest.raises((IndexError, ValueError)):
        ecf.decode(chunk[:-1])
    damaged = np.frombuffer(chunk, np.uint8).copy()
    damaged[rng.integers(4, len(chunk), 4)] = rng.integers(0, 256, 4)
    with contextlib.suppress(IndexError, ValueError):
        assert len(ecf.decode(damaged.tobytes())) == count


def test_plain_arrays_may_count_nanoseconds(tmp_path):
    path, events = tmp_path / "simulated.npz", random_events(6000)
    np.savez(path, x=events.x, y=events.y, t=events.t * 1000, p=events.p)
    assert_same(open_recording(path).read(), events)
    np.savez(path, x=events.x, y=events.y, t=events.t * 1000 + events.t % 400, p=events.p)
    with pytest.raises(ValueError, match=r"may be in us .* or ns .*--time-unit"):
        open_recording(path)
    assert_same(open_recording(path, time_unit="ns").read(), events)


@pytest.mark.parametrize("name", ["plain.npz", "structured.npy", "dsec.h5", "metavision.hdf5"])
def test_known_layouts_count_microseconds_however_quiet(tmp_path, name):
    events = random_events(6000, mean_gap_us=5000)
    assert_same(open_recording(encode(tmp_path, name, events)).read(), events)
