"""Messages are rosbags', which have the fields of rclpy's."""

from dataclasses import replace

import numpy as np
import pytest
from rosbags.highlevel import AnyReader

import e2vid
from e2vid.reconstruction.ros import PacketImager

from ..recordings.encoders import HEIGHT, IMAGE, PACKETS, ROS2, WIDTH, evt3_words, random_events

EVENTS = random_events(3000, mean_gap_us=200)


@pytest.fixture
def packets():
    """Thirty, stamped 10 ms apart on a clock that is not the sensor's."""
    return [
        ROS2.store.types[PACKETS](
            ROS2.header(10**15 + 10_000 * seq),
            HEIGHT,
            WIDTH,
            seq,
            0,
            "evt3",
            False,
            part.view("u1"),
        )
        for seq, part in enumerate(np.array_split(evt3_words(EVENTS), 30))
    ]


def picture(fields):
    """Through serialisation, which checks the fields against the message's definition."""
    _, data = ROS2.serialised(IMAGE, *(fields | {"data": np.array(fields["data"])}).values())
    image = ROS2.store.deserialize_cdr(data, IMAGE)
    assert all(hasattr(image, name) for name in fields) and image.encoding == "mono8"
    return image.data.reshape(image.height, image.step)


def integrated(events, width, height):
    level = np.full((height, width), 0.5)
    changes = 0.1 * (2.0 * events.p - 1) * np.exp((events.t - events.t[-1]) / 5e5)
    np.add.at(level, (events.y, events.x), changes)
    return 255 * level.clip(0, 1)


@pytest.mark.parametrize("name", ["hd_evt3_ros2", "vga_evt3_ros1.bag"])
def test_a_bags_packets_become_images_on_their_clock(shared_data, name):
    path = shared_data / "recordings/camera" / name
    with AnyReader([path], default_typestore=ROS2.store) as bag:
        packets = [bag.deserialize(data, link.msgtype) for link, _, data in bag.messages()]
    stamps = np.array([p.header.stamp.sec + p.header.stamp.nanosec / 1e9 for p in packets])
    # One more that is due an image, and holds no events.
    packets.append(replace(packets[-1], header=ROS2.header(0), events=np.empty(0, "u1")))
    imager = PacketImager("integrator", fps=10, tone="none")
    *images, last = [(packet, fields) for packet in packets if (fields := imager.push(packet))]
    assert len(images) == pytest.approx(10 * np.ptp(stamps) + 1, abs=1)
    assert all(fields["header"] == packet.header for packet, fields in images)
    recording = e2vid.open_recording(path)
    expected = integrated(recording.read(), recording.width, recording.height)
    np.testing.assert_allclose(picture(last[1]), expected, atol=0.51)


def test_lost_packets_are_counted(packets):
    imager = PacketImager("integrator", fps=20, warn=(warnings := []).append)
    images = [fields for packet in packets[:11] + packets[14:] if (fields := imager.push(packet))]
    assert [fields["header"] for fields in images] == [packet.header for packet in packets[::5]]
    assert imager.lost_packets == 3 and warnings == ["3 packets were lost so far"]


@pytest.mark.parametrize("is_numbered", [True, False])
def test_a_restarted_driver_starts_a_new_picture(packets, is_numbered):
    """Without numbers, the step back in time shows it, which costs that packet."""
    imager = PacketImager("integrator", fps=100, tone="none")
    *_, last = (imager.push(replace(p, seq=p.seq * is_numbered)) for p in packets + packets)
    wrong = np.abs(picture(last) - integrated(EVENTS, WIDTH, HEIGHT)) > 0.51
    assert wrong.sum() <= (0 if is_numbered else 130)
