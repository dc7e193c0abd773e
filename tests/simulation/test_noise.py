import numpy as np
import pytest

from e2vid.simulation.noise import NoiseClip, NoiseSettings, random_noises

HEIGHT, WIDTH, COUNT = 20, 30, 6000
GREY = np.full((HEIGHT, WIDTH), 0.5, np.float32)


@pytest.fixture
def clip(tmp_path):
    """Two seconds, so 5 events for each pixel and second."""
    rng = np.random.default_rng(0)
    x, y, p = (rng.integers(high, size=COUNT) for high in (WIDTH, HEIGHT, 2))
    t = 10**9 + np.linspace(0, 1_999_999, COUNT).astype(np.int64)
    np.savez(tmp_path / "noise.npz", x=x, y=y, t=t, p=p, width=WIDTH, height=HEIGHT)
    return NoiseClip(tmp_path / "noise.npz")


def noise(clips=(), frame=GREY, **settings):
    (only,) = random_noises(
        np.random.default_rng(1), NoiseSettings(**settings), clips, *frame.shape
    )
    return only


@pytest.mark.parametrize("duration_us", [50_000, 9_000_000])
def test_algorithm_one_fits_the_whole_recording_into_any_sequence(clip, duration_us):
    stretched = noise([clip], recorded="stretched", synthetic_share=0)
    t = np.sort(stretched.during(700, 700 + duration_us, GREY).t)
    np.testing.assert_allclose(t, 700 + np.linspace(1, duration_us, COUNT), atol=10)


def test_true_rate_plays_the_recording_round_at_its_own_speed(clip):
    looped = noise([clip], recorded="true_rate", synthetic_share=0)
    bounds = [0, 500_000, 500_001, 2_300_000, 6_000_000]
    parts = [looped.during(*bounds[k : k + 2], GREY) for k in range(4)]
    assert len(parts[0]) == pytest.approx(COUNT / 4, abs=1)
    assert sum(map(len, parts)) == 3 * COUNT
    for k, part in enumerate(parts):
        assert ((bounds[k] < part.t) & (part.t <= bounds[k + 1])).all()


@pytest.mark.parametrize("size", [(7, 9), (45, 70)])
def test_a_recording_is_cropped_or_tiled_to_the_sensor_at_its_own_density(clip, size):
    events = clip.crop(np.random.default_rng(2), *size)
    assert (events.y.max() + 1, events.x.max() + 1) == size
    assert len(events) / np.prod(size) == pytest.approx(10, rel=0.1)


def test_synthetic_noise_has_the_rate_asked_for():
    events = noise(rate_hz=(4, 4), hot_pixel_share=(0, 0)).during(0, 5_000_000, GREY)
    assert len(events) == pytest.approx(4 * 5 * GREY.size, rel=0.03)


def test_shot_noise_falls_with_the_power_of_brightness_asked_for():
    frame = np.tile(np.float32([0.05, 0.35]), (60, 100))  # a factor of 4, with the dark current
    settings = {"rate_hz": (4, 4), "hot_pixel_share": (0, 0), "light_dependence": (2, 2)}
    events = noise(frame=frame, **settings).during(0, 5_000_000, frame)
    dark, bright = np.bincount(events.x[events.p == 0] % 2)  # leak events are all ON
    assert dark / bright == pytest.approx(16, rel=0.15)
