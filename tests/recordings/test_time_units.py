import itertools

import h5py
import numpy as np
import pytest

from e2vid.events import Events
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


@pytest.mark.parametrize("start_s", STARTS_S)
def test_seconds_are_not_pushed_as_microseconds(start_s):
    x, y, t, p = random_events(100, start_us=start_s * 10**6).columns
    with pytest.raises(ValueError, match="looks like seconds"):
        Events.checked(x, y, t / 1e6, p, WIDTH, HEIGHT)
    np.testing.assert_array_equal(Events.checked(x, y, t + 0.25, p, WIDTH, HEIGHT).t, t)
