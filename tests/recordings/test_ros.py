import numpy as np
import pytest

from e2vid.recordings import open_recording

from .encoders import (
    HEIGHT,
    IMAGE,
    ROS1,
    ROS2,
    WIDTH,
    assert_same,
    evt3_words,
    interleave,
    packet_bag,
    random_events,
    wide,
)

EPOCH_US = 1_702_669_729_854_452


@pytest.mark.parametrize(("ros", "name"), [(ROS1, "stereo.bag"), (ROS2, "stereo")])
def test_each_camera_comes_with_its_own_frames(tmp_path, ros, name):
    events = random_events(50, start_us=EPOCH_US)
    grey = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH), np.uint8)
    red = np.tile(np.array([200, 0, 0], np.uint8), HEIGHT * WIDTH)
    topics = {
        "/left/events": [ros.array(events[:0]), ros.array(events[:1]), ros.array(events[1:])],
        "/right/events": [ros.array(events[:9])],
        "/left/image_raw": [ros.message(IMAGE, EPOCH_US, "mono8", 0, WIDTH, grey.ravel())],
        "/right/image_raw": [ros.message(IMAGE, 7, "rgb8", 0, 3 * WIDTH, red)],
    }
    ros.write(tmp_path / name, topics)
    with pytest.raises(ValueError, match="one of: /left/events, /right/events"):
        open_recording(tmp_path / name)
    left, right = (open_recording(tmp_path / name, camera=side) for side in ("left", "right"))
    assert_same(left.read(), events)
    assert left.frame_times_us().tolist() == [EPOCH_US]
    np.testing.assert_array_equal(next(left.frames()).image, grey)
    assert (next(right.frames()).image == round(0.299 * 200)).all()


@pytest.mark.parametrize("encoding", ["mono", "libcaer", "libcaer_cmp"])
def test_packets_that_count_from_a_time_base(tmp_path, encoding):
    events = random_events(300, start_us=EPOCH_US, mean_gap_us=100)
    messages = []
    for part in (events[:200], events[200:]):
        x, y, t, p = wide(part)
        t -= part.t[0]
        payload = {
            "mono": (p << 63 | y << 48 | x << 32 | t * 1000).astype("<u8"),
            "libcaer": (t << 32 | x << 17 | y << 2 | p << 1 | 1).astype("<u8"),
            "libcaer_cmp": interleave(
                (t >> 12, t >= 4096),
                (0x1000 | t & 0xFFF, True),
                (0x2000 | x, True),
                (0x3000 | p << 11 | y, x % 2 == 0),
                (0x4000 | p << 11 | y // 8 * 8, x % 2 == 1),
                (0x5000 | 1 << y % 8, x % 2 == 1),
            ).astype("<u2"),
        }[encoding]
        messages.append(ROS2.packet(payload, encoding, int(part.t[0]) * 1000))
    ROS2.write(tmp_path / "bag", {"/event_camera/events": messages})
    assert_same(open_recording(tmp_path / "bag").read(), events)


@pytest.mark.parametrize("keep_metadata", [True, False])
@pytest.mark.parametrize("storage", ["SQLITE3", "MCAP"])
def test_a_cut_ros2_bag_yields_its_whole_messages(tmp_path, storage, keep_metadata):
    events = random_events(20_000)
    packet_bag(ROS2, tmp_path / "bag", events, storage=storage)
    (file,) = (tmp_path / "bag").glob("bag*")
    data = file.read_bytes()
    file.write_bytes(data[: len(data) * 3 // 4])
    if not keep_metadata:
        (tmp_path / "bag" / "metadata.yaml").unlink()
    recording = open_recording(tmp_path / "bag")
    found = recording.read()
    assert 10_000 < len(found) < 20_000
    assert_same(found, events[: len(found)])
    assert "cut off" in recording.notices[0]


def test_a_database_cut_anywhere_in_a_page_yields_no_damaged_message(tmp_path):
    events = random_events(20_000)
    packet_bag(ROS2, tmp_path / "bag", events, storage="SQLITE3")
    (file,) = (tmp_path / "bag").glob("*.db3")
    data = file.read_bytes()
    for end in range(len(data) // 2, len(data) // 2 + 8192, 401):
        file.write_bytes(data[:end])
        found = open_recording(file).read()
        assert len(found) > 5000
        assert_same(found, events[: len(found)])


def test_compressed_mcap_chunks_are_salvaged(tmp_path):
    events = random_events(1000)
    packet_bag(ROS2, tmp_path / "bag", events, storage="MCAP", compression=True)
    (file,) = (tmp_path / "bag").glob("*.mcap")
    file.write_bytes(file.read_bytes()[:-40])
    assert_same(open_recording(file).read(), events)


def test_a_bag_without_events_lists_its_topics(tmp_path):
    picture = ROS1.message(IMAGE, 0, "mono8", 0, 0, np.zeros(0, np.uint8))
    ROS1.write(tmp_path / "a.bag", {"/webcam/image": [picture]})
    with pytest.raises(ValueError, match="no topic holds events, among: /webcam/image"):
        open_recording(tmp_path / "a.bag")


def test_damage_inside_a_closed_bag_is_not_taken_for_its_end(tmp_path):
    path = tmp_path / "a.bag"
    packet_bag(ROS1, path, random_events(5000))
    data = path.read_bytes()
    middle = len(data) // 2
    path.write_bytes(data[:middle] + bytes(4096) + data[middle + 4096 :])
    with pytest.raises(ValueError, match=r"the record at byte \d+ is damaged"):
        open_recording(path).read()


def test_a_bag_cut_in_its_index_keeps_every_event(tmp_path):
    path, events = tmp_path / "a.bag", random_events(500)
    packet_bag(ROS1, path, events, compression="BZ2")
    data = path.read_bytes()
    path.write_bytes(data[: data.rindex(b"md5sum")])
    assert_same(open_recording(path).read(), events)


@pytest.mark.parametrize(("ros", "name"), [(ROS1, "davis.bag"), (ROS2, "davis")])
def test_the_imu_and_the_exposures_come_along(tmp_path, ros, name):
    vector, rotation = (
        ros.store.types[f"geometry_msgs/msg/{n}"] for n in ("Vector3", "Quaternion")
    )
    spread = np.ones(9)
    fields = rotation(0, 0, 0, 1), spread, vector(1, 2, 3), spread, vector(4, 5, 9.8), spread
    picture = ros.message(IMAGE, 0, "mono8", 0, WIDTH, np.zeros(HEIGHT * WIDTH, np.uint8))
    topics = {
        "/dvs/events": [ros.array(random_events(5))],
        "/dvs/image_raw": [picture, picture],
        "/dvs/exposure": [ros.serialised("std_msgs/msg/Int32", us) for us in (5000, 70_000)],
        "/dvs/imu": [ros.serialised("sensor_msgs/msg/Imu", ros.header(EPOCH_US), *fields)],
    }
    ros.write(tmp_path / name, topics)
    recording = open_recording(tmp_path / name)
    assert recording.exposures_us().tolist() == [5000, 70_000]
    ((sample,),) = recording.imu()
    assert [sample[name].tolist() for name in sample.dtype.names] == [
        EPOCH_US,
        [4, 5, 9.8],
        [1, 2, 3],
    ]


@pytest.mark.parametrize(("ros", "name"), [(ROS1, "a.bag"), (ROS2, "a")])
def test_missing_messages_are_counted(tmp_path, ros, name):
    events = random_events(40)
    parts = zip((7, 8, 11, 13), (events[at : at + 10] for at in range(0, 40, 10)), strict=True)
    messages = [
        ros.array(part, seq) if ros is ROS1 else ros.packet(evt3_words(part), seq=seq)
        for seq, part in parts
    ]
    ros.write(tmp_path / name, {"/dvs/events": messages})
    recording = open_recording(tmp_path / name)
    assert_same(recording.read(), events)
    assert recording.notices == ["3 messages of /dvs/events are missing, by their `seq` numbers"]


def test_any_name_serves_for_a_ros2_bag(tmp_path):
    events = random_events(500)
    packet_bag(ROS2, tmp_path / "bag", events)
    bag = (tmp_path / "bag").rename(tmp_path / "run #1, 50%25")
    for path in (bag, *bag.glob("*.db3")):
        recording = open_recording(path)
        assert_same(recording.read(), events)
        assert not recording.notices


def test_frames_move_to_the_clock_of_evt3_events(tmp_path):
    events = random_events(50, start_us=4000)
    pixels = np.zeros(HEIGHT * WIDTH, np.uint8)
    topics = {
        "/camera/events": [ROS1.packet(evt3_words(events), t_us=EPOCH_US)],
        "/camera/image_raw": [ROS1.message(IMAGE, EPOCH_US + 30, "mono8", 0, WIDTH, pixels)],
    }
    ROS1.write(tmp_path / "a.bag", topics)
    recording = open_recording(tmp_path / "a.bag")
    assert recording.ros_offset_us() == EPOCH_US - events.t[0]
    assert recording.frame_times_us().tolist() == [events.t[0] + 30]
