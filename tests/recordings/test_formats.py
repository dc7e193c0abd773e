import json
import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from e2vid.events import Events
from e2vid.recordings import find_recordings, open_recording

from .encoders import ENCODERS, HEIGHT, WIDTH, assert_same, encode, random_events

ASKS = {
    "nanoseconds_with_size.npz": r"us .* or ns .*--time-unit",
    "epoch_float32.npz": "float32, which rounds them to steps of 128 s",
}


def test_real_recordings_read_to_their_known_values(shared_data):
    folder = shared_data / "recordings"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        recording = open_recording(folder / name)
        events = recording.read()
        found = {
            "width": recording.width,
            "height": recording.height,
            "events": len(events),
            "on_events": events.p.sum(),
            "sum_x": events.x.sum(),
            "sum_y": events.y.sum(),
            "t_first_us": events.t[0],
            "t_last_us": events.t[-1],
            "frames": len(recording.frame_times_us()),
            "size_stated_in_file": recording.size_source == "file",
        }
        assert found == {"size_stated_in_file": True} | expected, name


@pytest.mark.parametrize(
    "name",
    [
        "camera/davis346_cradle.aedat4",
        "repacked/mvsec.hdf5",
        "repacked/event_cnn_minimal.h5",
        "repacked/evreal",
    ],
)
def test_real_frames_match_the_clip(shared_data, name):
    clip = np.load(shared_data / "clips" / "cradle.npz")
    recording = open_recording(shared_data / "recordings" / name)
    times_us, images = zip(*recording.frames(), strict=True)
    np.testing.assert_array_equal(images, clip["frames"])
    start_us = next(recording.chunks()).t[0]
    np.testing.assert_array_equal(times_us - start_us, clip["frame_t"] - clip["t"][0])


@pytest.mark.parametrize("name", ENCODERS)
@pytest.mark.parametrize("count", [1, 3000])
def test_each_format_gives_back_its_events(tmp_path, name, count):
    events = random_events(count, start_us=1234)
    recording = open_recording(encode(tmp_path, name, events))
    assert (recording.width, recording.height) == (WIDTH, HEIGHT)
    assert_same(recording.read(), events)
    assert_same(recording.read(), events)
    assert not list(recording.frames())
    assert not len(recording.trigger_times_us(edge="both"))
    assert not [notice for notice in recording.notices if "no sensor size" not in notice]


@pytest.mark.parametrize("name", [name for name in ENCODERS if "arrays" not in name])
def test_a_long_recording_comes_in_several_chunks(tmp_path, name):
    events = random_events(70_000, mean_gap_us=0.2)
    recording = open_recording(encode(tmp_path, name, events))
    assert 0 < len(next(recording.chunks())) < len(events)
    assert_same(recording.read(), events)


@settings(max_examples=150)
@given(
    name=st.sampled_from(list(ENCODERS)),
    count=st.integers(1, 400),
    seed=st.integers(0, 2**32),
    start_us=st.integers(0, 2**23),
    gap_us=st.sampled_from([0, 0.1, 3, 400]),
    words=st.integers(1, 100),
)
def test_any_events_read_back_in_chunks_of_any_size(
    tmp_path_factory, name, count, seed, start_us, gap_us, words
):
    events = random_events(count, seed, start_us, gap_us)
    path = encode(tmp_path_factory.mktemp("any"), name, events)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("e2vid.recordings.reader.CHUNK_EVENTS", words)
        patch.setattr("e2vid.recordings.formats.arrays.named._READ_EVENTS", words)
        patch.setattr("e2vid.recordings.formats.text.files.BLOCK_CHARACTERS", 500 + words)
        unit = "s" if re.search("seconds|savetxt|evreal|mvsec", name) else "us"
        assert_same(open_recording(path, time_unit=unit).read(), events)


def test_content_decides_over_a_wrong_suffix(tmp_path):
    events = random_events(10)
    path = encode(tmp_path, "lz4.aedat4", events).rename(tmp_path / "renamed.aedat")
    assert_same(open_recording(path).read(), events)


def test_a_folder_gives_its_recordings_in_order(tmp_path):
    (tmp_path / "day2").mkdir()
    events = random_events(10)
    found = [encode(tmp_path, name, events) for name in ("arrays_db3", "cd.dat")]
    found += [encode(tmp_path / "day2", "evt3.raw", events), encode(tmp_path, "evreal", events)]
    for other in ("README.txt", "timestamps.txt", ".hidden.npz", "photo.png"):
        (tmp_path / other).write_text("not events")
    (tmp_path / "day2" / "up").symlink_to(tmp_path)
    assert find_recordings(tmp_path) == found
    assert [find_recordings(path) for path in found] == [[path] for path in found]
    with pytest.raises(ValueError, match="folder of recordings"):
        open_recording(tmp_path)


def test_missing_and_empty_folders_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        find_recordings(tmp_path / "absent")
    with pytest.raises(ValueError, match="holds no recordings"):
        find_recordings(tmp_path)


def test_info_loads_no_heavy_library(tmp_path):
    paths = [encode(tmp_path, name, random_events(10)) for name in ENCODERS]
    script = (
        "import sys; from e2vid.cli import main;"
        "assert not any(main(['info', path]) for path in sys.argv[1:]);"
        "assert not {'torch', 'numba', 'cv2', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, *paths], check=True, capture_output=True)


def test_awkward_files_read_to_their_known_values(shared_data):
    folder = shared_data / "awkward"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        if name in ASKS:
            with pytest.raises(ValueError, match=ASKS[name]):
                open_recording(folder / name)
            if "float32" in name:
                continue
        recording = open_recording(folder / name, time_unit="ns" if name in ASKS else None)
        events = recording.read()
        found = recording.width, recording.height, len(events), events.p.sum()
        found += events.x.sum(), events.y.sum(), events.t[-1] - events.t[0]
        assert found == tuple(expected.values())[:7], name


def test_n_mnist_bytes(tmp_path):
    overflow = [0, 240, 0, 0, 0]
    (tmp_path / "00001.bin").write_bytes(bytes([7, 15, 0x81, 2, 3, *overflow, 33, 0, 1, 2, 4]))
    events = open_recording(tmp_path / "00001.bin").read()
    assert_same(events, Events.checked([7, 33], [15, 0], [0x10203, 0x12204], [1, 0], 34, 34))


@pytest.mark.parametrize(
    ("header", "name", "size"),
    [("% system_ID 21", "evt2.raw", (640, 480)), ("% system_ID 48", "evt3.raw", (1280, 720))],
)
def test_an_old_raw_header_gives_only_the_system(tmp_path, header, name, size):
    events = random_events(50)
    path = encode(tmp_path, name, events)
    path.write_bytes(f"{header}\n".encode() + path.read_bytes().partition(b"% end\n")[2])
    recording = open_recording(path)
    assert (recording.width, recording.height) == size
    assert_same(recording.read(), events)


def test_event_stream_waits_are_told_from_coordinates(tmp_path, monkeypatch):
    monkeypatch.setattr("e2vid.recordings.reader.CHUNK_EVENTS", 7)
    events = random_events(3000, mean_gap_us=200)
    assert_same(open_recording(encode(tmp_path, "dvs.es", events)).read(), events)
    header = b"Event Stream\2\0\0\2\x30\1\xf0\0"  # an ATIS of 304x240
    brighter, exposure, darker = (bytes([5 << 2 | kind, 0xFF, 0, 9, 0]) for kind in (2, 1, 0))
    (tmp_path / "atis.es").write_bytes(header + brighter + b"\xfe\xfc" + exposure + darker)
    expected = Events.checked([255, 255], [230, 230], [5, 15 + 126], [1, 0], 304, 240)
    assert_same(open_recording(tmp_path / "atis.es").read(), expected)
