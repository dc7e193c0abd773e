import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from e2vid.events import Events
from e2vid.recordings import open_recording
from e2vid.recordings.strays import StrayFilter

from .encoders import HEIGHT, WIDTH, assert_same, encode, random_events, wide

HOUR_US = 3600 * 10**6
EVENTS = random_events(20_000, start_us=12_000_000)


def filtered(columns, step=1 << 16, size=(WIDTH, HEIGHT), **settings):
    starts = range(0, len(columns[0]), step)
    strays = StrayFilter(
        lambda: ([c[at : at + step] for c in columns] for at in starts), size, **settings
    )
    return Events.concatenate(list(strays)), strays


def without(events, strays):
    return events[np.delete(np.arange(len(events)), strays)]


@settings(max_examples=150)
@given(
    first=st.sampled_from([0, 1, 150, 4095, 4096, 9000, 19_000, 19_980, -1]),
    count=st.sampled_from([1, 2, 15]),
    shift_us=st.sampled_from([-5 * HOUR_US, -(10**6), 10**6, 5 * HOUR_US, 10**15]),
    step=st.sampled_from([97, 4096, 5000, 1 << 16]),
)
def test_a_run_of_wrong_stamps_is_left_out_wherever_it_lies(first, count, shift_us, step):
    first = len(EVENTS) - count if first < 0 else first * (first > 1 or count == 1)
    x, y, t, p = wide(EVENTS)
    t[first : first + count] += shift_us
    found, strays = filtered([x, y, t, p], step)
    assert_same(found, without(EVENTS, np.s_[first : first + count]))
    (notice,) = strays.notices()
    assert notice.startswith(f"left out {count} stray")


@pytest.mark.parametrize("step", [97, 1 << 16])
@pytest.mark.parametrize("ahead_us", [2000, 99_000])
def test_a_stamp_a_little_ahead_moves_no_other(step, ahead_us):
    x, y, t, p = wide(EVENTS)
    t[[5000, 5200]] += ahead_us
    assert_same(filtered([x, y, t, p], step)[0], without(EVENTS, [5000, 5200]))


@pytest.mark.parametrize("name", ["evt2.raw", "evt3.raw", "cd.dat", "packets.bag", "seconds.txt"])
@pytest.mark.parametrize(("column", "value"), [(0, 1308), (1, 700), (2, 0), (2, 16_000_000)])
def test_one_stray_costs_no_recording(tmp_path, name, column, value):
    columns = wide(EVENTS[:3000])
    columns[column][1501] = value
    recording = open_recording(encode(tmp_path, name, Events(*columns)))
    assert_same(recording.read(), without(EVENTS[:3000], 1501))
    assert ["left out 1 stray event of 3000" in notice for notice in recording.notices] == [True]


@pytest.mark.parametrize("step", [500, 1 << 16])
@pytest.mark.parametrize("x", [400, 8000, 70_000])
@pytest.mark.parametrize("at", [0, 15_000])
def test_a_wild_coordinate_does_not_set_the_size(step, x, at):
    columns = wide(EVENTS)
    columns[0][at] = x
    found, strays = filtered(columns, step, size=None)
    assert strays.size == (WIDTH, HEIGHT)
    assert_same(found, without(EVENTS, at))


def test_sparse_noise_around_a_busy_spot_is_no_stray():
    x, y, t, p = wide(EVENTS)
    x[:-400] //= 10
    found, strays = filtered([x, y, t, p], 5000, size=None)
    assert (len(found), strays.size) == (len(EVENTS), (WIDTH, HEIGHT))


@pytest.mark.parametrize(
    ("column", "where", "change", "message"),
    [
        (0, np.s_[50::100], 2000, "outside the 346x260 sensor .200 of 20000"),
        (2, np.s_[50::100], -(10**6), "time steps back"),
        (2, np.s_[50::100], 99_000, "time steps back"),
        (2, np.s_[10_000:], -(10**6), "was the clock reset"),
        (2, np.s_[19_000:], -(10**6), "time steps back"),
        (2, np.s_[-100:], 5 * HOUR_US, "time jumps ahead"),
    ],
)
def test_many_strays_and_a_clock_reset_are_errors(column, where, change, message):
    columns = wide(EVENTS)
    columns[column][where] += change
    with pytest.raises(ValueError, match=message):
        filtered(columns)


def test_a_small_reset_in_a_quiet_stream_is_an_error():
    x, y, t, p = wide(random_events(50_000, mean_gap_us=10_000))
    t[30_000:] -= 200_000  # and catches up within some twenty events
    with pytest.raises(ValueError, match="was the clock reset"):
        filtered([x, y, t, p])


@pytest.mark.parametrize("step", [97, 1 << 16])
def test_pauses_and_a_simulators_shuffled_steps_lose_nothing(step):
    x, y, t, p = wide(EVENTS)
    for pause in (500, 10_000, 19_500):
        t[pause:] += 5 * 10**6
    np.testing.assert_array_equal(filtered([x, y, t, p], step)[0].t, t)
    t = np.random.default_rng(0).permuted(EVENTS.t.reshape(-1, 2000), axis=1).ravel()
    np.testing.assert_array_equal(filtered([x, y, t, p], step)[0].t, np.maximum.accumulate(t))


def test_a_steady_stream_is_not_held_back():
    batches = (EVENTS[at : at + 50].columns for at in range(0, 1000, 50))
    chunks = iter(StrayFilter(lambda: batches, (WIDTH, HEIGHT), longest_run=32))
    assert [len(next(chunks)), len(next(chunks)), len(list(batches))] == [50, 50, 18]
