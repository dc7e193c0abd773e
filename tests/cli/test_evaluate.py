import csv
import json
import shutil
import signal
from pathlib import Path

import cv2
import numpy as np
import pytest

from e2vid.cli import main
from e2vid.evaluation.scoring import Scorer

FRAMES = {"short": (3, 0), "long": (7, 102)}  # how many, and their level


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    """Two clips of flat frames, a tenth of a second apart."""
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    for name, (count, level) in FRAMES.items():
        t = np.arange(0, count * 100_000, 1000)
        frames = {"frames": np.full((count, 12, 16), level, np.uint8), "frame_t": t[::100]}
        np.savez(
            f"data/{name}", x=t % 13, y=t % 11, t=t, p=t % 3 > 0, width=16, height=12, **frames
        )


def save_frames(root, level, kind=np.uint8, late_s=0.0):
    for name, (count, _) in FRAMES.items():
        folder = Path(root, name)
        folder.mkdir(parents=True)
        for number in range(count):
            cv2.imwrite(str(folder / f"{number}.png"), np.full((12, 16), level, kind))
        np.savetxt(folder / "timestamps.txt", np.arange(count) / 10 + late_s)


def evaluate(line, *more):
    return main(["evaluate", "--metrics", "mse", *line.split(), *more])


def read(path):
    return Path(path).read_text(encoding="utf-8")


def test_json_and_csv_have_a_row_for_each_model_and_sequence(capsys):
    save_frames("white", 65535, np.uint16)
    assert evaluate("data --model white --json a.json --csv a.csv") == 0
    rows = json.loads(read("a.json"))
    assert [(r["model"], r["sequence"], r["protocol"], r["lpips"]) for r in rows] == [
        ("white", "long", "evreal", None),
        ("white", "short", "evreal", None),
    ]
    assert [row["mse"] for row in rows] == pytest.approx([0.36, 1])
    cells = csv.DictReader(read("a.csv").splitlines())
    assert [float(row["mse"]) for row in cells] == [row["mse"] for row in rows]
    assert "grey" in capsys.readouterr().out


@pytest.mark.parametrize(("protocol", "mean"), [("evreal", "0.0700"), ("matched", "0.1300")])
def test_evreal_averages_over_frames_and_the_others_over_sequences(capsys, protocol, mean):
    assert evaluate(f"data --model grey --protocol {protocol}") == 0
    [line] = [line for line in capsys.readouterr().out.splitlines() if line.startswith("mean")]
    assert line.endswith(mean)


def test_the_papers_tables_show_one_minus_ssim_with_the_best_in_bold():
    save_frames("same", 102)
    line = "data/long.npz --model same --protocol paper --markdown a.md --latex a.tex"
    assert evaluate(line, "--metrics", "ssim,mse") == 0
    assert "| Model | 1-SSIM ↓ | MSE ↓ |" in read("a.md")
    assert "| long | **0.0000** | 0.0244 | **0.0000** | 0.0100 |" in read("a.md")
    assert r"Mean & \textbf{0.0000} & \underline{0.0244} & \textbf{0.0000} &" in read("a.tex")


@pytest.mark.parametrize(("change", "again"), [("", []), ("--every 2", ["long"])])
def test_a_stopped_run_keeps_its_finished_sequences(monkeypatch, capsys, change, again):
    line, score, scored = "data --model integrator --json a.json", Scorer.score, []

    def stops_once(self, schedule, *more):
        scored.append(schedule.source.name)
        if scored == ["long", "short"]:
            signal.raise_signal(signal.SIGTERM)
        return score(self, schedule, *more)

    monkeypatch.setattr(Scorer, "score", stops_once)
    assert evaluate(line) == 130
    assert "a.partial.json" in capsys.readouterr().err
    assert evaluate(line) == 1
    assert evaluate(f"{line} {change} --resume --threads 1") == 0
    assert scored[2:] == [*again, "short"]
    assert evaluate(f"{line} {change} --json whole.json") == 0
    assert json.loads(read("a.json")) == json.loads(read("whole.json"))
    assert not list(Path().glob("*partial*"))


def test_checkouts_run_by_their_own_code_side_by_side():
    """Each stands in for EVREAL, with a network whose picture counts its steps in a list."""
    for name, level in ("one", 0.1), ("two", 0.05):
        Path(name, "config/method").mkdir(parents=True)
        config = {"model_name": "Net", "model_path": "weights.txt"}
        Path(name, "config/method/Net.json").write_text(json.dumps(config))
        Path(name, "weights.txt").touch()
        Path(name, "parse_config.py").write_text("class ConfigParser: pass")
        Path(name, "eval.py").write_text(
            "from model import Net\ndef get_model_from_checkpoint_path(name, path): return Net()"
        )
        Path(name, "model.py").write_text(
            "import torch\n"
            "class Net(torch.nn.Linear):\n"
            "    num_encoders = 3\n"
            "    def __init__(self): super().__init__(1, 1)\n"
            "    def reset_states(self): self.states = [0]\n"
            "    def forward(self, voxels):\n"
            "        assert voxels.shape == (1, 5, 16, 16)\n"
            "        self.states[0] += 1\n"
            f"        return dict(image=0 * voxels[:, :1] + {level} * self.states[0])\n"
        )
    assert evaluate("data --model evreal:one:Net --model evreal:two:Net --json a.json") == 0
    short = [row["mse"] for row in json.loads(read("a.json")) if row["sequence"] == "short"]
    assert short == pytest.approx([(0.1**2 + 0.2**2) / 2, (0.05**2 + 0.1**2) / 2])
    assert evaluate("data --model evreal:one:Other") == 1


def test_seeds_are_shown_as_mean_and_deviation(capsys):
    save_frames("one", 51)
    save_frames("two", 102)
    assert evaluate("data/short.npz --model ours=one --model ours=two") == 0
    assert f"0.1000 ± {np.std([0.04, 0.16], ddof=1):.4f}" in capsys.readouterr().out


def test_names_stay_text_in_every_format():
    name = "=a_b|c&%"
    save_frames(name, 0)
    assert evaluate("data --csv a.csv --markdown a.md --latex a.tex", f"--model={name}") == 0
    assert next(csv.DictReader(read("a.csv").splitlines()))["model"] == f"'{name}"
    assert r"| =a\_b\|c\&% |" in read("a.md")
    assert r"=a\_b\textbar{}c\&\% & " in read("a.tex")


def test_the_sheet_has_the_truth_and_then_each_model():
    save_frames("white", 255)
    assert evaluate("data/long.npz --model white --sheet a.png") == 0
    sheet = cv2.imread("a.png", cv2.IMREAD_GRAYSCALE)
    assert [column[-50, 100] for column in np.hsplit(sheet, 3)] == [102, 255, 128]


def test_frames_from_reconstruct_score_as_their_model_does():
    np.savetxt("times.txt", np.arange(7) / 10)
    line = "reconstruct data/long.npz -o out --model integrator --times times.txt --tone none"
    assert main(line.split()) == 0
    line = "data/long.npz --protocol matched --model out --model integrator --json a.json"
    assert evaluate(line) == 0
    saved, direct = json.loads(read("a.json"))
    assert saved["mse"] == pytest.approx(direct["mse"], rel=0.03)


def test_saved_frames_go_by_their_numbers_and_the_nearest_time():
    Path("many").mkdir()
    for number in range(21):
        cv2.imwrite(f"many/{number}.png", np.full((12, 16), 255 * (number % 10 > 0), np.uint8))
    Path("many/timestamps.txt").write_text("".join(f"{k} {k / 100}\n" for k in range(21)))
    assert evaluate("data/short.npz --model many --json a.json") == 0
    assert json.loads(read("a.json"))[0]["mse"] == 0


def test_stored_rows_give_the_table_of_one_run(capsys):
    save_frames("white", 255)
    assert evaluate("data --model integrator --model white --model grey") == 0
    together = capsys.readouterr().out
    assert evaluate("data --model white --model grey --json peers.json") == 0
    shutil.rmtree("white")
    capsys.readouterr()
    assert (
        evaluate(
            "--model integrator --rows peers.json --json all.json", str(Path("data").resolve())
        )
        == 0
    )
    assert capsys.readouterr().out == together
    assert evaluate("--rows all.json --rows peers.json") == 0
    assert capsys.readouterr().out == together


@pytest.mark.parametrize(
    ("later", "complaint"),
    [
        ("data --every 2", "every is 2 for integrator and 1 for grey"),
        ("data --protocol paper", "protocol is paper"),
        ("data/long.npz", "are of other data"),
        ("more/data", "grey has 0 rows for third"),
        ("changed/data", "fingerprint"),
    ],
)
def test_stored_rows_that_were_measured_otherwise_are_refused(capsys, later, complaint):
    assert evaluate("data --model grey --json grey.json") == 0
    for copy in "more/data", "changed/data":
        shutil.copytree("data", copy)
    shutil.copy("data/long.npz", "more/data/third.npz")
    clip = dict(np.load("data/long.npz"))
    np.savez("changed/data/long.npz", **clip | {"p": ~clip["p"]})
    assert evaluate(f"{later} --model integrator --rows grey.json") == 1
    assert complaint in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("data --model late", "is 5 ms away"),
        ("data --model partial", "no frames for short"),
        ("data --model nothing", "neither a file nor one of"),
        ("data --model grey --model grey", "given twice"),
        ("data data/long.npz --model grey", "would count double"),
        ("suite:dusk --model grey", "choose from day, night"),
        ("data --model grey --metrics psnr", "unknown metric 'psnr'"),
        ("data --model grey --every 0", "1 or more"),
        ("data --model grey --rows a.json", "is not JSON"),
        ("frameless.npz --model grey", "has no frames"),
        ("damaged --model grey", "third.npz"),
    ],
)
def test_a_failure_is_one_line_and_leaves_earlier_results(capsys, line, complaint):
    save_frames("late", 0, late_s=0.005)
    save_frames("partial", 0)
    shutil.rmtree("partial/short")
    np.savez("frameless.npz", x=[1], y=[1], t=[1], p=[1], width=16, height=12)
    shutil.copytree("data", "damaged")
    Path("damaged/third.npz").write_bytes(Path("data/long.npz").read_bytes()[:-200])
    Path("a.json").write_text("earlier")
    assert evaluate(f"{line} --json a.json --overwrite") == 1
    output = capsys.readouterr()
    assert complaint in output.err
    assert (output.out, output.err.count("\n"), read("a.json")) == ("", 1, "earlier")


def test_an_output_that_exists_is_kept(capsys):
    Path("a.csv").write_text("earlier")
    assert evaluate("data --model grey --csv a.csv") == 1
    assert "--overwrite" in capsys.readouterr().err
    assert read("a.csv") == "earlier"


def test_a_cut_that_shows_only_while_reading_fails_the_run(capsys):
    Path("clip").mkdir()
    cv2.imwrite("clip/frame.png", np.zeros((12, 16), np.uint8))
    Path("clip/images.txt").write_text("".join(f"{n}.0 frame.png\n" for n in range(1, 9)))
    lines = "".join(f"{n / 10_000:.6f} {n % 16} {n % 12} {n % 2}\n" for n in range(80_000))
    Path("clip/events.txt").write_text(lines)
    assert evaluate("clip --model grey") == 0
    Path("clip/events.txt").write_text(lines[: lines.index("6.000000") + 4])
    assert evaluate("clip --model grey") == 1
    assert "scores would be of a part" in capsys.readouterr().err
