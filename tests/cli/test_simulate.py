import av
import cv2
import numpy as np
import pytest

from e2vid.cli import main
from e2vid.simulation.photos import sample_photo

PHOTO = sample_photo("camera.png")
SMALL = ["--width=41", "--height=30", "--seconds=0.2", "--refractory-us=0"]


def simulate(source, output, *options):
    assert main(["simulate", str(source), "-o", str(output), *options]) == 0
    return dict(np.load(output))


def assert_events_explain_the_frames(clip):
    levels = np.log(clip["frames"] / 255 + 0.02)
    assert abs(levels[-1] - levels[0]).max() > 1
    for level, t_us in zip(levels, clip["frame_t"], strict=True):
        total, seen = levels[0].copy(), clip["t"] <= t_us
        np.add.at(total, (clip["y"][seen], clip["x"][seen]), 0.5 * clip["p"][seen] - 0.25)
        # A saved frame is rounded, and may fall between two that the sensor was shown.
        assert np.percentile(abs(total - level), 99) < 0.25 + 0.03


@pytest.mark.parametrize("source", [PHOTO, "folder"])
def test_photos_become_events_with_their_true_frames(tmp_path, source):
    if source == "folder":
        source = tmp_path
        (tmp_path / "photo.PNG").write_bytes(PHOTO.read_bytes())
    clip = simulate(source, tmp_path / "out.npz", *SMALL)
    assert clip["frames"].shape == (7, 30, 41)
    assert_events_explain_the_frames(clip)


def test_a_video_becomes_events_on_its_own_clock(tmp_path):
    with av.open(tmp_path / "in.mkv", "w") as container:
        stream = container.add_stream("ffv1", 50, width=32, height=24, pix_fmt="gray")
        for step in range(6):
            picture = np.full((24, 32), 30, np.uint8)
            picture[:, : 3 * step] = 220
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "gray")))
        container.mux(stream.encode())
    clip = simulate(tmp_path / "in.mkv", tmp_path / "out.npz", "--refractory-us=0")
    assert clip["frame_t"].tolist() == list(range(0, 100_001, 20_000))
    assert (clip["x"].max(), clip["p"].min()) == (14, 1)
    assert_events_explain_the_frames(clip)
    slow_motion = simulate(tmp_path / "in.mkv", tmp_path / "fast.npz", "--fps=500")
    assert slow_motion["frame_t"].tolist() == list(range(0, 10_001, 2000))
    assert slow_motion["t"].max() <= 10_000


@pytest.mark.parametrize(
    ("beside", "options", "step_us"),
    [
        ({}, ["--fps=1000"], 1000),
        ({"fps.txt": "200\n"}, [], 5000),
        ({"timestamps.txt": "\n".join(str(7 + n / 100) for n in range(12))}, [], 10_000),
    ],
)
def test_numbered_frames_are_a_video_unless_they_are_photos(tmp_path, beside, options, step_us):
    (folder := tmp_path / "imgs").mkdir()
    frames = np.where(np.arange(32) < 2 * np.arange(12)[:, None, None], 220, np.full((24, 32), 30))
    for number, frame in enumerate(frames):
        cv2.imwrite(str(folder / f"{number}.png"), frame.astype(np.uint8))
    for name, text in beside.items():
        (tmp_path / name).write_text(text)
    clip = simulate(tmp_path, tmp_path / "out.npz", "--refractory-us=0", *options)
    assert clip["frame_t"].tolist() == [n * step_us for n in range(12)]
    np.testing.assert_array_equal(clip["frames"], frames)
    assert_events_explain_the_frames(clip)
    assert len(simulate(folder, tmp_path / "pan.npz", "--photos", *SMALL)["frames"]) == 7


def test_the_seed_fixes_the_recording(tmp_path):
    times = [
        simulate(PHOTO, tmp_path / f"{name}.npz", *SMALL, "--noise-hz=5", f"--seed={seed}")["t"]
        for name, seed in enumerate([1, 1, 2])
    ]
    assert times[0].tolist() == times[1].tolist() != times[2].tolist()


@pytest.mark.parametrize("name", ["notes.txt", "broken.mp4", "broken.png", "missing.mp4"])
def test_an_input_that_is_no_picture_is_named_and_nothing_is_written(tmp_path, name, capsys):
    if name != "missing.mp4":
        (tmp_path / name).write_text("words")
    assert main(["simulate", str(tmp_path / name), "-o", str(tmp_path / "out.npz")]) == 1
    assert name in capsys.readouterr().err
    assert not list(tmp_path.glob("*out*"))
