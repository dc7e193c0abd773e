import shutil

import cv2
import h5py
import numpy as np
import pytest

from e2vid.events import Events
from e2vid.stereo.compare import sgbm
from e2vid.stereo.data import dsec, mvsec
from e2vid.stereo.data.middlebury import Middlebury
from e2vid.stereo.data.simulated import Layered
from e2vid.stereo.inputs import Inputs, planes_of, spreading


@pytest.fixture
def calibrations(shared_data):
    return shared_data / "stereo" / "calibration"


def mvsec_files(calibrations):
    return [calibrations / f"mvsec_indoor_flying_{side}.yaml" for side in ("left", "right")]


def centre_of(planes):
    weights = abs(planes).sum(0).numpy()
    return [(weights * axis).sum() / weights.sum() for axis in np.indices(weights.shape)[::-1]]


def test_voxels_are_linear_on_all_three_axes_and_standardised():
    rng = np.random.default_rng(0)
    x, y, p = rng.integers((9, 7, 2), size=(80, 3)).T
    t = np.sort(rng.integers(0, 90_000, 80))
    forward = np.indices((7, 9))[::-1].transpose(1, 2, 0) + rng.normal(size=(7, 9, 2))
    found = planes_of(Events.checked(x, y, t, p, 9, 7), 95_000, 9, 7, Inputs(), spreading(forward))

    expected, grid = np.zeros((5, 7, 9)), np.indices((5, 7, 9)).transpose(1, 2, 3, 0)
    for n in np.flatnonzero(t > 45_000):
        place = 4 * (t[n] - 45_000) / 50_000, *forward[y[n], x[n], ::-1]
        expected += (2 * p[n] - 1) * (1 - abs(grid - place)).clip(0).prod(-1)
    active = expected[expected != 0]
    expected[expected != 0] = (active - active.mean()) / active.std()
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert not planes_of(Events.empty(), 0, 9, 7, Inputs()).any()


@pytest.mark.parametrize(("split", "sizes"), [(1, [3110, 200, 861]), (3, [2600, 200, 1343])])
def test_mvsec_has_the_published_splits(split, sizes):
    parts = [mvsec.split_frames(split, part) for part in ("train", "validate", "test")]
    assert list(map(len, parts)) == sizes
    assert len({frame for part in parts for frame in part}) == sum(sizes)


def test_mvsec_in_its_original_layout(tmp_path, calibrations):
    _, frame = mvsec.split_frames(1, "validate")[0]
    times = 1_504_645_177.0 + 0.05 * np.arange(frame + 1)
    with h5py.File(tmp_path / "indoor_flying1_gt.hdf5", "w") as file:
        depth = file.create_dataset(
            "davis/left/depth_image_rect", (frame + 1, 260, 346), "f4", chunks=True
        )
        depth[frame] = np.where(np.arange(346) < 100, np.nan, 2.0)
        file["davis/left/depth_image_rect_ts"] = times
    with h5py.File(tmp_path / "indoor_flying1_data.hdf5", "w") as file:
        for side in "left", "right":
            rows = [(9, 9, -0.06, 1), (100, 100, -0.02, 1), (100, 100, -0.01, -1), (9, 9, 0.001, 1)]
            file[f"davis/{side}/events"] = np.add(rows, [0, 0, times[-1], 0])
            file[f"davis/{side}/image_raw"] = np.uint8([10, 51, 90])[:, None, None] + np.zeros(
                (260, 346), "u1"
            )
            file[f"davis/{side}/image_raw_ts"] = times[-1] + np.array([-0.03, 0.004, 0.03])
    sample = mvsec.Mvsec(tmp_path, 1, mvsec_files(calibrations)).samples("validate", Inputs())[0]
    assert centre_of(sample.events[0]) == pytest.approx([107.69, 97.49], abs=0.05)
    assert sample.disparity[0, 99:101].tolist() == [0, 10]
    assert sample.images[:, 130, 170].tolist() == pytest.approx([0.2, 0.2])


def test_mvsec_as_ddes_prepares_it(tmp_path):
    (_, frame), folder = mvsec.split_frames(1, "validate")[0], tmp_path / "indoor_flying_1"
    for name, level in ("image0", 51), ("image1", 102), ("disparity_image", 70):
        (folder / name).mkdir(parents=True)
        picture = np.full((260, 346), level, np.uint8)
        picture[0] = 255
        cv2.imwrite(str(folder / name / f"{frame:06d}.png"), picture)
    np.savetxt(folder / "timestamps.txt", times := 100 + 0.05 * np.arange(frame + 1))
    for side in 0, 1:
        (folder / f"event{side}").mkdir()
        for number in frame - 1, frame:
            x = 30 - 10 * side + frame - number
            rows = [(times[number] - 0.03, x, 7, 1), (times[number] - 0.01, x, 7, -1)]
            np.save(folder / f"event{side}/{number:06d}.npy", rows)
    sample = mvsec.Mvsec(tmp_path).samples("validate", Inputs())[0]
    np.testing.assert_allclose(
        [centre_of(side) for side in sample.events], [(30, 7), (20, 7)], 1e-5
    )
    assert sample.disparity[:2, 0].tolist() == [0, 10]


def test_dsec_in_its_layout(tmp_path, calibrations):
    hdf5plugin = pytest.importorskip("hdf5plugin")
    folder, offset = tmp_path / dsec.TEST[0], 49_599_300_523
    for name in "calibration", "disparity/event", "images/left/rectified", "images/right/rectified":
        (folder / name).mkdir(parents=True)
    shutil.copy(calibrations / "dsec_cam_to_cam.yaml", folder / "calibration/cam_to_cam.yaml")
    np.savetxt(folder / "disparity/timestamps.txt", [offset, offset + 100_000], "%d")
    np.savetxt(folder / "images/timestamps.txt", offset + 50_000 * np.arange(3), "%d")
    for number in 0, 2:
        levels = np.full((480, 640), 640 * number, np.uint16)
        cv2.imwrite(str(folder / f"disparity/event/{number:06d}.png"), levels)
    for side in "left", "right":
        for number in range(3):
            frame = cv2.circle(
                np.zeros((1080, 1440, 3), "u1"), (692, 618), 9, [127 * number] * 3, -1
            )
            cv2.imwrite(str(folder / f"images/{side}/rectified/{number:06d}.png"), frame)
        (folder / "events" / side).mkdir(parents=True)
        with h5py.File(folder / f"events/{side}/events.h5", "w") as file:
            columns = (
                [5, 50, 50, 5],
                [5, 60, 60, 5],
                [40_000, 60_000, 90_000, 100_001],
                [1, 1, 0, 1],
            )
            for key, values, kind in zip("xytp", columns, ["u2", "u2", "u4", "u1"], strict=True):
                file.create_dataset(f"events/{key}", data=values, dtype=kind, **hdf5plugin.Blosc())
            file["t_offset"], file["ms_to_idx"] = offset, np.zeros(101, "u8")
        with h5py.File(folder / f"events/{side}/rectify_map.h5", "w") as file:
            file["rectify_map"] = np.indices((480, 640))[::-1].transpose(1, 2, 0) + np.array(
                [2.5, -1]
            )
    with pytest.raises(FileNotFoundError, match=dsec.TEST[1]):
        dsec.Dsec(tmp_path).samples("test", Inputs(15))
    for name in dsec.TEST[1:]:
        (tmp_path / name).symlink_to(folder)

    samples = dsec.Dsec(tmp_path).samples("test", Inputs(15))
    assert len(samples) == 5
    sample = samples[4]
    assert sample.events.shape == (2, 15, 480, 640)
    assert centre_of(sample.events[1]) == pytest.approx([52.5, 59])
    assert centre_of(sample.images) == pytest.approx([320, 240], abs=0.3)
    assert sample.images.max() > 0.99
    assert sample.disparity.unique().tolist() == [5]


def test_simulated_views_match_at_their_true_disparity():
    samples, errors = Layered(height=48).samples("test", None), []
    for index in range(8):
        left, right = (255 * samples[index].images).byte().numpy()
        errors.append(np.median(abs(sgbm(left, right) - samples[index].disparity.numpy())[:, 64:]))
    assert np.median(errors) < 0.5


def test_middlebury_pairs_have_their_scale_and_their_events_end_at_the_photo(shared_data):
    pairs = Middlebury(shared_data / "stereo").pairs()
    assert len(pairs) == 4
    for pair in pairs:
        assert 10 < pair.disparity.max() < 64
        found = sgbm(*((255 * image).astype(np.uint8) for image in pair.images))
        assert np.median(abs(found - pair.disparity)[pair.disparity > 0]) < 0.5
    left = pairs[0].events[0]
    left, counts = left[left.count_until(590_000) :], np.zeros(pairs[0].disparity.shape)
    np.add.at(counts, (left.y, left.x), 2.0 * left.p - 1)
    down, across = np.gradient(np.log(pairs[0].images[0] + 0.02))
    change = 0.8 * across + 0.6 * down
    fits = [(counts * np.roll(change, shift, 1)).sum() for shift in range(-3, 4)]
    assert np.argmax(fits) in (3, 4)  # events trail the motion by a fraction of a pixel
