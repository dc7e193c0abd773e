import numpy as np
import pytest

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
        "0.5 images/frame_0.png\n1700000000.000001 images/frame_1.png\n",
    ],
)
def test_times_as_people_save_them(saved, text):
    assert read_times_us(saved(text)).tolist() == [500_000, 1_700_000_000_000_001]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no times"),
        ("0,5\n", "line 1: expected one time in seconds, with a decimal point"),
        ("nan\n1\n", "line 1"),
        ("1\n#REF!\n3\n", "line 2"),
        ("2\n1\n", "line 2: 1 is earlier"),
        ("1700000000000000000\n", "too large to be a time in seconds"),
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
