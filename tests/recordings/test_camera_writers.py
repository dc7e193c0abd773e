"""The cameras' own formats, each read back by a library that did not write it."""

import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from e2vid.cli import main
from e2vid.recordings import open_recording
from e2vid.recordings.recording import IMU, pack_triggers

WIDTH, HEIGHT, ORIGIN_US = 40, 30, 1_700_000_000_250_000


@pytest.fixture
def held(tmp_path):
    """The arrays of `in.npz`."""
    chance = np.random.default_rng(0)
    x, y, p = chance.integers(0, [[WIDTH], [HEIGHT], [2]], (3, 900))
    imu = np.zeros(50, IMU)
    imu["t"] = ORIGIN_US + 2000 * np.arange(50)
    imu["acceleration"], imu["angular_velocity"] = chance.normal(size=(2, 50, 3))
    arrays = {
        **dict(zip("xyp", (x, y, p), strict=True)),
        "t": ORIGIN_US + np.cumsum(chance.integers(0, 220, 900)),
        "frames": chance.integers(0, 256, (3, HEIGHT, WIDTH), np.uint8),
        "frame_t": ORIGIN_US + np.array([10_000, 50_000, 90_000]),
        "exposure_us": np.array([4000, 5001, 6000]),
        "triggers": pack_triggers(ORIGIN_US + np.array([700, 60_000, 10**6]), 0, [1, 0, 1]),
        "imu": imu,
    }
    np.savez(tmp_path / "in.npz", **arrays, width=WIDTH, height=HEIGHT)
    return arrays


@pytest.fixture
def convert(held, tmp_path):
    def run(name, *options):
        assert main(["convert", str(tmp_path / "in.npz"), str(tmp_path / name), *options]) == 0
        return tmp_path / name

    return run


def assert_events(held, x, y, t, p):
    np.testing.assert_array_equal([x, y, t, p], [held[name] for name in "xytp"])


@pytest.mark.parametrize("suffix", [".npz", ".h5", ".aedat4", ".bag", ".mcap"])
def test_a_stretch_keeps_its_events_frames_exposures_and_imu(held, convert, suffix):
    recording = open_recording(convert(f"out{suffix}", "--start", "0.03", "--end", "0.07"))
    start_us, end_us = held["t"][0] + np.array([30_000, 70_000])
    events, imu = ((start_us < t) & (t <= end_us) for t in (held["t"], held["imu"]["t"]))
    assert_events({name: held[name][events] for name in "xytp"}, *recording.read().columns)
    np.testing.assert_equal(list(recording.frames()), [(held["frame_t"][1], held["frames"][1])])
    assert recording.exposures_us().tolist() == [5001]
    samples = np.concatenate(list(recording.imu()))
    np.testing.assert_array_equal(samples["t"], held["imu"]["t"][imu])
    for name in "acceleration", "angular_velocity":
        np.testing.assert_allclose(samples[name], held["imu"][name][imu], rtol=1e-6)


def test_an_empty_stretch_is_refused(held, tmp_path, capsys):
    assert main(["convert", str(tmp_path / "in.npz"), str(tmp_path / "a.h5"), "--start=9"]) == 1
    assert "no event falls" in capsys.readouterr().err and not (tmp_path / "a.h5").exists()


def test_aedat4_opens_in_dv_processing(held, convert):
    dv = pytest.importorskip("dv_processing")
    file = dv.io.MonoCameraRecording(str(convert("out.aedat4")))
    assert tuple(file.getEventResolution()) == (WIDTH, HEIGHT)
    everything = ORIGIN_US - 10**6, ORIGIN_US + 10**7
    events = file.getEventsTimeRange(*everything).numpy()
    assert_events(held, *(events[name] for name in ("x", "y", "timestamp", "polarity")))
    frames = file.getFramesTimeRange(*everything)
    np.testing.assert_array_equal([frame.image for frame in frames], held["frames"])
    assert [frame.exposure.microseconds for frame in frames] == [4000, 5001, 6000]
    assert frames[0].timestamp == ORIGIN_US + 8000
    sample = file.getImuTimeRange(*everything)[7]
    np.testing.assert_allclose(sample.getAccelerations(), held["imu"]["acceleration"][7], rtol=1e-3)
    np.testing.assert_allclose(
        sample.getAngularVelocities(), held["imu"]["angular_velocity"][7], rtol=1e-5
    )
    edges = [(t.timestamp, "RISING" in t.type.name) for t in file.getTriggersTimeRange(*everything)]
    assert edges == held["triggers"][["t", "rising"]].tolist()


def test_raw_opens_in_expelliarmus_and_says_what_changed(held, convert, caplog):
    expelliarmus = pytest.importorskip("expelliarmus")
    path = convert("out.raw")
    assert "1700000000 s less" in caplog.text and "no frames or IMU" in caplog.text
    events, shift_us = expelliarmus.Wizard("evt2").read(path), 1_700_000_000 * 10**6
    assert_events(held, events["x"], events["y"], events["t"] + shift_us, events["p"])
    triggers = open_recording(path).triggers()
    triggers["t"] += shift_us
    np.testing.assert_array_equal(triggers, held["triggers"])


def ros1_messages(path):
    with AnyReader([path]) as bag:
        return [(c.topic, bag.deserialize(raw, c.msgtype)) for c, _, raw in bag.messages()]


def ros2_messages(path):
    reader = pytest.importorskip("mcap_ros2.reader")
    return [(read.channel.topic, read.ros_msg) for read in reader.read_ros2_messages(path)]


@pytest.mark.parametrize(("name", "read"), [("a.bag", ros1_messages), ("a.mcap", ros2_messages)])
def test_a_bag_decodes_by_its_own_definitions(held, convert, name, read):
    topics = {}
    for topic, message in read(convert(name)):
        topics.setdefault(topic, []).append(message)
    assert {(m.width, m.height) for m in topics["/dvs/events"]} == {(WIDTH, HEIGHT)}
    events = [event for message in topics["/dvs/events"] for event in message.events]
    rows = [(e.x, e.y, e.ts.sec * 10**6 + e.ts.nanosec // 1000, e.polarity) for e in events]
    assert_events(held, *np.transpose(rows))
    assert [bytes(m.data) for m in topics["/dvs/image_raw"]] == list(map(bytes, held["frames"]))
    sample, expected = topics["/dvs/imu"][7], held["imu"][7]
    assert sample.linear_acceleration.z == expected["acceleration"][2]
    assert sample.angular_velocity.x == expected["angular_velocity"][0]
