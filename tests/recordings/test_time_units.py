import itertools
from contextlib import nullcontext
from functools import cache

import h5py
import numpy as np
import pytest

from e2vid import Reconstructor
from e2vid.evaluation.suite import SuiteClip
from e2vid.recordings import open_recording

from .encoders import HEIGHT, WIDTH, random_events

PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
STARTS_S = (0, 2, 1000, 1_700_000_000)


def sized_npz(path, columns):
    np.savez(path, **columns, width=WIDTH, height=HEIGHT)


def hdf5(path, columns):
    with h5py.File(path, "w") as file:
        file.update(columns)


def text(path, columns):
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    path.write_text("".join(f"{x} {y} {t} {p}\n" for x, y, t, p in rows))


LAYOUTS = {
    "sized.npz": sized_npz,
    "plain.h5": hdf5,
    "records.npy": lambda path, c: np.save(path, np.rec.fromarrays(c.values(), names=list(c))),
    "plain.txt": text,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("gap_us", [0.3, 5, 30])
def test_every_unit_type_and_start_is_read_right_or_refused(tmp_path, layout, gap_us):
    x, y, t_us, p = random_events(2000, mean_gap_us=gap_us).columns
    path, read = tmp_path / layout, set()
    for unit, kind, start_s in itertools.product(PER_SECOND, ("i8", "f8", "f4"), STARTS_S):
        if layout == "plain.txt" and kind == "f4":  # which it would print as float64
            continue
        t_ns = (t_us + start_s * 10**6) * 1000
        step = 10**9 // PER_SECOND[unit]
        t = t_ns // step if kind == "i8" else (t_ns / step).astype(kind)
        LAYOUTS[layout](path, {"x": x, "y": y, "t": t, "p": p})
        try:
            found = open_recording(path).read().t
        except ValueError as error:
            assert "pass --time-unit" in str(error) or "float32" in str(error)
        else:
            assert np.abs(found - t.astype("f8") * step / 1000).max() <= 1, (unit, kind, start_s)
            read.add((unit, kind, start_s))
    customary = {("s", "f8"), ("us", "i8"), ("us", "f8")}
    expected = {(*pair, start_s) for pair in customary for start_s in STARTS_S}
    expected |= {(unit, "f8", STARTS_S[-1]) for unit in PER_SECOND}
    assert read >= expected


def test_a_simulator_in_nanoseconds_is_asked_about(tmp_path):
    x, y, t, p = random_events(6000).columns
    sized_npz(tmp_path / "a.npz", {"x": x, "y": y, "t": t * 1000 + t % 400, "p": p})
    with pytest.raises(ValueError, match=r"may be in us .* or ns .*--time-unit"):
        open_recording(tmp_path / "a.npz")
    np.testing.assert_array_equal(open_recording(tmp_path / "a.npz", time_unit="ns").read().t, t)


def test_a_quiet_snippet_is_read_with_a_notice(tmp_path):
    x, y, t, p = random_events(1000, mean_gap_us=1000).columns
    sized_npz(tmp_path / "a.npz", {"x": x, "y": y, "t": t, "p": p})
    recording = open_recording(tmp_path / "a.npz")
    np.testing.assert_array_equal(recording.read().t, t)
    assert "reading them in us" in recording.notices[0]


@cache
def moving_scene():
    """15 events a second for each pixel."""
    return SuiteClip("day").read()


@pytest.mark.parametrize(("unit", "slower"), [("ns", 0.02), ("ns", 0.1), ("us", 1)])
def test_a_very_busy_simulator_is_read_right_or_asked_about(tmp_path, unit, slower):
    x, y, t_us, p = moving_scene()[:200_000].columns
    t = (t_us * slower * PER_SECOND[unit] / 1e6).astype(np.int64)
    np.savez(tmp_path / "a.npz", x=x, y=y, t=t, p=p)
    if unit == "us":
        np.testing.assert_array_equal(open_recording(tmp_path / "a.npz").read().t, t)
    else:
        with pytest.raises(ValueError, match=r"or ns .*--time-unit"):
            open_recording(tmp_path / "a.npz")


@pytest.mark.parametrize("count", [3000, 100_000])
def test_a_very_quiet_camera_in_whole_milliseconds_is_asked_about(tmp_path, count):
    """Only a small patch moves before an HD sensor."""
    events = moving_scene()
    x, y, t, p = events[(events.x < 14) & (events.y < 14)].columns
    laps = np.arange(count) // len(t)
    x, y, t, p = (np.resize(column, count) for column in (x, y, t, p))
    x, t = x + 20 * laps, (t + 1_600_000 * laps) // 1000
    x[-1], y[-1] = 1279, 719
    np.savez(tmp_path / "a.npz", x=x, y=y, t=t, p=p, width=1280, height=720)
    with pytest.raises(ValueError, match=r"may be in ms .*--time-unit"):
        open_recording(tmp_path / "a.npz")


@pytest.mark.parametrize("start_s", STARTS_S)
@pytest.mark.parametrize("packet", [7, 3000])
@pytest.mark.parametrize("unit", ["s", "ms", "us"])
def test_push_takes_floats_only_in_microseconds(start_s, packet, unit):
    x, y, t_us, p = random_events(3000, start_us=start_s * 10**6, mean_gap_us=30).columns
    t, camera = (t_us + 0.25) / (1e6 / PER_SECOND[unit]), Reconstructor(WIDTH, HEIGHT)
    with nullcontext() if unit == "us" else pytest.raises(ValueError, match="looks like seconds"):
        for at in range(0, len(t), packet):
            camera.push(*(column[at : at + packet] for column in (x, y, t, p)))
        assert camera.now_us == t_us[-1]
