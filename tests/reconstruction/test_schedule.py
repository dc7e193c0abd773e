import itertools
from fractions import Fraction

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from e2vid.events import Events
from e2vid.reconstruction.schedule import EveryNEvents, Rate, Times, seconds_text
from e2vid.recordings.excerpt import Span

stamps = st.lists(st.integers(-100, 900), min_size=1, max_size=60).map(sorted)
chunk_sizes = st.integers(1, 60)
bounds = st.tuples(st.integers(-200, 1000), st.integers(-200, 1000)).map(sorted)


def frames(schedule, t, chunk_size, bounds):
    """Each frame's time, and how many events came before it."""
    zeros = np.zeros(len(t), int)
    events = Events.checked(zeros, zeros, t, zeros, 1, 1)
    chunks = (events[start : start + chunk_size] for start in range(0, len(t), chunk_size))
    taken, seen = [], 0
    for item in schedule.cut(chunks, Span(t[0], *bounds)):
        if isinstance(item, Events):
            seen += len(item)
        else:
            taken.append((item, seen))
    return taken


def showing_all_up_to(times, t, bounds):
    wanted = [time for time in times if bounds[0] < time <= bounds[1]]
    return [(time, sum(t_us <= time for t_us in t)) for time in wanted]


@given(stamps, chunk_sizes, bounds, stamps)
def test_each_listed_time_shows_every_event_up_to_it(t, chunk_size, bounds, times):
    assert frames(Times(times), t, chunk_size, bounds) == showing_all_up_to(times, t, bounds)


@given(stamps, chunk_sizes, bounds, st.integers(2000, 90_000))
def test_a_rate_runs_without_drift_until_every_event_is_shown(t, chunk_size, bounds, fps):
    times = []
    for k in itertools.count(1):
        times.append(t[0] + round(Fraction(k * 10**6, fps)))
        if times[-1] >= t[-1]:
            break
    expected = showing_all_up_to(times, t, bounds) if t[-1] > bounds[0] else []
    assert frames(Rate(fps), t, chunk_size, bounds) == expected


@given(stamps, chunk_sizes, bounds, st.integers(1, 30))
def test_every_nth_event_and_the_last_get_a_frame(t, chunk_size, bounds, n):
    counts = sorted({*range(n, len(t), n), len(t)})
    expected = [(t[count - 1], count) for count in counts if bounds[0] < t[count - 1] <= bounds[1]]
    assert frames(EveryNEvents(n), t, chunk_size, bounds) == expected


def test_times_are_written_exactly():
    assert seconds_text(9_007_199_254_740_993) == "9007199254.740993"
    assert seconds_text(-1) == "-0.000001"
