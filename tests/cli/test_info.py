import json

import cv2
import numpy as np
import pytest

from e2vid.cli import main


@pytest.fixture
def burst(tmp_path):
    """An event every millisecond for 10 s, and ten times as many in the fifth second."""
    t = np.r_[0:4_000_000:1000, 4_000_000:5_000_000:100, 5_000_000:10_000_001:1000] + 500
    path = tmp_path / "burst $x_$.npz"
    np.savez(path, x=t % 7, y=t % 3, t_us=t, p=t > 9_000_500)
    return str(path)


def test_json_holds_the_facts(burst, capsys):
    assert main(["info", burst, "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    expected = {"width": 7, "height": 3, "size_source": "coordinates", "frames": 0}
    expected |= {"events": 19_001, "on_events": 1000, "t_first_us": 500, "t_last_us": 10_000_500}
    assert facts.items() >= expected.items()
    assert facts["peak_events_per_s"] == pytest.approx(10_000)


def test_the_table_says_where_the_size_is_from(burst, capsys):
    assert main(["info", burst, "--width", "64", "--height", "48"]) == 0
    assert "64x48 (from --width and --height)" in capsys.readouterr().out


def test_the_plot_is_tallest_in_the_burst_and_is_not_replaced_unasked(burst, tmp_path):
    plot = str(tmp_path / "rate.png")
    assert main(["info", burst, "--plot", plot]) == 0
    blue, _, red = cv2.split(cv2.imread(plot).astype(np.int16))
    heights = np.trim_zeros((blue - red > 100).sum(axis=0))
    tall = np.flatnonzero(heights > heights.max() / 2) / len(heights)
    assert (tall[0], tall[-1]) == pytest.approx((0.4, 0.5), abs=0.01)
    assert main(["info", burst, "--plot", plot]) == 1


def test_one_event_has_no_rate(tmp_path, capsys):
    (tmp_path / "one.txt").write_text("0.5 1 2 1\n")
    assert main(["info", str(tmp_path / "one.txt")]) == 0
    assert "events/s" not in capsys.readouterr().out


def test_bad_input_is_one_line(tmp_path, capsys):
    path = tmp_path / "bad.txt"
    path.write_text("4 4\n0.5 1 2 1\n0.6 9 2 1\n")
    assert main(["info", str(path)]) == 1
    assert capsys.readouterr().err == f"e2vid info: {path}: line 3: x = 9, outside the 4x4 sensor\n"


def test_speed_is_events_over_the_fastest_pass(burst, capsys, monkeypatch):
    monkeypatch.setattr("time.process_time", iter([0, 4, 10, 10.5, 20, 22]).__next__)
    assert main(["info", burst, "--speed"]) == 0
    assert "reading   38,002 events/s" in capsys.readouterr().out


def test_a_bad_file_among_several_hides_none_of_the_others(burst, tmp_path, capsys):
    (tmp_path / "a.raw").touch()
    (tmp_path / "one.txt").write_text("t [s],x,y,p\n0.5,1,2,1\n")
    assert main(["info", str(tmp_path), "--json"]) == 1
    printed = capsys.readouterr()
    assert [facts["events"] for facts in json.loads(printed.out)] == [19_001, 1]
    assert "a.raw: is empty" in printed.err
    assert main(["info", burst, str(tmp_path / "one.txt")]) == 0
    assert capsys.readouterr().out.count("sensor") == 2
