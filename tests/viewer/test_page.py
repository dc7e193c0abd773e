"""`e2vid view` in Chromium."""

import shlex
import sys

import cv2
import numpy as np
import pytest

from e2vid.cli import main

from ..reconstruction.streams import HEIGHT, ORIGIN_US, WIDTH, Stream


def reach(page, status):
    page.wait_for_selector(f"[data-status={status}]")


def reach_text(page, selector, text):
    page.wait_for_selector(f"{selector}:has-text('{text}')")


def click_timeline(page, share):
    page.click(
        "#seek", position={"x": share * page.locator("#seek").bounding_box()["width"], "y": 20}
    )


def seconds(page):
    return float(page.inner_text("#time").split()[0])


def saved_frame(page):
    with page.expect_download() as download:
        page.click("#save")
    return cv2.imread(str(download.value.path()), cv2.IMREAD_UNCHANGED)


def pixels(page, canvas):
    """RGBA, as drawn."""
    values, width = page.eval_on_selector(
        canvas,
        """shown => {
            const copy = new OffscreenCanvas(shown.width, shown.height).getContext("2d");
            copy.drawImage(shown, 0, 0);
            return [copy.getImageData(0, 0, shown.width, shown.height).data.join(), shown.width];
        }""",
    )
    return np.array(values.split(","), int).reshape(-1, width, 4)


def test_stepping_shows_each_frames_events_and_picture(view, stream):
    page, _ = view(stream.path, "--model", "integrator")
    reach(page, "ended")
    assert page.inner_text("#time") == "1.000 / 1.000 s"
    page.uncheck("#tone")
    click_timeline(page, 0.49)
    reach(page, "paused")
    for key, time in (("ArrowRight", "0.533"), ("ArrowRight", "0.567"), ("ArrowLeft", "0.533")):
        page.keyboard.press(key)
        reach_text(page, "#time", time)
        reach(page, "paused")
    page.select_option("#slow_motion", "2")
    page.click("#forward")
    reach_text(page, "#time", "0.550")

    frame = saved_frame(page)
    stream.assert_shown([frame], [ORIGIN_US + 550_000])
    assert np.abs(pixels(page, "#image")[..., 0] - frame).mean() < 5  # JPEG
    latest = (stream.t > ORIGIN_US + 533_333) & (stream.t <= ORIGIN_US + 550_000)
    expected = np.zeros((HEIGHT, WIDTH))
    expected[stream.y[latest], stream.x[latest]] = 2 * stream.p[latest] - 1
    red, _, blue, _ = pixels(page, "#events").transpose(2, 0, 1)
    np.testing.assert_array_equal(np.sign(blue - red), expected)


def test_the_command_saves_the_frame_on_screen(view, tmp_path, monkeypatch):
    name = "a b.npz" if sys.platform == "win32" else "-<img src=x> $(it's).npz"
    stream = Stream(tmp_path / name)
    stream.t = ORIGIN_US + 2 * (stream.t - ORIGIN_US)  # longer than the warm-up
    stream.save()
    page, _ = view(f"./{name}", "--model", "integrator")
    assert page.wait_for_selector("#name:not(:empty)").inner_text() == name
    reach(page, "ended")
    page.select_option("#slow_motion", "4")
    click_timeline(page, 0.8)
    page.select_option("#model", "default")
    page.fill("#contrast", "1.5")
    page.fill("#gamma", "1.2")
    reach_text(page, "#command", "--gamma 1.2")
    reach(page, "paused")

    monkeypatch.chdir(tmp_path)
    _, *arguments, _ = shlex.split(page.inner_text("#command"))
    assert main([*arguments, "frames.npy"]) == 0
    np.testing.assert_allclose(saved_frame(page), np.load("frames.npy")[0], atol=1)


@pytest.mark.parametrize("name", ["hd_evt3_ros2", "davis346_cradle.aedat4"])
def test_a_cameras_file_plays_pauses_and_seeks(view, shared_data, name):
    page, _ = view(shared_data / "recordings/camera" / name)
    reach(page, "ended")
    duration, last = seconds(page), saved_frame(page)
    page.select_option("#slow_motion", "1000")
    page.click("#play")
    reach(page, "playing")
    page.click("#play")
    reach(page, "paused")
    assert (paused := seconds(page)) < duration / 2
    page.wait_for_timeout(300)
    assert seconds(page) == paused
    click_timeline(page, 0.5)
    page.wait_for_selector("#command:has-text('--start')")
    reach(page, "paused")
    assert seconds(page) == pytest.approx(duration / 2, rel=0.02)
    assert (saved_frame(page) != last).any()


@pytest.mark.parametrize(("last_input", "status"), [(b"", "ended"), (b"1 2 x 1\n", "broken")])
def test_a_live_stream_is_shown_until_it_ends_or_breaks(view, stream, last_input, status):
    rows = zip(stream.t, stream.x, stream.y, stream.p, strict=True)
    lines = [f"{t} {x} {y} {p}\n".encode() for t, x, y, p in rows]
    options = f"--width {WIDTH} --height {HEIGHT} --model integrator --max-lag 60"
    page, process = view("-", *options.split(), first_input=b"".join(lines[:500]))
    reach(page, "waiting")
    assert not page.is_visible("#play")
    page.uncheck("#tone")
    reach_text(page, "#command", "--tone none")
    process.stdin.write(b"".join(lines[500:]))
    reach(page, "live")
    reach(page, "waiting")
    process.stdin.write(last_input)
    process.stdin.close()
    process.stdin = None
    reach(page, status)
    if last_input:
        assert "line 3001" in page.inner_text("#message")
    else:
        stream.assert_shown([saved_frame(page)], stream.t[-1:])
    process.kill()
    reach(page, "closed")
