import numpy as np
import pytest

from e2vid.recordings import open_recording
from e2vid.recordings.lists import read_pixel_mask, read_times_us


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "list.txt").write_bytes(text.encode())
        return tmp_path / "list.txt"

    return save


@pytest.mark.parametrize(
    "text",
    [
        "0.5\n1700000000.000001\n",
        '\ufefftime\r\n"0.500"\r\n\r\n1700000000.000001,\r\n',
        "# from np.savetxt\n5.0e-01\n1.700000000000001e+09",
        "0 0.5\n1 1700000000.000001\n",
        "# timestamp [ns]\n500000000,a.png\n1700000000000001000,b.png\n",
        "t_us\n500000\n1700000000000001\n",
        "0.5 images/frame_0.png\n1700000000.000001 images/frame_1.png\n",
    ],
)
def test_times_as_people_save_them(saved, text):
    assert read_times_us(saved(text)).tolist() == [500_000, 1_700_000_000_000_001]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no times"),
        ("0,5\n", "line 1: expected one time, with a decimal point"),
        ("nan\n1\n", "line 1"),
        ("1\n#REF!\n3\n", "line 2"),
        ("2\n1\n", "line 2: 1 is earlier"),
        ("n/a\n1\n", "line 1"),
        ("-\n1\n", "line 1"),
        ('time\n""\n1.5\n', "line 2"),
        ("0,5,a.png\n", "line 1"),
        ("0,5 a.png\n", "line 1"),
        ("time\nn/a\n1\n", "line 2"),
        ("0 0.5\n7 0.6\n", "line 2: expected one time, or a running number"),
        ("t_s\n1700000000000000000\n", "too large to be times in s"),
        ("50000\n100000\n", "name the unit in a first line"),
    ],
)
def test_bad_times_name_their_line(saved, text, message):
    with pytest.raises(ValueError, match=message):
        read_times_us(saved(text))


@pytest.mark.parametrize("text", ["3,1\n", "x;y\r\n3;1\r\n;\r\n", "3.000e+00 1.000e+00"])
def test_pixels_as_people_save_them(saved, text):
    assert np.argwhere(read_pixel_mask(saved(text), 4, 4)).tolist() == [[1, 3]]


@pytest.mark.parametrize("text", ["4,1", "-1,1", "1.5,1", "y,x\n1,3", "# row, column\n1,3"])
def test_pixels_off_the_sensor_or_in_another_order_are_refused(saved, text):
    with pytest.raises(ValueError, match="line 1"):
        read_pixel_mask(saved(text), 4, 4)


@pytest.mark.parametrize("start_s", [0, 2000, 49_599, 1_700_000_000])
@pytest.mark.parametrize(
    ("per_s", "step_us"), [(1, 10**6), (10**3, 50_000), (10**6, 500), (10**6, 10**6), (10**9, 500)]
)
def test_whole_numbers_take_the_unit_that_fits_the_recording(saved, start_s, per_s, step_us):
    path, t = saved("").with_name("a.npz"), start_s * 10**6 + np.arange(0, 4 * 10**6, 10**4)
    np.savez(path, x=t % 2, y=t % 2, t_us=t, p=t % 2)
    times_us = list(range(t[0], t[-1], step_us))
    listing = saved("".join(f"{t_us * per_s // 10**6}\n" for t_us in times_us))
    assert read_times_us(listing, open_recording(path)).tolist() == times_us
