import csv
import json
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
import torch
import yaml

from e2vid.cli import main
from e2vid.evaluation.benchmark.streams import moving_edges
from e2vid.stereo.data.simulated import Layered
from e2vid.stereo.files import load_stereo

from .conftest import TINY_STEREO

CONFIGS = Path(__file__).parents[2] / "configs" / "stereo"
WIDTH, HEIGHT, DISPARITY = 131, 50, 12


@pytest.fixture(autouse=True)
def recordings(tmp_path, monkeypatch):
    """A flat scene at one depth, for 0.6 s."""
    monkeypatch.chdir(tmp_path)
    events = moving_edges(WIDTH + DISPARITY, HEIGHT, 40_000, 40_000 / 0.6)
    for name, shift in ("left", 0), ("right", DISPARITY):
        seen = events[(events.x >= shift) & (events.x < WIDTH + shift)]
        save(name, seen.x - shift, seen.y, seen.t + 5_000_000, seen.p)
    Path("times.txt").write_text("5.5\n5.59\n")


def save(name, x, y, t, p, width=WIDTH):
    np.savez(f"{name}.npz", x=x, y=y, t=t, p=p, width=width, height=HEIGHT)


def stereo(output, *options, right="right.npz"):
    return main(["stereo", "left.npz", right, "-o", output, *options])


def ied2s(command, *configs_and_options):
    words = [w if w.startswith("--") else f"--config={CONFIGS / w}" for w in configs_and_options]
    configs = [word for word in words if word.startswith("--config")]
    return main(["ied2s", command, *configs, *TINY_STEREO, *words[len(configs) :]])


def logged(name):
    with Path(f"runs/{name}/version_0/metrics.csv").open() as file:
        return {key: float(v) for row in csv.DictReader(file) for key, v in row.items() if v}


def test_pngs_hold_256_times_the_disparity():
    assert stereo("maps", "--times=times.txt", "--max-disparity=30", "--dense") == 0
    assert Path("maps/timestamps.txt").read_text() == "5.500000\n5.590000\n"
    stored = cv2.imread("maps/frame_0000000001.png", cv2.IMREAD_UNCHANGED)
    assert (stored.dtype, stored.shape) == (np.uint16, (HEIGHT, WIDTH))
    assert np.median(stored) / 256 == pytest.approx(DISPARITY, abs=1)


@pytest.mark.parametrize("options", [[], ["--rectified"]])
def test_a_missing_calibration_gets_a_notice(options, caplog):
    assert stereo("maps", "--times=times.txt", *options) == 0
    assert ("no --calibration" in caplog.text) == (not options)


def test_a_calibration_gives_metres():
    camera = {"camera_model": "pinhole", "distortion_model": "radtan", "distortion_coeffs": [0] * 4}
    camera |= {"intrinsics": [120, 120, 65, 25], "resolution": [WIDTH, HEIGHT]}
    pose = np.eye(4) - 0.3 * np.eye(4, k=3)
    chain = {"cam0": camera, "cam1": camera | {"T_cn_cnm1": pose.tolist()}}
    Path("chain.yaml").write_text(yaml.safe_dump(chain))
    assert stereo("depth.npy", "--times=times.txt", "--calibration=chain.yaml", "--depth") == 0
    depth = np.load("depth.npy")
    assert depth.max() < 100
    assert np.median(depth[depth > 0]) == pytest.approx(120 * 0.3 / DISPARITY, rel=0.1)


@pytest.mark.parametrize("silent", ["left", "right"])
def test_where_a_camera_saw_nothing_the_map_is_0_unless_it_is_dense(silent):
    events = np.load(f"{silent}.npz")
    save(silent, *(events[key][events["y"] < 25] for key in "xytp"))
    for name, *options in ["masked"], ["dense", "--dense"], ["sure", "--confidence"]:
        assert stereo(f"{name}.npy", "--times=times.txt", *options) == 0
    masked, dense, sure = (np.load(f"{name}.npy") for name in ("masked", "dense", "sure"))
    assert dense.all()
    assert not masked[:, 30:].any()
    assert (masked[:, :25] > 0).mean() > 0.3
    assert (abs(masked[masked > 0] - DISPARITY) < 2).mean() > 0.9
    np.testing.assert_array_equal(masked, dense * (sure >= 0.6))


def test_compare_scores_a_recording_at_its_events():
    left = dict(np.load("left.npz"))
    wrong = np.arange(len(left["t"])) % 4 == 0
    np.savez("flat_left.npz", **left, disparity=DISPARITY + 10.0 * wrong)
    Path("right.npz").rename("flat_right.npz")
    assert main(["ied2s", "compare", ".", "--sgbm=integrator", "--json=rows.json"]) == 0
    ours, _ = json.loads(Path("rows.json").read_text())
    assert ours["kept_2pe"] == pytest.approx(25, abs=4)
    assert 30 < ours["kept"] < 100
    assert main(["ied2s", "compare", ".", "--sgbm=images"]) == 1


def test_a_video_lasts_as_long_as_both_cameras_record():
    right = np.load("right.npz")
    kept = (right["t"] > 5_200_000) & (right["t"] < 5_500_000)
    save("short", *(right[key][kept] for key in "xytp"))
    assert stereo("out.mp4", "--fps=10", right="short.npz") == 0
    with av.open("out.mp4") as video:
        assert len(list(video.decode(video=0))) == 3


@pytest.mark.parametrize(
    ("t", "width", "options", "complaint"),
    [
        (5_100_000, 64, [], "131x50, but other.npz is 64x50"),
        (9_000_000, WIDTH, [], "before other.npz starts"),
        (1_000_000, WIDTH, ["--times=times.txt"], "before left.npz starts"),
        (5_100_000, WIDTH, ["--calibration=times.txt"], "expected a Kalibr camchain"),
        (5_100_000, WIDTH, ["--max-disparity=300"], "from 1 to 256"),
    ],
)
def test_a_pair_that_does_not_fit_is_one_line(t, width, options, complaint, capsys):
    save("other", [1, 2], [1, 2], [t, t + 5], [0, 1], width)
    assert stereo("maps", *options, right="other.npz") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert complaint in line
    assert not list(Path().glob("maps*"))


@pytest.mark.parametrize("recipe", ["cpu", "mvsec", "dsec"])
def test_both_stages_train_and_the_student_runs_without_its_teacher(recipe):
    prefix, stages = f"{recipe}_".removeprefix("cpu_"), [f"{recipe}_teacher.yaml"]
    assert ied2s("fit", *stages) == 0
    assert ied2s("fit", *stages, f"{recipe}_student.yaml") == 0
    terms = {"disparity", "context", "focal", "deep", "logit", "consistency", "loss"}
    terms |= set() if recipe == "cpu" else {"teacher"}
    assert {k[6:] for k in logged(f"{prefix}student") if k.startswith("train/")} == terms
    assert stereo("no", f"--model=runs/{prefix}teacher/version_0/model.safetensors") == 1
    Path(f"runs/{prefix}teacher").rename("gone")
    folder = f"runs/{prefix}student/version_0"
    file, checkpoint = f"{folder}/model.safetensors", f"{folder}/checkpoints/last.ckpt"
    torch.testing.assert_close(load_stereo(file).state_dict(), load_stereo(checkpoint).state_dict())
    assert stereo("maps", "--times=times.txt", f"--model={file}") == 0


def test_a_finished_run_goes_on_along_a_longer_cosine():
    assert ied2s("fit", "cpu_teacher.yaml") == 0
    file = "runs/teacher/version_0/checkpoints/last.ckpt"
    watch = "--trainer.callbacks+=LearningRateMonitor", "--trainer.log_every_n_steps=1"
    assert (
        ied2s("fit", "cpu_teacher.yaml", f"--ckpt_path={file}", "--trainer.max_epochs=2", *watch)
        == 0
    )
    assert logged("teacher")["lr-Soap"] == pytest.approx(3e-3 * (1 + np.cos(np.pi * 3 / 4)) / 2)


def test_one_batch_is_learnt_by_heart():
    one_scene = "--data.source.scenes=[1,1,1]", "--data.batches_per_epoch=100"
    assert (
        ied2s(
            "fit",
            "cpu_teacher.yaml",
            *one_scene,
            "--trainer.max_epochs=2",
            "--model.learning_rate=0.01",
        )
        == 0
    )
    scene = Layered(None, height=32, width=48, disparity=(1, 14)).samples("train", None)[0]
    found = load_stereo("runs/teacher/version_0/model.safetensors").estimate(
        scene.images[None, :, None]
    )[0]
    flat_error = (scene.disparity - scene.disparity.median()).abs().mean()
    assert (found[0] - scene.disparity).abs().mean() < min(0.5, flat_error)


def test_compare_scores_each_method_on_each_pair(shared_data):
    folder = shared_data / "stereo" / "middlebury_v2" / "tsukuba"
    assert main(["ied2s", "compare", str(folder), "--sgbm=images", "--json=rows.json"]) == 0
    ours, sgbm = json.loads(Path("rows.json").read_text())
    assert sgbm["mae"] == pytest.approx(0.32, abs=0.05)  # measured apart from this project
    assert ours["2pe"] < 30
