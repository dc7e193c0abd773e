from functools import cache
from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from e2vid import Reconstructor, load_model
from e2vid.events import CountRule, DurationRule
from e2vid.models.paper import SparseE2VID
from e2vid.models.peers import FireNet, Peer

from .streams import HEIGHT, WIDTH


@cache
def network(name):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        untrained = {
            "paper": SparseE2VID(gradient_scale=300),
            "peer": Peer(FireNet(5, 8), stretch=True),
        }
    return untrained.get(name) or load_model(name)


def late_and_tied_events(seed, width, height, count=400):
    chance = np.random.default_rng(seed)
    x, y, p = chance.integers(0, (width, height, 2), (count, 3)).T
    return x, y, np.cumsum(chance.choice([-40, 0, 0, 90, 900], count)), p


@pytest.mark.parametrize("name", ["default", "paper", "peer"])
@given(
    seed=st.integers(0, 1000),
    size=st.sampled_from([(16, 12), (13, 7)]),
    rule=st.sampled_from([None, CountRule(0.3), DurationRule(9000)]),
    cuts=st.lists(st.integers(0, 400), min_size=1, max_size=5),
)
def test_neither_cuts_nor_looking_change_the_picture(name, seed, size, rule, cuts):
    events = late_and_tied_events(seed, *size)
    rule = rule or (CountRule(0.1) if name == "paper" else None)  # its own is one event here
    whole, pieces = (Reconstructor(*size, network(name), window_rule=rule) for _ in range(2))
    whole.push(*events)
    for start, stop in pairwise([0, *sorted(cuts), 400]):
        pieces.push(*(column[start:stop] for column in events))
        pieces.image()
    assert np.ptp(whole.image()) > 4
    np.testing.assert_allclose(pieces.image().astype(int), whole.image(), atol=1)


@pytest.mark.parametrize(("frame_us", "window_us"), [(33_000, 33_000), (10_000, 30_000)])
def test_in_hd_a_picture_ends_a_window_that_is_nearly_full(frame_us, window_us):
    t = np.arange(5 * 66_000) // 5  # five million a second
    x, y, p = np.random.default_rng(0).integers(0, (1280, 720, 2), (len(t), 3)).T
    looking, timed = (
        Reconstructor(1280, 720, window_rule=rule) for rule in (None, DurationRule(window_us))
    )
    timed.push(x, y, t, p)
    for frame in np.array_split(np.arange(len(t)), range(5 * frame_us, len(t), 5 * frame_us)):
        for packet in np.array_split(frame, 3):
            looking.push(x[packet], y[packet], t[packet], p[packet])
        picture = looking.intensity()
    np.testing.assert_allclose(picture, timed.intensity(), atol=1e-6)


def test_the_picture_includes_the_unfinished_window(stream):
    camera = Reconstructor(WIDTH, HEIGHT, "integrator", events_per_pixel=5)
    camera.push(stream.x, stream.y, stream.t, stream.p)
    assert camera.image().dtype == np.uint8
    assert np.ptp(np.percentile(camera.image(), [1, 99])) > 0.6 * 255
    stream.assert_shown([255 * camera.intensity()], stream.t[-1:])


@pytest.mark.parametrize("size", [(1, 1), (2, 9), (17, 5)])
def test_reset_returns_to_flat_grey_and_an_unset_clock(size):
    camera, events = Reconstructor(*size, network("default")), late_and_tied_events(0, *size)
    camera.push(*events)
    first = camera.image()
    camera.push([0], [0], [10**9], [1])
    camera.reset()
    np.testing.assert_array_equal(camera.image(), np.full(size[::-1], 128))
    camera.push(*events)
    np.testing.assert_array_equal(camera.image(), first)


@pytest.mark.parametrize(
    ("dtype", "order"),
    [
        ([("t", "u8"), ("x", "u2"), ("y", "u2"), (("p", "on"), "?")], "txyp"),
        ([("x", "i2"), ("y", "i2"), ("t", "i8"), ("p", "?")], "xytp"),
        (
            np.dtype(
                [("timestamp", "i8"), ("x", "i2"), ("y", "i2"), ("polarity", "i1")], align=True
            ),
            "txyp",
        ),
        (np.dtype([("x", "u2"), ("y", "u2"), ("p", "i2"), ("t", "i8")], align=True), "xypt"),
    ],
    ids=["faery", "tonic", "dv-processing", "metavision"],
)
def test_structured_arrays_are_taken_as_they_are(stream, dtype, order):
    packet = np.empty(len(stream.t), dtype)
    for field, column in zip(packet.dtype.names, order, strict=True):
        packet[field] = getattr(stream, column)
    packet.flags.writeable = False
    camera = Reconstructor(WIDTH, HEIGHT, "integrator")
    camera.push(packet[:0])
    camera.push(packet)
    stream.assert_shown([255 * camera.intensity()], stream.t[-1:])


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (([1, 8], [1, 1], [10**6, 10**6], [1, 1]), "x = 8"),
        (([1, 1], [1, -1], [10**6, 10**6], [1, 1]), "y = -1"),
        (([1, 1], [1, 1], [10**6, 0], [1, 1]), "steps back"),
        (([1, 1], [1], [10**6], [1]), "one length"),
        ((np.zeros((3, 4)),), "structured array"),
    ],
)
def test_a_bad_push_changes_nothing(bad, message):
    camera = Reconstructor(8, 6, network("default"))
    camera.push(*late_and_tied_events(0, 8, 6))
    before = camera.image(), camera.now_us
    with pytest.raises(ValueError, match=message):
        camera.push(*bad)
    np.testing.assert_equal((camera.image(), camera.now_us), before)
