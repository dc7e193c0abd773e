"""Bad input, in every format."""

import dataclasses
import re

import numpy as np
import pytest

from e2vid.events import Events
from e2vid.recordings import open_recording

from .encoders import ENCODERS, HEIGHT, WIDTH, assert_same, encode, random_events

FUZZ_TRIALS = 60
FILES = [name for name in ENCODERS if "." in name]
SALVAGED = [
    name for name in FILES if not name.endswith((".npz", ".h5", ".hdf5", ".mat"))
]  # see test_cut


def refusal(path, **options):
    with pytest.raises(ValueError) as caught:
        open_recording(path, **options).read()
    message = str(caught.value)
    assert message.startswith(f"{path}: ")
    assert "\n" not in message
    return message


def changed(events, name, index, value):
    column = getattr(events, name).copy()
    column[index] = value
    return dataclasses.replace(events, **{name: column})


@pytest.mark.parametrize("name", FILES)
def test_empty_and_foreign_files_are_refused(tmp_path, name):
    path = tmp_path / name
    path.touch()
    assert "is empty" in refusal(path)
    for content in (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), b"Dear diary,\nno events today.\n"):
        path.write_bytes(content)
        refusal(path)


@pytest.mark.parametrize("name", ["evt2.raw", "evt3.raw", "cd.dat", "plain.npz", "packets.bag"])
def test_many_coordinates_off_the_sensor_are_refused(tmp_path, name):
    events = changed(random_events(70_000), "x", np.s_[69_000::10], WIDTH)
    message = refusal(encode(tmp_path, name, events))
    assert f"event 69000: x = {WIDTH}, outside the {WIDTH}x{HEIGHT} sensor (100 of 70000" in message


@pytest.mark.parametrize("name", ["evt2.raw", "evt3.raw", "cd.dat", "davis.aedat", "arrays.bag"])
def test_a_clock_reset_is_located(tmp_path, name):
    events = Events.concatenate([random_events(100, start_us=5_000_000), random_events(100)])
    message = refusal(encode(tmp_path, name, events))
    assert "event 100: time steps back from 5.0" in message


def test_an_evt3_reset_late_in_the_clock_is_no_wrap(tmp_path):
    events = Events.concatenate([random_events(100, start_us=12_000_000), random_events(100)])
    assert "event 100: time steps back from 12.0" in refusal(encode(tmp_path, "evt3.raw", events))
    bag = open_recording(encode(tmp_path, "packets.bag", events))  # which may have lost packets
    assert bag.read().t[100] == 2**24 + events.t[100]
    assert "clock was reset, or 4.8 s of packets were lost" in bag.notices[0]


def test_a_jump_of_days_is_refused(tmp_path):
    events = Events.concatenate(
        [random_events(100), random_events(100, start_us=3 * 86400 * 10**6)]
    )
    message = refusal(encode(tmp_path, "plain.npz", events), time_unit="us")
    assert "event 100: time jumps ahead by 259200 s" in message


def test_slight_disorder_is_evened_out_and_told_once(tmp_path, caplog):
    events = Events.checked([1, 2, 3, 4], [0] * 4, [10, 30, 25, 40], [1] * 4, WIDTH, HEIGHT)
    recording = open_recording(encode(tmp_path, "cd.dat", events))
    recording.read()
    assert recording.read().t.tolist() == [10, 30, 30, 40]
    assert ["1 late" in message for message in caplog.messages] == [True]


def test_size_comes_from_the_file_then_the_options_then_the_events(tmp_path, caplog):
    events = random_events(50)
    stated, unstated = (encode(tmp_path, name, events) for name in ("cd.dat", "structured.npy"))
    assert open_recording(unstated, width=640, height=480).width == 640
    assert not caplog.messages
    assert open_recording(stated, width=640, height=480).width == WIDTH
    assert open_recording(unstated).height == HEIGHT
    assert "--width and --height are unused" in caplog.messages[0]
    assert f"using {WIDTH}x{HEIGHT} from the largest" in caplog.messages[1]
    assert "both --width and --height" in refusal(unstated, width=640)
    assert "from 1 to 8192" in refusal(unstated, width=10**6, height=10**6)


@pytest.mark.parametrize("name", SALVAGED)
def test_a_cut_file_yields_what_is_whole_and_says_so(tmp_path, name):
    events = random_events(11_000 if "aedat4" in name else 3000)
    path = encode(tmp_path, name, events)
    data = path.read_bytes()
    end = len(data) * 3 // 4
    end += {".txt": data.index(b"\n", end) - end - 3}.get(path.suffix, 0)
    told = []
    for cut in (end, end - 1):  # one of them may fall between two records
        path.write_bytes(data[:cut])
        recording = open_recording(path)
        found = recording.read()
        assert len(events) / 3 < len(found) < len(events)
        assert_same(found, events[: len(found)])
        told += [notice for notice in recording.notices if "cut off" in notice]
    assert told


@pytest.mark.parametrize(
    "name", [name for name in SALVAGED if not name.endswith((".npy", ".gz", ".zip"))]
)
def test_zeros_left_by_a_power_cut_are_no_events(tmp_path, name):
    events = random_events(11_000 if "aedat4" in name else 3000)
    path = encode(tmp_path, name, events)
    data = path.read_bytes()
    path.write_bytes(data[: len(data) * 3 // 4].ljust(len(data) + 70_000, b"\0"))
    recording = open_recording(path)
    found = recording.read()
    assert len(events) / 3 < len(found) < len(events)
    assert_same(found, events[: len(found)])
    assert "cut off" in recording.notices[0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [name for name in ENCODERS if not re.search(r"\.h|evreal", name)])
def test_fuzzed_files_give_valid_events_or_one_line(tmp_path, name):
    path = encode(tmp_path, name, random_events(200))
    path = next(path.glob(f"{name}*")) if path.is_dir() else path
    data = np.frombuffer(path.read_bytes(), np.uint8)
    rng = np.random.default_rng(0)
    for trial in range(FUZZ_TRIALS):
        damaged = data.copy()
        reach = len(data) if trial % 2 else 150
        damaged[rng.integers(0, reach, 3)] = rng.integers(0, 256, 3)
        path.write_bytes(damaged[: rng.integers(1, len(data))] if trial % 3 == 0 else damaged)
        try:
            recording = open_recording(path)
            events = recording.read()
            assert len(list(recording.frames())) == len(recording.frame_times_us())
            recording.triggers()
        except ValueError as error:
            assert str(error).startswith(f"{path}: ")
            assert "\n" not in str(error)
        else:
            assert events.x.max() < recording.width
            assert events.y.max() < recording.height
            assert (np.diff(events.t) >= 0).all()
