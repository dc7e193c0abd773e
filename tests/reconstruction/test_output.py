import re
import sys
from contextlib import contextmanager

import cv2
import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from e2vid.reconstruction.output import Output

from .streams import read_folder, read_movie

NAMES = ["a.mp4", "a.mkv", "a.gif", "a.npy", "a.npz", "a.bag", "a.mcap", "a"]


def ramps(count, shape=(32, 64)):
    ramp = np.linspace(0, 255, shape[1]).astype(np.uint8)
    return [(1000 * k, np.tile(np.roll(ramp, 4 * k), (shape[0], 1))) for k in range(count)]


def read_grey(path):
    if path.is_dir():
        return np.array(read_folder(path)[0])
    if path.suffix in (".bag", ".mcap"):
        with AnyReader([path]) as bag:
            images = [bag.deserialize(raw, topic.msgtype) for topic, _, raw in bag.messages()]
        return np.array([image.data.reshape(image.height, image.width) for image in images])
    if path.suffix in (".npy", ".npz"):
        return np.load(path) if path.suffix == ".npy" else np.load(path)["frames"]
    return read_movie(path)[0][..., 1]


def assert_holds(path, frames):
    found, expected = read_grey(path), np.array([image for _, image in frames])
    assert found.shape == expected.shape
    lossy = path.suffix in (".mp4", ".mov", ".mkv")
    assert np.abs(found.astype(int) - expected).mean() <= 1.5 * lossy


def kept(error):
    count, path = re.match(r"kept (\d+) finished frames? in (.*)", error.__notes__[0]).groups()
    return int(count), path


@contextmanager
def files_limited_to(size):
    """Writes past `size` fail as on a full disk, the last of them half done."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("name", [*NAMES, "a.mov", "take:2 é%d.mp4"])
def test_each_format_holds_the_frames_and_leaves_nothing_else(tmp_path, name):
    Output(tmp_path / name).write(ramps(20))
    with pytest.raises(FileExistsError, match="--overwrite"):
        Output(tmp_path / name)
    assert Output(tmp_path / name, overwrite=True).write(ramps(12)) == 12
    assert_holds(tmp_path / name, ramps(12))
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("name", ["a.mp4", "a.gif"])
def test_movies_keep_their_rate_their_colours_and_odd_sizes(tmp_path, name):
    image = np.full((21, 35, 3), (200, 40, 90), np.uint8)
    Output(tmp_path / name).write([(k, image) for k in range(30)], playback_fps=15)
    frames, seconds = read_movie(tmp_path / name)
    assert seconds == pytest.approx(2, abs=0.02)
    np.testing.assert_allclose(frames[-1, :21, :35].astype(int), image, atol=4)


@pytest.mark.parametrize("name", NAMES)
def test_ctrl_c_keeps_the_old_output_and_every_finished_frame(tmp_path, name):
    def interrupted(count):
        yield from ramps(count)
        raise KeyboardInterrupt

    Output(tmp_path / name).write(ramps(3))
    partial = {}
    for count in (0, 17, 5):
        with pytest.raises(KeyboardInterrupt) as stop:
            Output(tmp_path / name, overwrite=True).write(interrupted(count))
        if count:
            assert kept(stop.value)[0] == count
            partial[kept(stop.value)[1]] = count
    assert_holds(tmp_path / name, ramps(3))
    assert len(list(tmp_path.iterdir())) == 3
    for path, count in partial.items():
        assert_holds(tmp_path / path, ramps(count))


@pytest.mark.parametrize("share", [0, 0.3, 0.8, 1])
@pytest.mark.parametrize("name", NAMES)
def test_a_full_disk_keeps_the_old_output_and_what_it_says(tmp_path, name, share):
    frames, path = ramps(200), tmp_path / name
    Output(path).write(frames)
    size = (path / "timestamps.txt" if path.is_dir() else path).stat().st_size
    with pytest.raises(OSError, match=f"cannot write .*{name}: File too large") as full:  # noqa: SIM117
        with files_limited_to(max(0, int(size * share) - 1)):
            Output(path, overwrite=True).write(frames)
    assert_holds(path, frames)
    if not share:
        assert list(tmp_path.iterdir()) == [path]
    elif share > 0.5 and name not in ("a.bag", "a.mcap"):  # a bag needs a new index first
        count, partial = kept(full.value)
        assert count >= 60
        assert_holds(tmp_path / partial, frames[:count])


def test_a_folder_with_other_files_is_never_replaced(tmp_path):
    cv2.imwrite(str(tmp_path / "holiday.png"), np.zeros((2, 2), np.uint8))
    with pytest.raises(FileExistsError, match=r"holds holiday\.png"):
        Output(tmp_path, overwrite=True)


def test_a_file_that_appears_during_the_run_is_not_replaced(tmp_path):
    output = Output(tmp_path / "a.npy")
    (tmp_path / "a.npy").write_text("from another run")
    with pytest.raises(FileExistsError) as late:
        output.write(ramps(4))
    assert (tmp_path / "a.npy").read_text() == "from another run"
    assert_holds(tmp_path / kept(late.value)[1], ramps(4))


@pytest.mark.skipif(sys.platform == "win32", reason="has no such modes")
@pytest.mark.parametrize(("name", "mode"), [("a.mp4", 0o600), ("a.npz", 0o440), ("a", 0o700)])
def test_a_private_output_stays_private(tmp_path, name, mode):
    Output(tmp_path / name).write(ramps(2))
    (tmp_path / name).chmod(mode)
    Output(tmp_path / name, overwrite=True).write(ramps(3))
    assert (tmp_path / name).stat().st_mode & 0o777 == mode


def test_a_contact_sheet_spreads_over_any_number_of_frames(tmp_path):
    frames = ((k, np.full((30, 40), k // 4, np.uint8)) for k in range(1000))
    Output(tmp_path / "sheet.png").write(frames)
    sheet = cv2.imread(str(tmp_path / "sheet.png"), cv2.IMREAD_GRAYSCALE)
    centres = sheet[len(sheet) // 6 :: len(sheet) // 3, sheet.shape[1] // 8 :: sheet.shape[1] // 4]
    np.testing.assert_allclose(centres.ravel(), np.linspace(0, 250, 12), atol=6)
