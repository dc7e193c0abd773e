import re
import shlex
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pytest
from scipy import ndimage

from e2vid import Reconstructor, load_model
from e2vid.cli import main
from e2vid.cli.rpg import build_parser

from ..reconstruction.streams import HEIGHT, WIDTH, Stream, read_folder

OUT = Path("out/reconstruction")


@pytest.fixture
def stream(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Stream(Path("in.npz"))


def rpg(flags):
    usual = "-i in.npz -o out -c integrator --unsharp_mask_amount 0"
    return main(["rpg", *shlex.split(f"{usual} {flags}")])


def numbers(folder=OUT):
    return [int(file.stem[-10:]) for file in sorted(folder.glob("*.png"))]


def assert_last_frame(intensity):
    """rpg_e2vid truncates to 8 bits."""
    expected = (255 * intensity).clip(0, 255) - 0.5
    np.testing.assert_allclose(read_folder(OUT)[0][-1], expected, atol=0.52)


def test_its_zipped_text_gives_its_layout(stream):
    rows = zip(stream.t, stream.x, stream.y, stream.p, strict=True)
    lines = [f"{t // 10**6}.{t % 10**6:06d} {x} {y} {p}\n" for t, x, y, p in rows]
    with zipfile.ZipFile("in.zip", "w") as archive:
        archive.writestr("in.txt", f"{WIDTH} {HEIGHT}\n" + "".join(lines))
    assert rpg("-i in.zip --dataset_name run --show_events") == 0
    counts = [*range(134, 3000, 134), 3000]  # int(24 * 16 * 0.35)
    assert numbers(Path("out/run")) == numbers(Path("out/run/events")) == counts
    stamps = Path("out/run/timestamps.txt").read_text().split()
    assert stamps == [lines[count - 1].split()[0] + "0" * 12 for count in counts]


def test_skipped_events_count_in_the_names_but_not_in_the_picture(stream):
    assert rpg("-N 1000 --skipevents 1200 --suboffset 34") == 0
    assert numbers() == [2234, 3000]
    assert_last_frame(stream.intensity_at(stream.t[-1], np.arange(3000) >= 1234))


def test_a_timed_window_ends_with_the_first_event_past_it(stream):
    assert rpg("--fixed_duration -T 150") == 0
    counts, start_us = [], stream.t[0]
    for count, t_us in enumerate(stream.t, 1):
        if t_us > start_us + 150_000:
            counts.append(count)
            start_us = t_us
    assert numbers() == [*counts, 3000]


def test_hot_pixels_are_named_before_the_flip(stream):
    Path("hot.txt").write_text("20,3\n")
    assert rpg("-N 1000 --hot_pixels_file hot.txt --flip") == 0
    cool = (stream.x != 20) | (stream.y != 3)
    assert_last_frame(stream.intensity_at(stream.t[-1], cool)[::-1, ::-1])


def test_no_recurrent_shows_one_window(stream):
    assert rpg("-N 1000 --no-recurrent") == 0
    assert_last_frame(stream.intensity_at(stream.t[-1], np.arange(3000) >= 2000))


def test_sharpening_and_contrast_follow_its_formulas(stream):
    assert rpg("-N 3000 --unsharp_mask_amount 0.3 --Imin 0.2 --Imax 0.9") == 0
    taps = np.array([0.1742, 0.2124, 0.2269, 0.2124, 0.1742]) / 1.0001
    plain = stream.intensity_at(stream.t[-1])
    sharp = 1.3 * plain - 0.3 * ndimage.convolve(plain, np.outer(taps, taps), mode="mirror")
    assert_last_frame((sharp - 0.2) / 0.7)


def test_auto_hdr_takes_the_median_of_recent_ranges(stream):
    assert rpg("-N 100 --skipevents 2500 --auto_hdr --auto_hdr_median_filter_size 2") == 0
    recent = [stream.intensity_at(t, np.arange(3000) >= 2500) for t in stream.t[[-201, -101, -1]]]
    low, high = np.median([(image.min(), image.max()) for image in recent], axis=0)
    assert_last_frame((recent[-1] - low) / (high - low))


@pytest.mark.parametrize(("x", "y", "channel"), [(0, 0, 2), (1, 0, 1), (0, 1, 1), (1, 1, 0)])
def test_each_bayer_site_gives_its_colour(stream, x, y, channel):
    stream.p = ((stream.x % 2 == x) & (stream.y % 2 == y)).astype(int)
    stream.save()
    assert rpg("-N 3000 --color") == 0
    blue_green_red = read_folder(OUT)[0][0].mean(axis=(0, 1))
    assert blue_green_red[channel] > 20 + np.delete(blue_green_red, channel).max()


def test_previews_show_on_in_blue_and_off_in_red(stream):
    assert rpg("-N 3000 --show_events") == 0
    balance = np.zeros((HEIGHT, WIDTH))
    np.add.at(balance, (stream.y, stream.x), 2 * stream.p - 1)
    expected = 255 * np.dstack([balance > 0, 0 * balance, balance < 0])
    np.testing.assert_array_equal(cv2.imread(f"{OUT}/events/events_0000003000.png"), expected)


@pytest.mark.parametrize("normalise", [True, False])
def test_a_checkpoint_steps_once_for_each_window(shared_data, stream, normalise):
    checkpoint = shared_data / "weights" / "firenet.pth"
    assert rpg(f"-N 1000 -c '{checkpoint}'" + " --no-normalize" * (not normalise)) == 0
    network = load_model(checkpoint)
    network.normalise = normalise
    camera = Reconstructor(WIDTH, HEIGHT, network, 1000 / (WIDTH * HEIGHT))
    camera.push(stream.x, stream.y, stream.t, stream.p)
    assert_last_frame(camera.intensity())


def test_a_second_run_replaces_only_when_told_and_never_appends(stream, capsys):
    assert rpg("-N 500 --show_events") == 0
    assert rpg("-N 1500") == 1 and "--overwrite" in capsys.readouterr().err
    assert rpg("-N 1500 --overwrite") == 0
    assert numbers() == [1500, 3000] and len(read_folder(OUT)[1]) == 2


def test_a_stopped_run_says_which_events_to_skip(stream, capsys, monkeypatch):
    def stopping(camera):
        if camera.now_us > stream.t[1500]:
            raise KeyboardInterrupt
        return np.zeros((HEIGHT, WIDTH), np.float32)

    monkeypatch.setattr(Reconstructor, "intensity", stopping)
    assert rpg("-N 700") == 130
    assert "--skipevents 1400" in capsys.readouterr().err
    assert numbers(Path("out/reconstruction.partial")) == [700, 1400]


def test_the_docs_map_every_flag():
    page = (Path(__file__).parents[2] / "docs" / "rpg_e2vid.md").read_text()
    flags = set(re.findall(r"--[\w-]+", build_parser().format_usage()))
    assert flags <= set(re.findall(r"--[\w-]+", page))
