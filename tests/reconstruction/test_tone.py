import numpy as np
import pytest

from e2vid.reconstruction.tone import ToneMap, tone_map


def ramp(dark, bright):
    return np.tile(np.linspace(dark, bright, 200, dtype=np.float32), (50, 1))


@pytest.mark.parametrize("levels", [(0.1, 0.45), (0.3, 0.7), (0, 1)])
def test_a_dim_picture_fills_the_grey_scale_and_keeps_its_order(levels):
    row = tone_map(ramp(*levels))[0].astype(int)
    assert row[0] < 15 and row[-1] > 240 and (np.diff(row) > 0).all()


def test_noise_is_not_amplified_and_nothing_is_mid_grey():
    noise = np.random.default_rng(0).normal(0.3, 0.02, (90, 120)).astype(np.float32)
    assert tone_map(noise).std() == pytest.approx(255 * 0.02, rel=0.05)
    assert (tone_map(np.full((3, 4), 0.5, np.float32)) == 128).all()


def test_a_lamp_that_comes_and_goes_does_not_pump_the_rest():
    plain, lit = ramp(0.2, 0.6), ramp(0.2, 0.6)
    lit[:2] = 1
    pictures = [lit if k // 20 % 2 else plain for k in range(150)]
    steady = ToneMap()
    smoothed = [int(steady(picture, k * 33_333)[-1, 100]) for k, picture in enumerate(pictures)]
    alone = [int(tone_map(picture)[-1, 100]) for picture in pictures]
    assert np.abs(np.diff(alone)).max() > 50
    assert np.abs(np.diff(smoothed[50:])).max() <= 5


def test_a_picture_that_gains_contrast_at_once_is_not_burnt_out():
    steady = ToneMap()
    for k in range(60):
        steady(ramp(0.35, 0.65), k * 33_333)
    assert np.isin(steady(ramp(0, 1), 2_000_000), (0, 255)).mean() < 0.05


@pytest.mark.parametrize("bits", [8, 16])
def test_contrast_and_gamma_follow_their_formulas(bits):
    picture = ramp(0, 1)
    shown = ToneMap("none", contrast=1.5, gamma=2, bits=bits)(picture, 0)
    expected = np.sqrt((1.5 * (picture - 0.5) + 0.5).clip(0, 1))
    np.testing.assert_allclose(shown, expected * (2**bits - 1), atol=0.6)
