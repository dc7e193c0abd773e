import numpy as np
import pytest

import e2vid

from .streams import HEIGHT, ORIGIN_US, WIDTH, Stream


def video(stream, **options):
    return e2vid.Video(stream.path, "integrator", look_ahead=True, tone="none", bits=16, **options)


def test_a_picture_is_the_mean_of_the_past_and_the_future_played_backwards(stream):
    t_us = ORIGIN_US + 500_000
    later, future = stream.t > t_us, np.full((HEIGHT, WIDTH), 0.5)
    x, y, t, p = (column[later] for column in (stream.x, stream.y, stream.t, stream.p))
    np.add.at(future, (y, x), -0.1 * (2 * p - 1) * np.exp((t[0] - t) / 5e5))
    ((_, image),) = video(stream, times_us=[t_us], end_s=1)
    expected = (stream.intensity_at(t_us) + future.clip(0, 1)) / 2
    np.testing.assert_allclose(image / 65535, expected, atol=0.002)


def test_the_first_picture_is_not_empty(stream):
    ((_, image),) = video(stream, times_us=[ORIGIN_US + 1])
    assert image.std() > 0.08 * 65535


@pytest.fixture
def brightening(tmp_path):
    """Steadily, for 8 s: a backward pass that has just begun is far from one that has settled."""
    stream = Stream(tmp_path / "in.npz", 8000)
    stream.t, stream.p = ORIGIN_US + 1000 * np.arange(8000), np.ones(8000, int)
    stream.save()
    return stream


def test_no_seam_shows_between_blocks(brightening):
    means = [image.mean() / 65535 for _, image in video(brightening, fps=50)]
    assert np.abs(np.diff(means[75:-75])).max() < 0.003  # without the fade, 0.02


def test_neither_the_rate_nor_the_room_for_pictures_changes_one(brightening, monkeypatch):
    slow = dict(video(brightening, fps=2))
    monkeypatch.setattr("e2vid.reconstruction.look_ahead.MAX_HELD_BYTES", 20 * WIDTH * HEIGHT)
    fast = dict(video(brightening, fps=10))
    for t_us, image in slow.items():
        np.testing.assert_allclose(fast[t_us].astype(int), image, atol=2)
