import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from rosbags.highlevel import AnyReader

from e2vid import Reconstructor, Video
from e2vid.cli import main
from e2vid.cli.reconstruct import build_parser
from e2vid.recordings.recording import IMU, pack_triggers

from ..reconstruction.streams import HEIGHT, ORIGIN_US, WIDTH, Stream, read_folder, read_movie

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def stream(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    times_us = ORIGIN_US + np.array([100_000, 200_000, 300_000, 400_000])
    return Stream(
        Path("in.npz"),
        triggers=pack_triggers(times_us, [0, 0, 6, 0], [True, False, True, True]),
        frames=np.zeros((2, HEIGHT, WIDTH), np.uint8),
        frame_t=times_us[:2] + 7,
    )


def reconstruct(line):
    return main(["reconstruct", "--model=integrator", "--tone=none", *shlex.split(line)])


def test_a_camera_file_becomes_a_video_at_real_speed(shared_data, tmp_path):
    source = shared_data / "recordings" / "camera" / "davis346_cradle.aedat4"
    assert main(["reconstruct", str(source), "-o", str(tmp_path / "cradle.mp4")]) == 0
    frames, seconds = read_movie(tmp_path / "cradle.mp4")
    assert frames.shape == (16, 260, 346, 3) and seconds == pytest.approx(16 / 30, abs=0.01)
    pictures = np.array([image for _, image in Video(source)], int)
    assert pictures[-1].std() > 5
    assert np.abs(frames[..., 1] - pictures).mean() < 2


@pytest.mark.parametrize(
    ("options", "after_origin_us"),
    [
        ("", [round(k * 1e6 / 30) for k in range(1, 31)]),
        ("--fps 2.5", [400_000, 800_000, 1_200_000]),
        ("--fps 10 --start 0.25 --end 0.5", [300_000, 400_000, 500_000]),
        ("--at frames", [100_007, 200_007]),
        ("--at triggers --trigger-channel 0", [100_000, 400_000]),
        ("--at triggers --trigger-edge falling", [200_000]),
        ("--at triggers --trigger-channel 0 --trigger-edge both", [100_000, 200_000, 400_000]),
    ],
)
def test_frames_are_taken_when_asked(stream, options, after_origin_us):
    assert reconstruct(f"in.npz -o out {options}") == 0
    images, times_us = read_folder(Path("out"))
    assert times_us == [ORIGIN_US + t_us for t_us in after_origin_us]
    assert Path(f"out/frame_{len(images) - 1:010d}.png").exists()
    stream.assert_shown(images, times_us)


def test_timestamps_serve_as_times(stream):
    assert reconstruct("in.npz -o first --every-n-events 700") == 0
    assert reconstruct("in.npz -o out.npz --times first/timestamps.txt") == 0
    times_us = stream.t[[699, 1399, 2099, 2799, 2999]]
    np.testing.assert_array_equal(np.load("out.npz")["frame_t"], times_us)
    stream.assert_shown(np.load("out.npz")["frames"], times_us)


def test_times_outside_the_recording_still_get_a_frame_each(stream, caplog):
    Path("times.txt").write_text(
        "0\n1700000000.5\n1700000000.5\n1700000000.6\n1700000000.7\n1800000000\n"
    )
    assert reconstruct("in.npz -o out --times times.txt") == 0
    images, times_us = read_folder(Path("out"))
    assert len(images) == 6 and "before the first event" in caplog.text
    stream.assert_shown(images, times_us)


def test_a_start_shows_the_network_only_the_warm_up(stream):
    assert reconstruct("in.npz -o out --fps 5 --start 0.7 --warm-up 0.1") == 0
    stream.assert_shown(*read_folder(Path("out")), keep=stream.t >= ORIGIN_US + 600_000)


@pytest.mark.parametrize(("options", "count"), [("", 120), ("--fps 50", 200)])
def test_slow_motion_plays_longer(stream, options, count):
    assert reconstruct(f"in.npz -o out.mp4 --slow-motion 4 {options}") == 0
    frames, seconds = read_movie("out.mp4")
    assert (len(frames), seconds) == (count, pytest.approx(4, abs=0.01))


def test_sixteen_bits_are_finer_than_eight(stream):
    assert reconstruct("in.npz -o out --fps 1 --bits 16") == 0
    (image,), (t_us,) = read_folder(Path("out"))
    np.testing.assert_allclose(image, 65535 * stream.intensity_at(t_us), atol=1)


def test_hot_pixels_are_left_out(stream):
    Path("hot.txt").write_text("20,3\n")
    assert reconstruct("in.npz -o out --fps 2 --hot-pixels hot.txt") == 0
    stream.assert_shown(*read_folder(Path("out")), keep=(stream.x != 20) | (stream.y != 3))


def test_events_since_the_last_frame_stand_on_the_left(stream):
    assert reconstruct("in.npz -o out.npy --fps 2 --show-events") == 0
    left, right = np.hsplit(np.load("out.npy")[1].astype(int), 2)
    balance = np.zeros((HEIGHT, WIDTH))
    np.add.at(balance, (stream.y, stream.x), (2 * stream.p - 1) * (stream.t > ORIGIN_US + 500_000))
    np.testing.assert_array_equal(np.sign(left[..., 2] - left[..., 0]), np.sign(balance))
    stream.assert_shown([right[..., 0]], stream.t[-1:])


def test_raw_frames_are_all_that_standard_output_gets(stream, capsysbinary):
    assert reconstruct("in.npz -o - --fps 2") == 0
    frames, hint = capsysbinary.readouterr()
    images = np.frombuffer(frames, np.uint8).reshape(-1, HEIGHT, WIDTH)
    stream.assert_shown(images, [ORIGIN_US + 500_000, ORIGIN_US + 1_000_000])
    assert b"-video_size 24x16" in hint


def test_kalibr_gets_a_folder_for_each_camera_on_the_other_clock(stream):
    right = Stream(Path("right.npz"), seed=1)
    Path("times.txt").write_text("0.75\n1.25\n")
    options = "--format kalibr --times times.txt --clock-offset -1699999999.5"
    assert reconstruct(f"in.npz right.npz -o rig {options}") == 0
    for camera, source in {"cam0": stream, "cam1": right}.items():
        files = sorted(Path("rig", camera).iterdir())
        assert [int(file.stem) for file in files] == [750_000_000, 1_250_000_000]
        images = [cv2.imread(str(file), cv2.IMREAD_UNCHANGED) for file in files]
        source.assert_shown(images, [ORIGIN_US + 249_999, ORIGIN_US + 749_999])


def test_a_bag_holds_stamped_images(stream):
    assert reconstruct("in.npz -o out.bag --at frames --clock-offset 0.5 --camera-name left") == 0
    with AnyReader([Path("out.bag")]) as bag:
        topic, t_ns, raw = next(bag.messages())
        image = bag.deserialize(raw, topic.msgtype)
    assert (topic.topic, image.encoding) == ("/left/image_raw", "mono8")
    assert t_ns == image.header.stamp.sec * 10**9 + image.header.stamp.nanosec
    assert t_ns == (ORIGIN_US + 600_007) * 1000
    stream.assert_shown([image.data.reshape(HEIGHT, WIDTH)], [ORIGIN_US + 100_007])


def test_inputs_of_one_name_stay_apart_and_a_bad_one_stops_no_other(stream, capsys):
    Path("day").mkdir()
    day = Stream(Path("day/in.npz"), seed=1)
    assert reconstruct("in.npz gone.npz day/in.npz -o all --format npy --fps 1") == 1
    assert "gone.npz" in capsys.readouterr().err
    stream.assert_shown(np.load("all/in.npy"), stream.t[-1:])
    day.assert_shown(np.load("all/day-in.npy"), day.t[-1:])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-o in.npz --overwrite", "is the input"),
        ("-o out.avi", "choose from .mp4"),
        ("-o out.mp4 --bits 16", "a video has 8 bits"),
        ("-o out --fps 0", "frame rate"),
        ("-o out --start 5", "no frame falls"),
        ("-o out --start 0.5 --end 0.2", "must come after"),
        ("-o out --at triggers", "--trigger-channel (1 falling on channel 0, 2 rising"),
        ("-o out --model gone.pth", "gone.pth"),
        ("-o out.bag --clock-offset=-2e9", "change --clock-offset"),
        ("-o out --crop 20,0,8,8", "not on the 24x16 sensor"),
        ("-o out --scale 0", "the scale"),
        ("-o out --scale 1e6", "the scale"),
        ("-o out --gamma nan", "the gamma"),
        ("-o out --calibration in.npz", "in.npz"),
        ("-o out --frames gone", "timestamps.txt"),
        ("-o out --exposure 5", "for --use-frames"),
        ("-o out --use-frames --look-ahead", "drop --look-ahead"),
        ("in.npz -o out.mp4", "several inputs need a folder"),
    ],
)
def test_bad_options_get_one_line_and_write_nothing(stream, capsys, line, message):
    before = stream.path.read_bytes()
    assert reconstruct(f"in.npz {line}") == 1
    (error,) = capsys.readouterr().err.splitlines()
    assert message in error
    assert list(Path().iterdir()) == [stream.path] and stream.path.read_bytes() == before


@pytest.mark.parametrize(
    ("extras", "message"),
    [
        ({}, "holds no frames; give a folder of them with --frames"),
        (
            {"frames": np.zeros((1, 8, 9), np.uint8), "frame_t": [ORIGIN_US]},
            "are 9x8 and the events 24x16",
        ),
    ],
)
def test_frames_that_cannot_be_fused_get_one_line(stream, capsys, extras, message):
    stream.save(**extras)
    assert reconstruct("in.npz -o out.mp4 --use-frames") == 1
    (error,) = capsys.readouterr().err.splitlines()
    assert message in error and list(Path().iterdir()) == [stream.path]


def test_unused_frames_are_pointed_out(stream, capsys):
    Stream(Path("bare.npz"))
    for line, hints in {
        "in.npz": 1,
        "in.npz --use-frames": 0,
        "in.npz -q": 0,
        "bare.npz": 0,
    }.items():
        assert reconstruct(f"{line} -o out.npy --overwrite --fps 2") == 0
        assert capsys.readouterr().err.count("--use-frames") == hints


@pytest.mark.parametrize("option", ["--times out/timestamps.txt", "--frames out"])
def test_overwriting_spares_what_is_being_read(stream, capsys, option):
    assert reconstruct("in.npz -o out --fps 2") == 0
    assert reconstruct(f"in.npz -o out --overwrite {option}") == 1
    assert "the input out" in capsys.readouterr().err


def test_a_folder_is_worked_through_and_again_only_for_what_is_new(stream):
    Path("data/deep").mkdir(parents=True)
    line = "data -o data/out --format npz --fps 1 --skip-existing"
    first = Stream(Path("data/a.npz"), seed=1)
    assert reconstruct(line) == 0
    Stream(Path("data/a.npz"), seed=2)
    second = Stream(Path("data/deep/b.npz"), seed=3)
    assert reconstruct(line) == 0
    assert sorted(path.name for path in Path("data/out").iterdir()) == ["a.npz", "b.npz"]
    first.assert_shown(np.load("data/out/a.npz")["frames"], first.t[-1:])
    second.assert_shown(np.load("data/out/b.npz")["frames"], second.t[-1:])


def test_a_contact_sheet_has_twelve_pictures_however_short_the_stretch(stream, capsys):
    assert reconstruct("in.npz -o sheet.jpg --start 0.5 --end 0.51") == 0
    assert "12 frames" in capsys.readouterr().err and cv2.imread("sheet.jpg").std() > 5


def test_the_imu_goes_into_bags_and_kalibr_folders_on_the_frames_clock(stream):
    imu = np.zeros(100, IMU)
    imu["t"] = ORIGIN_US + 10_000 * np.arange(100)
    imu["acceleration"], imu["angular_velocity"] = (1, 2, 3), (4, 5, 6)
    stream.save(imu=imu)
    expected_ns = ((imu["t"][21:81] + 10**6) * 1000).tolist()
    for output in "out.bag", "out.mcap", "rig --format kalibr":
        assert (
            reconstruct(f"in.npz -o {output} --fps 4 --start 0.2 --end 0.8 --clock-offset 1") == 0
        )
    for name in "out.bag", "out.mcap":
        with AnyReader([Path(name)]) as bag:
            stored = [message for message in bag.messages() if message[0].topic == "/cam0/imu"]
            sample = bag.deserialize(stored[0][2], stored[0][0].msgtype)
        assert [t_ns for _, t_ns, _ in stored] == expected_ns
        assert (sample.linear_acceleration.x, sample.angular_velocity.z) == (1, 6)
    rows = Path("rig/imu0.csv").read_text().splitlines()[1:]
    assert rows == [f"{t_ns},4.0,5.0,6.0,1.0,2.0,3.0" for t_ns in expected_ns]


def test_a_bags_frames_are_on_ros_time_unless_listed_on_the_sensors(shared_data):
    path = shared_data / "recordings" / "camera" / "vga_evt3_ros1.bag"
    with AnyReader([path]) as bag:
        topic, _, raw = next(bag.messages([c for c in bag.connections if "vent" in c.msgtype]))
        stamp = bag.deserialize(raw, topic.msgtype).header.stamp
    video = Video(path, "integrator", fps=10, end_s=0.1)
    ((ros_us, image),) = video
    assert ros_us == pytest.approx(stamp.sec * 1e6 + stamp.nanosec / 1e3 + 100_000, abs=5000)
    for t_us in ros_us, int(next(video.recording.chunks()).t[0]) + 100_000:
        np.testing.assert_equal(list(Video(path, "integrator", times_us=[t_us])), [(t_us, image)])


def test_hours_of_silence_are_refused_at_the_default_rate(stream, capsys):
    stream.t[1500:] += 5 * 3600 * 10**6
    stream.save()
    assert reconstruct("in.npz -o out") == 1
    assert "540,000 identical frames" in capsys.readouterr().err


def test_a_jump_of_millions_of_frames_is_refused_with_options_that_work(stream, capsys):
    stream.t = ORIGIN_US + np.arange(3000) * 10 + (np.arange(3000) >= 1500) * 3600 * 10**6
    stream.save()
    assert reconstruct("in.npz -o out.npy --fps 1000") == 1
    error = capsys.readouterr().err
    assert "3,600,000 identical frames" in error and "run again" not in error
    for side in re.search(r"(--end \S+) or (--start [\d.]+)", error).groups():
        assert reconstruct(f"in.npz -o side.npy --fps 1000 --overwrite {side}") == 0
        assert len(np.load("side.npy")) in (14, 16)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_goes_on_as_it_says(stream, capsys, monkeypatch, stop):
    def stopping(camera):
        if camera.now_us > ORIGIN_US + 400_000:
            signal.raise_signal(stop)
        return image(camera)

    image = Reconstructor.intensity
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    with monkeypatch.context() as patch:
        patch.setattr(Reconstructor, "intensity", stopping)
        assert reconstruct("in.npz -o out") == 130
    signal.signal(signal.SIGINT, before)
    (error,) = capsys.readouterr().err.splitlines()
    assert "kept 12 finished frames" in error and not Path("out").exists()
    assert reconstruct("in.npz -o rest " + re.search(r"--start \S+", error)[0]) == 0
    first, rest = read_folder(Path("out.partial")), read_folder(Path("rest"))
    stream.assert_shown(first[0] + rest[0], ORIGIN_US + np.rint(np.arange(1, 31) * 1e6 / 30))


def test_closing_the_player_ends_the_run_quietly(stream):
    command = [
        "-m",
        "e2vid",
        "reconstruct",
        "in.npz",
        "-o",
        "-",
        "--fps",
        "100000",
        "--model",
        "grey",
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, *command], **pipes) as run:
        assert run.stdout.read(10) == bytes([128] * 10)
        run.stdout.close()
        assert len(run.stderr.readlines()) == 1  # how to watch
    assert run.returncode == 0


def test_the_thread_count_can_be_set(stream):
    before = torch.get_num_threads()
    try:
        assert reconstruct(f"in.npz -o out.mp4 --fps 1 --threads {before + 1}") == 0
        assert torch.get_num_threads() == before + 1
    finally:
        torch.set_num_threads(before)


def test_the_docs_name_every_option_and_their_commands_parse():
    parser = build_parser()
    pages = "".join(
        (DOCS / f"{name}.md").read_text() for name in ("reconstruct", "calibration", "best_video")
    )
    options = set(re.findall(r"--[a-z-]+[a-z]", parser.format_usage()))
    assert options <= set(re.findall(r"--[a-z-]+", pages))
    commands = re.findall(r"^e2vid reconstruct ([^|#\n]+)", pages, re.MULTILINE)
    assert all(parser.parse_intermixed_args(shlex.split(line)).output for line in commands)
