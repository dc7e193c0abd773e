import os
import sys
import threading
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest

from e2vid.events import Events
from e2vid.recordings.live import blocks, open_live, streams
from e2vid.recordings.reader import Options

from .encoders import HEIGHT, WIDTH, assert_same, encode, random_events

EVENTS = random_events(12_000)


def piped(data, piece=1001, done=None, **options):
    """A stream whose words and lines are cut anywhere."""
    reading, writing = os.pipe()

    def write():
        with os.fdopen(writing, "wb", buffering=0) as pipe:
            for start in range(0, len(data), piece):
                pipe.write(data[start : start + piece])
        if done:
            done.set()

    threading.Thread(target=write, daemon=True).start()
    return streams.open_pipe(reading, "pipe", Options(**options))


def until(chunks, t_us):
    parts = [next(chunks)]
    while parts[-1].t[-1] < t_us:
        parts.append(next(chunks))
    return Events.concatenate(parts)


@pytest.mark.parametrize("name", ["evt2.raw", "evt21_legacy.raw", "evt3.raw", "seconds.txt"])
def test_a_pipe_gives_the_events_that_were_written(tmp_path, name):
    stream = piped(encode(tmp_path, name, EVENTS).read_bytes())
    assert (stream.width, stream.height) == (WIDTH, HEIGHT)
    assert_same(stream.read(), EVENTS)


@pytest.mark.parametrize("name", ["evt3.raw", "evt21.raw", "seconds.txt"])
def test_a_reader_that_falls_behind_jumps_ahead_and_counts_the_loss(tmp_path, name, monkeypatch):
    monkeypatch.setattr(blocks, "MAX_UNREAD_BYTES", 200_001)
    events, written = random_events(100_000), threading.Event()
    stream = piped(encode(tmp_path, name, events).read_bytes(), done=written)
    first = until(chunks := stream.chunks(), events.t[20_000])  # past the first read
    assert written.wait(30)
    found = Events.concatenate([first, *chunks])
    assert len(found) < len(events) * 0.8
    assert len(found) + stream.skipped_events == pytest.approx(len(events), rel=0.05)
    assert np.isin(found.t << 9 | found.x, events.t << 9 | events.x).mean() > 0.999
    assert_same(found[-100:], events[-100:])


def test_text_without_a_size_needs_one():
    rows = zip(*EVENTS[:2000].columns, strict=True)
    data = ("x,y,t_us,p\r\n" + "".join(f"{x},{y},{t},{p}\r\n" for x, y, t, p in rows)).encode()
    assert_same(piped(data, width=WIDTH, height=HEIGHT).read(), EVENTS[:2000])
    with pytest.raises(ValueError, match=r"^pipe: .*--width"):
        piped(data[:3000])


@pytest.mark.parametrize(("data", "reason"), [(b"", "empty"), (b"\x89HDF\0", "neither")])
def test_a_pipe_of_anything_else_is_refused(data, reason):
    with pytest.raises(ValueError, match=reason):
        piped(data)


GROWING = ["evt3.raw", "evt21.raw", "cd.dat", "lz4.aedat4", "seconds.txt"]


@pytest.mark.parametrize("name", GROWING)
def test_a_growing_file_gives_what_is_added(tmp_path, name):
    path = encode(tmp_path, name, EVENTS)
    data = path.read_bytes()
    path.write_bytes(data[: (half := len(data) // 2 | 1)])
    chunks = open_live(str(path)).chunks()
    first = next(chunks)
    with path.open("ab") as file:
        file.write(data[half:])
    found = Events.concatenate([first, until(chunks, EVENTS.t[-200])])
    assert len(first) < len(found)
    assert_same(found, EVENTS[: len(found)])


@pytest.mark.parametrize("name", GROWING)
def test_a_long_file_is_joined_near_its_end(tmp_path, name):
    events = random_events(150_000)
    found = until(open_live(str(encode(tmp_path, name, events))).chunks(), events.t[-200])
    assert 1000 < len(found) < len(events) / 2
    found = found[found.t > found.t[100]]  # EVT 3 takes a few words to state its row and time
    assert_same(found, events[events.t >= found.t[0]][: len(found)])


def test_a_file_that_is_written_anew_is_an_error(tmp_path):
    path = encode(tmp_path, "evt3.raw", EVENTS)
    next(chunks := open_live(str(path)).chunks())
    path.write_bytes(b"")
    with pytest.raises(ValueError, match="became shorter"):
        list(chunks)


def table(fields, order):
    return np.rec.fromarrays([getattr(EVENTS, name) for name in order], dtype=fields)


def inivation_driver(opened):
    events = table([("timestamp", "i8"), ("x", "i2"), ("y", "i2"), ("polarity", "i1")], "txyp")
    stores = [None, SimpleNamespace(isEmpty=lambda: False, numpy=lambda: events)]
    device = SimpleNamespace(
        getEventResolution=lambda: (WIDTH, HEIGHT),
        isRunning=lambda: bool(stores),
        getNextEventBatch=lambda: stores.pop(0),
    )
    camera = SimpleNamespace(open=lambda serial: opened.append(serial) or device)
    return "dv_processing", SimpleNamespace(io=SimpleNamespace(camera=camera))


def prophesee_driver(opened):
    events = table([("t", "u8"), ("x", "u2"), ("y", "u2"), ("on", "?")], "txyp")
    device = nullcontext(
        (None, SimpleNamespace(polarity_events=part, polarity_events_overflow_indices=None))
        for part in (None, events)
    )
    device.properties = lambda: SimpleNamespace(width=WIDTH, height=HEIGHT)
    driver = SimpleNamespace(open=lambda serial: opened.append(serial) or device)
    return "neuromorphic_drivers", driver


@pytest.mark.parametrize(
    ("maker", "driver"), [("inivation", inivation_driver), ("prophesee", prophesee_driver)]
)
def test_a_camera_is_read_until_it_is_unplugged(maker, driver, monkeypatch):
    package, stand_in = driver(opened := [])
    monkeypatch.setitem(sys.modules, package, stand_in)
    camera = open_live(f"{maker}:0042")
    assert (opened, camera.width, camera.height) == (["0042"], WIDTH, HEIGHT)
    found = until(chunks := camera.chunks(), EVENTS.t[-200])
    assert_same(found, EVENTS[: len(found)])
    with pytest.raises(ValueError, match="disconnected"):
        list(chunks)

    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ImportError, match=f"pip install {package.replace('_', '-')}"):
        open_live(maker)
