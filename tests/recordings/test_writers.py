import h5py
import numpy as np
import pytest

from e2vid.recordings import Frame, Recording, open_recording
from e2vid.recordings.atomic import replacing
from e2vid.recordings.writers import write_recording

from .encoders import HEIGHT, WIDTH, assert_same, random_events

IMAGES = np.random.default_rng(0).integers(0, 256, (2, HEIGHT, WIDTH), np.uint8)


class Made(Recording):
    width, height = WIDTH, HEIGHT

    def __init__(self, events, failure=None):
        self.events, self.failure = events, failure

    def chunks(self):
        yield self.events[:40]
        if self.failure:
            raise self.failure
        yield self.events[40:]

    def frames(self):
        return map(Frame, (10, 20), IMAGES, strict=True)


@pytest.mark.parametrize("suffix", [".npz", ".h5", ".hdf5", ".txt", ".csv"])
@pytest.mark.parametrize(
    ("start_us", "gap_us"), [(0, 3), (-100, 3), (1_643_243_628_999_900, 3), (10**9, 10**4)]
)
def test_what_is_written_reads_back(tmp_path, suffix, start_us, gap_us):
    events = random_events(6000, start_us=start_us, mean_gap_us=gap_us)
    assert write_recording(tmp_path / f"out{suffix}", Made(events)) == 6000
    recording = open_recording(tmp_path / f"out{suffix}")
    assert_same(recording.read(), events)
    assert (recording.width, recording.height, recording.size_source) == (WIDTH, HEIGHT, "file")


def test_files_open_in_their_own_libraries(tmp_path):
    events = random_events(100, start_us=999_900)
    for name in ("a.npz", "a.h5", "a.txt", "a.csv"):
        write_recording(tmp_path / name, Made(events))
    archive = np.load(tmp_path / "a.npz")
    assert set(archive) == {*"xytp", "frames", "frame_t", "width", "height"}
    assert (archive["width"], archive["height"]) == (WIDTH, HEIGHT)
    with h5py.File(tmp_path / "a.h5") as file:
        for arrays, prefix in ((archive, ""), (file, "events/")):
            assert_same(type(events)(*(arrays[prefix + name][:] for name in "xytp")), events)
            np.testing.assert_array_equal(arrays["frames"], IMAGES)
            assert arrays["frame_t"][:].tolist() == [10, 20]
    rows = list(zip(events.t, events.x, events.y, events.p, strict=True))
    seconds = [f"{t / 1e6:.6f} {x} {y} {p}" for t, x, y, p in rows]
    assert (tmp_path / "a.txt").read_text().splitlines() == [f"{WIDTH} {HEIGHT}", *seconds]
    np.testing.assert_array_equal(np.loadtxt(tmp_path / "a.csv", delimiter=",", skiprows=2), rows)


@pytest.mark.parametrize("suffix", [".npz", ".h5", ".txt", ".aedat4", ".raw", ".bag", ".mcap"])
@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, suffix, failure):
    path = tmp_path / f"out{suffix}"
    path.write_text("precious")
    with pytest.raises(FileExistsError, match="--overwrite"):
        write_recording(path, Made(random_events(100)))
    with pytest.raises(failure):
        write_recording(path, Made(random_events(100), failure), overwrite=True)
    assert path.read_text() == "precious"
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_that_appears_meanwhile_is_kept(tmp_path):
    path = tmp_path / "out.txt"
    with pytest.raises(FileExistsError), replacing(path) as temporary:
        temporary.write_text("ours")
        path.write_text("theirs")
    assert path.read_text() == "theirs"
