import shutil
from decimal import Decimal

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from e2vid.recordings import open_recording

from .encoders import HEIGHT, WIDTH, assert_same, encode, random_events

EPOCH_US = 1_643_243_628_737_093
STAMPS = {
    "seconds": lambda t: f"{Decimal(t).scaleb(-6):f}",
    "nine decimals": lambda t: f"{Decimal(t).scaleb(-6):.9f}",
    "scientific": lambda t: f"{t / 1e6:.18e}",
    "microseconds": str,
    "float microseconds": lambda t: f"{t}.0",
}
POLARITIES = [("0", "1"), ("-1", "1"), ("-1", "+1"), ("False", "True"), ("0.0", "1.0")]
NAMES = [
    dict(zip("txyp", names, strict=True))
    for names in ("txyp", "TXYP", ("Timestamp", "X", "Y", "Polarity"), ("ts", "xs", "ys", "on"))
]


def saved(folder, content, name="events.csv"):
    path = folder / name
    path.write_bytes(content.encode())
    return path


@settings(max_examples=200)
@given(data=st.data())
def test_any_way_of_saving_gives_the_same_events(tmp_path_factory, data):
    def pick(*choices):
        return data.draw(st.sampled_from(choices))

    events = random_events(60, pick(0, 1, 2), pick(0, 3811, EPOCH_US))
    stamp, signs = STAMPS[pick(*STAMPS)], pick(*POLARITIES)
    gap = pick(" ", "\t", ",", ", ", ";", "   ", " | ")
    names = pick(None, *NAMES)
    order = data.draw(st.permutations("txyp")) if names else pick("txyp", "xypt", "xytp")
    quote, ending = pick("", "", '"'), pick("", "", gap)
    decimal = pick(".", ",") if "," not in gap else "."
    lines = []
    for x, y, t, p in zip(*(column.tolist() for column in events.columns), strict=True):
        cells = {"x": x, "y": y, "t": stamp(t), "p": signs[p]}
        row = (f"{quote}{cells[name]}{quote}".replace(".", decimal) for name in order)
        lines.append(gap.join(row) + ending)
    lines.insert(pick(1, 30, 60), pick("", "# a pause, 1 2 3 4", gap * 3, "% note"))
    top = [
        pick("", "Run 12 of 2024", "# exported 2024-01-02 10:00"),
        pick("", f"{WIDTH}{gap}{HEIGHT}"),
    ]
    if names:
        top.append(pick("", "# ") + gap.join(names[name] for name in order))
    content = pick("", "\ufeff") + pick("\n", "\r\n", "\r").join(top + lines + pick([], [""]))
    recording = open_recording(saved(tmp_path_factory.getbasetemp(), content))
    assert_same(recording.read(), events)
    assert recording.size_source == ("file" if top[1] else "coordinates")


@pytest.mark.parametrize(
    ("content", "t_us"),
    [
        ("t [ms],x,y,p\n1.5,3,4,1\n", 1500),
        ("Time (s) x y p\n2 3 4 1\n", 2_000_000),
        ("x;y;timestamp_ns;p\n3;4;7600;1\n", 8),
        ("Zeit;y;x;p\n0,25;4;3;1\n", 250_000),
        (",t,x,y,p,label\n0,17,3,4,1,car\n", 17),
        ('t,x,y,p\n"0,25",3,4,1\n', 250_000),
        ("%geometry:1280,720\n3,4,1,99\n", 99),
        ("t,x,y,p\n1643243628737093499,3,4,1\n", EPOCH_US),
        ("t,x,y,p\nt,x,y,p\n5,3,4,1 # first\nt,x,y,p\n", 5),
    ],
)
def test_headers_give_order_and_unit(tmp_path, content, t_us):
    events = open_recording(saved(tmp_path, content)).read()
    assert [column.tolist() for column in events.columns] == [[3], [4], [t_us], [1]]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("nan 1 1 1", "t = nan"),
        ("9.0 346 1 1", "x = 346, outside the 346x260 sensor"),
        ("9.0 1 -1 1", "y = -1"),
        ("9.0 1 1 3", "p = 3"),
        ("9.0 one 1 1", "'one' is not a number"),
        ("#N/A 1 1 1", "'#N/A' is not a number"),
        ("9.0 1 1", "has 3 values, not 4"),
        ("9.0 1 1 1 9.1 1 1 1", "has 8 values, not 4"),
        ("0.0 1 1 1", "time steps back"),
    ],
)
@pytest.mark.parametrize("before", [30, 30_000])
def test_a_bad_row_is_named_by_its_line(tmp_path, row, message, before):
    good = "".join(f"8.{index:06} 5 6 1\n" for index in range(before))
    path = saved(tmp_path, f"346 260\n{good}\n# note\n" + f"{row}\n" * (before // 100 + 1))
    with pytest.raises(ValueError, match=f"events.csv: line {before + 4}: .*{message}"):
        open_recording(path).read()


def test_a_damaged_first_row_is_no_title(tmp_path):
    with pytest.raises(ValueError, match="line 1: '#REF!' is not a number"):
        open_recording(saved(tmp_path, "#REF!,1,2,1\n5,1,2,1\n")).read()


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("x y secs nsecs polarity", None),
        ("field.x,field.y,field.ts.secs,field.ts.nsecs,field.polarity", None),
        ("x,y,ts.sec,ts.nanosec,p", None),
        ("", "x,y,secs,nsecs,p"),
    ],
)
def test_seconds_and_nanoseconds_add_up(tmp_path, header, columns):
    rows = "3 4 1699999999 999999000 1\n3 4 1700000000 2000 0\n"
    path = saved(tmp_path, f"{header}\n{rows.replace(' ', ',' if ',' in header else ' ')}")
    events = open_recording(path, columns=columns).read()
    assert events.t.tolist() == [1_699_999_999_999_999, 1_700_000_000_000_002]


def test_one_time_in_two_units_is_not_added_up(tmp_path):
    with pytest.raises(ValueError, match="mean the same"):
        open_recording(saved(tmp_path, "x,y,t_s,t_us,p\n3,4,1.5,1500000,1\n"))


@pytest.mark.parametrize(
    ("comment", "width"),
    [("# 2024 512", 4), ("# 640 480", 640), ("# 100x50", 100), ("100 50", 100)],
)
def test_numbers_in_a_comment_are_a_size_only_if_a_camera_has_it(tmp_path, comment, width):
    assert open_recording(saved(tmp_path, f"{comment}\n0.5 3 4 1\n", "text.dat")).width == width


def test_a_simulator_with_millisecond_steps_stays_in_microseconds(tmp_path):
    path = saved(tmp_path, "".join(f"{index // 300 * 1000} 5 6 1\n" for index in range(9000)))
    assert open_recording(path).read().t[-1] == 29_000


def test_doubtful_columns_are_asked_for(tmp_path):
    events = random_events(100)
    rows = zip(events.p, events.x, events.y, events.t, strict=True)
    path = saved(tmp_path, "".join(f"{p} {x} {y} {t}\n" for p, x, y, t in rows))
    with pytest.raises(ValueError, match="--columns"):
        open_recording(path)
    assert_same(open_recording(path, columns="p,x,y,t").read(), events)


def test_a_last_stamp_that_is_cut_short_is_left_out(tmp_path):
    recording = open_recording(saved(tmp_path, "5,6,1,123456\n7,8,0,123460\n9,9,1,1234"))
    assert recording.read().t.tolist() == [123456, 123460]
    assert "line 3 is incomplete" in recording.notices[0]


@pytest.mark.parametrize("way", ["folder", "file", "zip"])
def test_event_camera_dataset_frames_come_along(tmp_path, way):
    folder, events = tmp_path / "slider", random_events(50)
    (folder / "images").mkdir(parents=True)
    encode(folder, "seconds.txt", events).rename(folder / "events.txt")
    image = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH), np.uint8)
    cv2.imwrite(str(folder / "images" / "frame_0.png"), image)
    (folder / "images.txt").write_text("0.000044001 images/frame_0.png\n")
    archive = shutil.make_archive(folder, "zip", folder)
    recording = open_recording(
        {"folder": folder, "file": folder / "events.txt", "zip": archive}[way]
    )
    assert_same(recording.read(), events)
    assert recording.frame_times_us().tolist() == [44]
    np.testing.assert_array_equal(next(recording.frames()).image, image)


@pytest.mark.parametrize("mark", ".,")
def test_a_thousands_mark_in_microseconds_is_not_taken_for_a_fraction(tmp_path, mark):
    (path := tmp_path / "sheet.csv").write_text(f"t_us;x;y;p\n3{mark}811;9;1;0\n3{mark}820;2;7;1\n")
    with pytest.raises(ValueError, match=r"line 2: .*thousands"):
        open_recording(path).read()
