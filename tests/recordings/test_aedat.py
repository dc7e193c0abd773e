import struct

import numpy as np
import pytest

from e2vid.events import Events
from e2vid.recordings import open_recording

from .encoders import (
    aedat2_file,
    aedat3,
    aedat3_packet,
    aedat4_encoder,
    assert_same,
    encode,
    random_events,
    structured,
    wide,
)


def test_aedat4_agrees_with_faery_on_a_camera_file(shared_data):
    path = shared_data / "recordings" / "camera" / "davis346_street.aedat4"
    expected = pytest.importorskip("faery").events_stream_from_file(path).to_array()
    np.testing.assert_array_equal(structured(open_recording(path).read()), expected)


def test_two_cameras_are_listed_and_keep_their_own_triggers(tmp_path):
    path = tmp_path / "stereo.aedat4"
    left, right = random_events(20, seed=1), random_events(30, seed=2)
    signals = np.array([(5, 1), (6, 6), (8, 2), (9, 3)], [("t", "<u8"), ("source", "u1")])
    with aedat4_encoder(path, [("EVTS", "DXA1"), ("EVTS", "DXA2"), ("TRIG", "DXA2")]) as encoder:
        for stream, packet in enumerate([structured(left), structured(right), signals]):
            encoder.write(stream, packet)
    with pytest.raises(ValueError, match="--camera with one of: DXA1:events, DXA2:events"):
        open_recording(path)
    first, second = (open_recording(path, camera=name) for name in ("DXA1", "DXA2"))
    assert_same(first.read(), left)
    assert_same(second.read(), right)
    assert first.trigger_times_us().tolist() == []
    assert second.trigger_times_us().tolist() == [5, 9]
    assert second.trigger_times_us(edge="falling").tolist() == [8]


def test_an_aedat4_clock_reset_is_an_error(tmp_path):
    events = random_events(10, start_us=5_000_000)
    path = encode(tmp_path, "plain.aedat4", events)
    stamp = events.t[7].tobytes() + events.x[7].tobytes()
    path.write_bytes(path.read_bytes().replace(stamp, bytes(8) + stamp[8:]))
    with pytest.raises(ValueError, match="event 7: time steps back"):
        open_recording(path).read()


def test_an_aedat4_file_cut_in_its_index_loses_nothing(tmp_path):
    events = random_events(100)
    path = encode(tmp_path, "lz4.aedat4", events)
    path.write_bytes(path.read_bytes()[:-9])
    assert_same(open_recording(path).read(), events)


def test_aedat2_frames_and_triggers_are_told_from_events(tmp_path):
    image = np.random.default_rng(0).integers(0, 200, (180, 240))
    y, x = np.indices(image.shape).reshape(2, -1)
    pixels = 1 << 31 | (179 - y) << 22 | x << 12
    reset, signal = pixels | 900, pixels | 1 << 10 | 900 - 4 * image.ravel()
    event, imu, rising, falling = 5 << 22 | 7 << 12 | 1 << 11, 1 << 31 | 3 << 10, 1027, 1026
    runs = [signal[9000:], [event, imu, rising], reset, signal, [falling], reset, signal, reset]
    t = np.repeat(np.arange(len(runs)) * 1000, [len(run) for run in runs])
    aedat2_file(tmp_path / "davis.aedat", np.concatenate(runs), t, "DAVIS240C")
    recording = open_recording(tmp_path / "davis.aedat")
    assert_same(recording.read(), Events.checked([232], [174], [1000], [1], 240, 180))
    assert recording.triggers().tolist() == [(1000, 0, True), (4000, 0, False)]
    times_us, images = zip(*recording.frames(), strict=True)
    assert times_us == (2500, 5500)
    assert recording.exposures_us().tolist() == [1000, 1000]
    np.testing.assert_array_equal(images, [image, image])


def test_dvs128_addresses(tmp_path):
    aedat2_file(tmp_path / "dvs.aedat", [3 << 8 | 2 << 1, 0x8000, 1], [1, 2, 3], "DVS128")
    recording = open_recording(tmp_path / "dvs.aedat")
    assert_same(recording.read(), Events.checked([125, 127], [124, 127], [1, 3], [1, 0], 128, 128))
    assert recording.trigger_times_us().tolist() == [2]


def test_aedat2_imu_samples_are_scaled_by_the_header(tmp_path, monkeypatch):
    monkeypatch.setattr("e2vid.recordings.reader.CHUNK_EVENTS", 5)
    counts = [0, -8192, 4096, 77, 16384, 0, -16384]
    sample = [1 << 31 | n << 28 | count % 2**16 << 12 | 3 << 10 for n, count in enumerate(counts)]
    lines = [
        '<entry key="ImuAccelScale" value="ImuAccelScaleG4"/>',
        '<entry key="ImuGyroScale" value="GyroFullScaleDegPerSec250"/>',
    ]
    t = np.repeat([1, 2, 3, 4], [4, 7, 1, 7])
    aedat2_file(tmp_path / "a.aedat", [*sample[3:], *sample, 0, *sample], t, lines=lines)
    imu = np.concatenate(list(open_recording(tmp_path / "a.aedat").imu()))
    assert imu["t"].tolist() == [2, 4]
    assert imu["acceleration"][1] == pytest.approx([0, -9.80665, 4.903325])
    assert np.degrees(imu["angular_velocity"][1]) == pytest.approx([125, 0, -125])


def test_aedat4_imu_and_exposure_are_what_dv_processing_reads(shared_data):
    recording = open_recording(shared_data / "recordings" / "camera" / "davis346_street.aedat4")
    assert recording.exposures_us().tolist() == [500] * 4
    t_us, acceleration, angular_velocity = next(recording.imu())[0]
    assert t_us == 1589163147369190
    assert acceleration == pytest.approx([0.270639, -9.762169, 2.541134], rel=1e-3)
    assert angular_velocity == pytest.approx([0.01358212, -0.00905475, -0.00026632], rel=1e-4)


def v2e_addresses(x, y, p, width, height):
    x, y = width - 1 - x, height - 1 - y
    return y << 11 | x << 1 | p if width == 640 else y << 22 | x << 12 | p << 11


V2E = ["This is a raw AE data file created by AEDat2Output in v2e"]


@pytest.mark.parametrize(
    ("chip", "lines", "size", "address"),
    [
        (None, [], (128, 128), lambda x, y, p, *_: (127 - y) << 8 | (127 - x) << 1 | 1 - p),
        (None, V2E, (640, 480), v2e_addresses),
        (None, V2E, (346, 260), v2e_addresses),
        (None, V2E, (240, 180), lambda *event: v2e_addresses(*event) | 1 << 10),  # marked as noise
        (None, [], (640, 480), v2e_addresses),
        ("DVS640", [], (640, 480), v2e_addresses),
        (
            "DVS1280x720SD",
            [],
            (1280, 720),
            lambda x, y, p, *_: (719 - y) << 12 | (1279 - x) << 1 | p,
        ),
        ("DVXplorer", [], (640, 480), lambda x, y, p, *_: y << 22 | x << 12 | p << 11),
    ],
)
def test_each_chip_has_its_own_addresses(tmp_path, chip, lines, size, address):
    rng = np.random.default_rng(0)
    x, y = (rng.integers(9, side - 9, 2000) for side in size)  # none at the edge
    t, p = np.arange(2000), rng.integers(0, 2, 2000)
    aedat2_file(tmp_path / "a.aedat", address(x, y, p, *size), t, chip, lines)
    recording = open_recording(tmp_path / "a.aedat")
    assert (recording.width, recording.height, len(recording.triggers())) == (*size, 0)
    assert_same(recording.read(), Events.checked(x, y, t, p, *size))


@pytest.mark.parametrize("chip", ["CochleaAMS1c", "Tmpdiff64", None])
def test_a_cochlea_or_an_unknown_chip_is_no_camera(tmp_path, chip):
    channels = np.random.default_rng(0).integers(0, 1024, 2000)
    aedat2_file(tmp_path / "a.aedat", channels, np.arange(2000), chip)
    with pytest.raises(ValueError, match=r"not a camera|no known camera"):
        open_recording(tmp_path / "a.aedat")


def test_jaer_writes_aedat4_upside_down_with_ten_bit_frames(tmp_path):
    flatbuffers = pytest.importorskip("flatbuffers")
    path, events = tmp_path / "a.aedat4", random_events(50)
    x, y, t, p = wide(events)
    kinds = [("EVTS", "Davis346red"), ("FRME", "Davis346red")]
    with aedat4_encoder(path, kinds, None, originalModuleName="jAER") as encoder:
        encoder.write(0, structured(Events(x, 259 - y, t, p)))
    image = np.random.default_rng(0).integers(0, 256, (260, 346))
    frame = flatbuffers.Builder()
    pixels = frame.CreateByteVector((4 * image[::-1]).astype("<u2").tobytes())
    frame.StartObject(13)
    frame.PrependInt64Slot(3, 100, 0), frame.PrependInt64Slot(4, 300, 0)
    frame.PrependInt8Slot(5, 2, 0)
    frame.PrependInt16Slot(6, 346, 0), frame.PrependInt16Slot(7, 260, 0)
    frame.PrependUOffsetTRelativeSlot(10, pixels, 0)
    frame.FinishSizePrefixed(frame.EndObject(), b"FRME")
    data = path.read_bytes()
    index = data.rindex(b"FTAB") - 8
    packet = struct.pack("<ii", 1, len(frame.Output())) + frame.Output()
    path.write_bytes(data[:index].replace(struct.pack("<q", index), b"\xff" * 8) + packet)
    recording = open_recording(path)
    assert_same(recording.read(), events)
    np.testing.assert_array_equal(next(recording.frames()).image, image)


def test_aedat3_holds_events_frames_triggers_and_the_imu(tmp_path):
    events = random_events(2000, start_us=2**31 - 3000)
    image = np.arange(6).reshape(2, 3) * 40
    frame = struct.pack("<9i6H", 1 << 1 | 1, 0, 90, 10, 50, 3, 2, 0, 0, *(image.ravel() << 8))
    imu = struct.pack("<2i7f", 1, 7, 0, 1, 0, 180, 0, 0, 30)
    invalid, wrap, rising, falling = 0, 1, 2 << 1 | 1, 3 << 1 | 1
    more = [
        aedat3_packet(1, np.array([[invalid, 5]], "<u4")),
        aedat3_packet(1, np.array([[1, 5]], "<u4"), source=2),
        aedat3_packet(0, np.array([[wrap, 1], [rising, 2], [falling, 3]], "<u4")),
        aedat3_packet(2, np.frombuffer(frame, "u1")[None]),
        aedat3_packet(3, np.frombuffer(imu, "u1")[None], overflows=1),
    ]
    aedat3(tmp_path / "a.aedat", events, b"".join(more))
    recording = open_recording(tmp_path / "a.aedat")
    assert_same(recording.read(), events)
    assert not recording.notices
    assert recording.triggers().tolist() == [(2, 0, True), (3, 0, False)]
    assert [(t, found.tolist()) for t, found in recording.frames()] == [(30, image.tolist())]
    assert recording.exposures_us().tolist() == [40]
    assert np.hstack(tuple(next(recording.imu())[0])) == pytest.approx(
        [2**31 + 7, 0, 9.80665, 0, np.pi, 0, 0], abs=1e-6
    )
