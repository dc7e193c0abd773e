import threading
import time

import numpy as np
import pytest

import e2vid

from .streams import HEIGHT, WIDTH


@pytest.fixture
def packets(stream):
    events = e2vid.open_recording(stream.path).read()
    return [events[start : start + 100] for start in range(0, 3000, 100)]


@pytest.fixture
def camera():
    return e2vid.Reconstructor(WIDTH, HEIGHT, "integrator")


@pytest.mark.parametrize("max_lag_s", [None, 60])
def test_nothing_is_shed_by_default_or_within_the_bound(stream, packets, camera, max_lag_s):
    times_us, images, shed = zip(*e2vid.live(packets, camera, 10, max_lag_s, "none"), strict=True)
    assert len(times_us) == 11 and times_us[-1] == stream.t[-1] and not any(shed)
    stream.assert_shown(images, times_us)


def test_packets_that_waited_too_long_are_dropped_and_counted(stream, packets, camera):
    stalled, arrived, awake = (threading.Event() for _ in range(3))

    def source():
        yield packets[0]
        stalled.wait()
        yield from packets[1:20]
        arrived.set()
        awake.wait()
        yield from packets[20:]

    frames = e2vid.live(source(), camera, max_lag_s=0.5, tone="none")
    next(frames)
    stalled.set()
    arrived.wait()
    time.sleep(0.55)
    awake.set()
    *_, last = frames
    assert last.shed_events == 1900
    index = np.arange(3000)
    stream.assert_shown([last.image], stream.t[-1:], keep=(index < 100) | (index >= 2000))


def test_a_failure_of_the_source_reaches_the_caller(packets, camera):
    def unplugged():
        yield packets[0]
        raise OSError("unplugged")

    with pytest.raises(OSError, match="unplugged"):
        list(e2vid.live(unplugged(), camera, max_lag_s=60))
