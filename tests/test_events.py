from itertools import groupby, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from e2vid.events import (
    MAX_STEP_BACK_US,
    Clock,
    CountRule,
    DurationRule,
    Events,
    TimesRule,
    Windower,
    check_sensor_size,
)

PIXELS = 100
stamps = st.lists(st.integers(-50, 300), min_size=1, max_size=120)
cuts = st.lists(st.integers(0, 120), max_size=8)


def numbered(t):
    """Events whose x is their index."""
    zeros = np.zeros(len(t), int)
    return Events.checked(np.arange(len(t)), zeros, t, zeros, 1000, 1)


def pieces(events, cuts):
    return [events[start:stop] for start, stop in pairwise([0, *sorted(cuts), len(events)])]


def windows(rule, t, cuts):
    """The indices in each finished window, and those left over."""
    windower = Windower(rule, PIXELS)
    finished = [w.x.tolist() for piece in pieces(numbered(t), cuts) for w in windower.push(piece)]
    return finished, windower.unfinished.x.tolist()


def grouped(t, key):
    groups = [list(group) for _, group in groupby(range(len(t)), lambda index: key(t[index]))]
    return groups[:-1], groups[-1]


@given(stamps.map(sorted), cuts, st.integers(1, 20), st.integers(0, 60), st.integers(1, 40))
def test_count_windows_match_an_event_by_event_loop(t, cuts, least, duration_us, most):
    finished, window = [], []
    for index, t_us in enumerate(t):
        window.append(index)
        if len(window) >= least and (t_us - t[window[0]] >= duration_us or len(window) >= most):
            finished.append(window)
            window = []
    rule = CountRule(least / PIXELS, duration_us, most / PIXELS)
    assert windows(rule, t, cuts) == (finished, window)


@given(stamps.map(sorted), cuts, st.integers(1, 100))
def test_duration_windows_lie_on_a_grid_from_the_first_event(t, cuts, duration_us):
    expected = grouped(t, lambda t_us: (t_us - t[0]) // duration_us)
    assert windows(DurationRule(duration_us), t, cuts) == expected


@given(stamps.map(sorted), cuts, stamps.map(sorted))
def test_listed_windows_include_their_end(t, cuts, ends):
    expected = grouped(t, lambda t_us: sum(end < t_us for end in ends))
    assert windows(TimesRule(np.array(ends)), t, cuts) == expected


@given(stamps, cuts)
def test_late_stamps_rise_to_the_running_maximum_across_chunks(t, cuts):
    clock = Clock()
    ordered = Events.concatenate([clock.in_order(piece) for piece in pieces(numbered(t), cuts)])
    expected = [max(t[: index + 1]) for index in range(len(t))]
    assert ordered.t.tolist() == expected
    assert clock.late_events == np.count_nonzero(np.array(t) != expected)


def test_a_step_back_past_the_limit_leaves_the_clock_as_it_was():
    clock = Clock()
    clock.in_order(numbered([MAX_STEP_BACK_US, 0]))
    with pytest.raises(ValueError, match="clock reset"):
        clock.in_order(numbered([MAX_STEP_BACK_US + 1, 0]))
    assert (clock.now_us, clock.late_events) == (MAX_STEP_BACK_US, 1)


@pytest.mark.parametrize("p", [[0, 1], [-1, 1], [False, True], [-1.0, 1.0]])
def test_each_spelling_of_polarity_means_the_same(p):
    assert Events.checked([0, 1], [0, 1], [0, 1], p, 2, 2).p.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("column", "value"),
    [("x", -1), ("x", 4), ("x", 65536), ("y", 3), ("y", np.nan), ("t", np.inf), ("p", 2)],
)
def test_a_bad_value_is_named_with_its_place(column, value):
    columns = {name: [0, value if name == column else 1] for name in "xytp"}
    with pytest.raises(ValueError, match=f"event 1 has {column} = {value}"):
        Events.checked(**columns, width=4, height=3)


@pytest.mark.parametrize("size", [(0, 5), (5, 8193), (2.5, 5)])
def test_sensor_sizes_past_the_limits_are_refused(size):
    with pytest.raises(ValueError, match="from 1 to 8192"):
        check_sensor_size(*size)
