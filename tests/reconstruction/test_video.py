import io
import sys
import threading

import numpy as np
import pytest

import e2vid

from .streams import ORIGIN_US, Stream, read_movie


def test_a_file_is_iterated_in_one_line_and_again(stream):
    video = e2vid.Video(stream.path, "integrator", fps=4, tone="none")
    for _ in range(2):
        times_us, images = zip(*video, strict=True)
        assert times_us == tuple(ORIGIN_US + 250_000 * k for k in (1, 2, 3, 4))
        stream.assert_shown(images, times_us)


def test_the_frame_rate_does_not_change_a_picture(stream):
    slow, fast = (dict(e2vid.Video(stream.path, fps=fps)) for fps in (2, 50))
    for t_us, image in slow.items():
        np.testing.assert_allclose(fast[t_us].astype(int), image, atol=1)


def test_a_warm_up_as_long_as_the_start_gives_the_unbroken_pictures(stream):
    resumed = e2vid.Video(stream.path, fps=4, start_s=0.5, warm_up_s=0.5)
    np.testing.assert_equal(list(resumed), list(e2vid.Video(stream.path, fps=4))[2:])


def test_drawing_on_a_frame_does_not_reach_the_next(stream):
    frames = iter(
        e2vid.Video(stream.path, "integrator", times_us=[ORIGIN_US + 5000] * 2, tone="none")
    )
    next(frames).image.fill(0)
    stream.assert_shown([next(frames).image], [ORIGIN_US + 5000])


def test_leaving_the_loop_stops_the_reading_thread(stream):
    before = set(threading.enumerate())
    for _ in e2vid.Video(stream.path, "integrator"):
        assert set(threading.enumerate()) - before
        break
    assert not set(threading.enumerate()) - before


def test_hot_pixels_are_found_but_a_flickering_line_is_kept(tmp_path):
    stream = Stream(tmp_path / "in.npz", 6000)
    stream.x[::4], stream.y[::4] = 20, 3
    stream.y[1::2] = 10
    stream.save()
    found = e2vid.Video(stream.path, "integrator", hot_pixels="auto").hot_pixels
    assert np.argwhere(found).tolist() == [[3, 20]]


def test_a_terminal_shows_progress(stream, tmp_path, monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    assert e2vid.Video(stream.path, "integrator", end_s=0.5).save(tmp_path / "out.mp4") == 15
    assert "in.npz: " in terminal.getvalue()
    assert len(read_movie(tmp_path / "out.mp4")[0]) == 15


@pytest.mark.parametrize(
    "options",
    [{"fps": 5, "every_n_events": 5}, {"times_us": [2, 1]}, {"hot_pixels": np.zeros((2, 2))}],
)
def test_contradictory_options_are_refused_at_once(stream, options):
    with pytest.raises(ValueError, match=r"at most one|earlier|shape"):
        e2vid.Video(stream.path, "integrator", **options)
