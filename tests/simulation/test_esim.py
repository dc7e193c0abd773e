import numpy as np
import pytest

from e2vid.events import Events
from e2vid.simulation.esim import Esim


def by_pixel(x, y, t_us, p):
    return np.array([64 * y + x, p > 0, np.ceil(t_us)], int)[:, np.lexsort((t_us, x, y))]


@pytest.mark.parametrize("name", ["symmetric", "asymmetric_refractory", "linear"])
def test_it_gives_the_events_of_esim_py(shared_data, name):
    given = np.load(shared_data / "esim_reference" / f"{name}.npz")
    levels = given["frames"] * np.float32(1 / 255)
    if given["use_log"]:
        levels = np.log(levels + np.float32(given["log_eps"]))
    times_us = 1e6 * given["frame_t_s"]
    thresholds = given["threshold_on"], given["threshold_off"]
    sensor = Esim(levels[0], times_us[0], *thresholds, 1e6 * given["refractory_s"])
    ours = by_pixel(*sensor.watch(levels[1:], times_us[1:]).columns)
    theirs = by_pixel(*(given["events_xytp"] * [1, 1, 1e6, 1]).T)

    # Where a level returns exactly to a reference, the logarithm's last bit decides.
    tied = np.bincount(ours[0]) != np.bincount(theirs[0])
    assert tied.sum() <= 4
    ours, theirs = (events[:, ~tied[events[0]]] for events in (ours, theirs))
    np.testing.assert_array_equal(ours[:2], theirs[:2])
    np.testing.assert_allclose(ours[2], theirs[2], atol=2)


def test_a_ramp_fires_at_each_threshold_but_not_while_refractory():
    def times(refractory_us):
        sensor = Esim(np.zeros((1, 1)), 0, 0.25, 0.5, refractory_us)
        events = sensor.watch(np.array([[[1.0]], [[0.0]]]), np.array([1000, 2000]))
        return events.t.tolist(), events.p.tolist()

    assert times(0) == ([250, 500, 750, 1000, 1500, 2000], [1, 1, 1, 1, 0, 0])
    assert times(300) == ([250, 750, 1500, 2000], [1, 1, 0, 0])


def test_events_are_sorted_and_add_up_to_the_change_however_the_frames_are_fed():
    levels = np.random.default_rng(0).normal(size=(9, 7, 11)).astype(np.float32)
    times_us = np.cumsum([0, 5, 70_000, 3, 900, 5_000_000, 40, 1, 2000])
    whole = Esim(levels[0], 0, 0.1, 0.1).watch(levels[1:], times_us[1:])
    sensor = Esim(levels[0], 0, 0.1, 0.1)
    parts = [sensor.watch(levels[k : k + 1], times_us[k : k + 1]) for k in range(1, 9)]
    np.testing.assert_array_equal(whole.columns, Events.concatenate(parts).columns)
    assert (np.diff(whole.t) >= 0).all()
    total = levels[0].copy()
    np.add.at(total, (whole.y, whole.x), 0.2 * whole.p - 0.1)
    assert abs(total - levels[-1]).max() < 0.1001


@pytest.mark.parametrize(
    ("level", "t_us", "complaint"), [(np.nan, 5, "finite"), (1.0, 0, "must increase")]
)
def test_frames_that_make_no_sense_are_refused(level, t_us, complaint):
    with pytest.raises(ValueError, match=complaint):
        Esim(np.zeros((2, 2)), 0, 0.2, 0.2).watch(np.full((1, 2, 2), level), np.array([t_us]))
