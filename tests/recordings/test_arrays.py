import contextlib
import tracemalloc
from functools import partial

import cv2
import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from e2vid.events import Events
from e2vid.recordings import find_recordings, open_recording
from e2vid.recordings.formats.prophesee import ecf

from .encoders import HEIGHT, WIDTH, assert_same, ecf_chunk, encode, mvsec, random_events, wide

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


@pytest.mark.parametrize("name", ["mvsec.hdf5", "dsec.h5", "metavision.hdf5", "seconds.txt"])
def test_known_layouts_keep_their_unit_however_quiet(tmp_path, name):
    events = random_events(6000, mean_gap_us=5000)
    assert_same(open_recording(encode(tmp_path, name, events)).read(), events)


EVENTS = random_events(3000, start_us=2_000_000)
X, Y, T, P = wide(EVENTS)


@pytest.mark.parametrize(
    "p", [P + 1, P * 255, *((2 * P - 1).astype(kind) for kind in ("u1", "u2", "u4", "u8"))]
)
def test_other_spellings_of_polarity(tmp_path, p):
    np.savez(tmp_path / "named.npz", x=X, y=Y, t=T, p=p)
    np.save(tmp_path / "table.npy", np.stack([T, X, Y, p], axis=1))
    for name in ("named.npz", "table.npy"):
        assert_same(open_recording(tmp_path / name).read(), EVENTS)


def test_fractional_coordinates_go_to_the_nearest_pixel(tmp_path):
    x, y = (c + np.random.default_rng(0).uniform(-0.49, 0.49, len(c)) for c in (X, Y))
    np.save(tmp_path / "table.npy", np.stack([T, x, y, P], axis=1))
    assert_same(open_recording(tmp_path / "table.npy").read(), EVENTS)
    x[::10] = -7.5  # rectified out of the picture
    np.savez(tmp_path / "a.npz", x=x, y=y, t=T, p=P, width=WIDTH, height=HEIGHT)
    recording = open_recording(tmp_path / "a.npz")
    assert_same(recording.read(), EVENTS[x > -1])
    assert "left out 300 events" in recording.notices[0]


def save_mat_73(path, variables):
    def fill(group, fields):
        for name, value in fields.items():
            if isinstance(value, dict):
                fill(group.create_group(name), value)
            else:
                group[name] = np.atleast_2d(value).T
                group[name].attrs["MATLAB_class"] = "double"

    with h5py.File(path, "w", userblock_size=512) as file:
        fill(file, variables)
    with path.open("rb+") as file:
        file.write(b"MATLAB 7.3 MAT-file")


@pytest.mark.parametrize("save", [savemat, partial(savemat, do_compression=True), save_mat_73])
@pytest.mark.parametrize(
    "variables",
    [
        {"x": X[:, None], "y": Y[:, None], "ts": T[:, None], "pol": P[:, None]},
        {"aer": np.stack([X, Y, T / 1e6, 2 * P - 1], axis=1), "gain": 2},
        {"TD": {"x": X + 1, "y": Y + 1, "ts": T, "p": P + 1}},
        {"aedat": {"data": {"polarity": {"x": X, "y": Y, "timeStamp": T, "polarity": P}}}},
    ],
)
def test_matlab_files(tmp_path, save, variables):
    save(tmp_path / "a.mat", variables)
    assert_same(open_recording(tmp_path / "a.mat").read(), EVENTS)


@pytest.mark.parametrize(("camera", "p"), [("left_camera", P), ("samsung_mono", 1 - P)])
def test_evimo2_arrays(tmp_path, camera, p):
    (folder := tmp_path / camera / "scene").mkdir(parents=True)
    for name, array in {"t": T[:, None] / 1e6, "xy": np.c_[X, Y], "p": p[:, None]}.items():
        np.save(folder / f"dataset_events_{name}.npy", array)
    assert find_recordings(tmp_path) == [folder]
    for path in (folder, folder / "dataset_events_t.npy"):
        assert_same(open_recording(path).read(), EVENTS)


def test_bs_ergb_has_a_file_for_each_frame_in_32nds_of_a_pixel(tmp_path):
    for name in ("events", "images"):
        (tmp_path / name).mkdir()
    x, y = (np.where(c, 32 * c, 2**16 - 9).astype(np.uint16) for c in (X, Y))  # a little below 0
    for index, part in enumerate(np.array_split(np.arange(3000), 11)):
        arrays = {"x": x[part], "y": y[part], "timestamp": T[part], "polarity": P[part]}
        np.savez(tmp_path / "events" / f"{index}.npz", **arrays)
    for index in range(12):
        cv2.imwrite(str(tmp_path / "images" / f"{index}.png"), np.full((270, 350), index, np.uint8))
    np.savetxt(tmp_path / "images" / "timestamp.txt", T[::250])
    (recording,) = map(open_recording, find_recordings(tmp_path))
    assert (recording.width, recording.height) == (350, 270)
    assert_same(recording.read(), EVENTS)
    assert [(t, image[0, 0]) for t, image in recording.frames()] == list(
        zip(T[::250], range(12), strict=True)
    )
    assert_same(open_recording(tmp_path / "events" / "0.npz").read(), EVENTS[:273])


def test_v2e_frames_and_m3ed_resolution(tmp_path):
    with h5py.File(tmp_path / "v2e.h5", "w") as file:
        file["events"] = np.stack([T, X, Y, P], axis=1).astype(np.uint32)
        file.update(
            frame=np.ones((2, 300, 400), "u1"), frame_ts=np.uint32([5, 9]), frame_idx=[0, 7]
        )
    with h5py.File(tmp_path / "m3ed.h5", "w") as file:
        file.create_group("prophesee/left").update(x=X, y=Y, t=T, p=P)
        file["prophesee/left/calib/resolution"] = [1280, 720]
    v2e, m3ed = (open_recording(tmp_path / name) for name in ("v2e.h5", "m3ed.h5"))
    assert (v2e.width, v2e.height, v2e.frame_times_us().tolist()) == (400, 300, [5, 9])
    assert (m3ed.width, m3ed.height) == (1280, 720)
    assert_same(v2e.read(), EVENTS)
    assert_same(m3ed.read(), EVENTS)


@pytest.mark.parametrize(
    "declared",
    [
        {name: {"shape": (10**12,), "chunks": (1000,)} for name in "xytp"},
        {"t": {"shape": (3000,), "maxshape": (None,), "chunks": (4 * 10**8,)}},
        {"frames": {"shape": (1, 10**5, 10**5)}, "frame_t": {"shape": (1,)}},
        {"frames": {"shape": (10**7, 260, 346)}, "frame_t": {"shape": (10**7,)}},
        {"width": {"shape": (10**10,)}},
        {"t_offset": {"shape": (10**10,)}},
    ],
)
def test_absurd_hdf5_sizes_are_refused_in_little_memory(tmp_path, declared):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        arrays = {"x": X, "y": Y, "t": T, "p": P, "width": WIDTH, "height": HEIGHT}
        file.update({name: array for name, array in arrays.items() if name not in declared})
        for name, layout in declared.items():
            file.create_dataset(name, dtype="i8", **layout)
    tracemalloc.start()
    with pytest.raises(ValueError, match=r"needs over 256 MB|far more than the file holds"):
        list(open_recording(tmp_path / "a.h5").frames())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
