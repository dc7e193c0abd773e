"""Runs the commands of README.md and docs/ as written, on small stand-ins for their files."""

import re
import runpy
import shlex
import shutil
import sys
import threading
from itertools import pairwise
from pathlib import Path

import h5py
import numpy as np
import pytest
import yaml

from e2vid.cli import main
from e2vid.evaluation import suite
from e2vid.evaluation.benchmark.streams import moving_edges
from e2vid.models.files import SHIPPED
from e2vid.recordings import find_recordings
from e2vid.recordings.recording import pack_triggers
from e2vid.recordings.writers import write_recording
from e2vid.simulation import sources
from e2vid.simulation.photos import sample_photo
from e2vid.viewer.player import Player

from .cli.conftest import TINY, TINY_STEREO
from .reconstruction.test_examples import film_chessboard

ROOT = Path(__file__).parents[1]
WIDTH, HEIGHT, SECONDS = 64, 48, 4
NOT_RUN = {
    r"^(?!e2vid |python )": "is another program",
    r"^e2vid prefetch|firenet|\.pth|evreal:|pie-net": "needs a download",
    r"cuda|num_nodes": "needs GPUs",
    r"ros2_node": "needs ROS",
}
SMALLER = {
    "fit": TINY,
    "validate": TINY,
    "ied2s fit": TINY_STEREO,
    "adapt": ["--steps=2"],
    "bench": ["--size=48x32", "--repeats=1"],
    "evaluate": ["--metrics=mse,ssim"],
    "stereo": ["--quiet"],
    "view": ["--no-browser"],
}
CLIP = suite.Clip(0, ("camera.png",), 10, 500_000, 2 * SECONDS, warm_up=1, size=(WIDTH, HEIGHT))
CAMERA = {
    "camera_model": "pinhole",
    "distortion_model": "radtan",
    "distortion_coeffs": [-0.1, 0, 0, 0],
    "intrinsics": [60, 60, 32, 24],
    "resolution": [WIDTH, HEIGHT],
}


def commands(page):
    """Each as words, up to a pipe, with the page's variables filled in."""
    text = "".join(re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    for name, value in re.findall(r'^([A-Z]+)="?([^"\n]*)', text, re.MULTILINE):
        text = text.replace(f"${name}", value)
    for line in re.split(r"\n|&&", text.replace("\\\n", "")):
        words = shlex.split(re.split(r" [|>] ", line)[0], comments=True)
        words = [word.replace("../shared/", "shared/") for word in words]
        if words and not any(re.search(pattern, " ".join(words)) for pattern in NOT_RUN):
            yield words


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """An HDF5 file, which is known by its content under any name."""
    clip, path = suite.SuiteClip("small", CLIP), tmp_path_factory.mktemp("docs") / "clip.h5"
    clip.triggers = lambda: pack_triggers(np.arange(1, 5) * 200_000, 0, [True, False] * 2)
    write_recording(path, clip)
    return path


def provide(path, recording):
    """Makes the input that a name stands for, if it stands for one."""
    if path.name in ("left.yaml", "right.yaml"):
        matrix = [60, 0, 32, 0, 60, 24, 0, 0, 1]
        shift = [-6 * (path.stem == "right"), 0, 0]
        info = {
            "camera_matrix": matrix,
            "distortion_coefficients": [0] * 5,
            "rectification_matrix": np.eye(3),
            "projection_matrix": np.column_stack([np.reshape(matrix, (3, 3)), shift]),
        }
        info = {key: {"data": np.ravel(values).tolist()} for key, values in info.items()}
        path.write_text(yaml.safe_dump(info | {"image_width": WIDTH, "image_height": HEIGHT}))
    elif path.suffix == ".yaml":
        pose = (np.eye(4) - 0.1 * np.eye(4, k=3)).tolist()
        path.write_text(yaml.safe_dump({"cam0": CAMERA, "cam1": CAMERA | {"T_cn_cnm1": pose}}))
    elif path.name == "rectify_map.h5":
        with h5py.File(path, "w") as file:
            file["rectify_map"] = np.indices((HEIGHT, WIDTH))[::-1].transpose(1, 2, 0)
    elif path.name == "suite.json":  # of the small suite
        line = "evaluate suite --protocol matched --model integrator --json"
        assert main([*line.split(), str(path), *SMALLER["evaluate"]]) == 0
    elif path.name == "times.txt":
        path.write_text("1.0\n1.5\n")
    elif path.suffix in (".ckpt", ".safetensors") and len(path.parts) == 1:
        shutil.copy(SHIPPED["paper"], path)
    elif path.suffix == ".hdf5":  # MVSEC's layout, with two cameras
        with h5py.File(recording) as source, h5py.File(path, "w") as file:
            x, y, t, p = (source[f"events/{name}"][()] for name in "xytp")
            x[0], y[0], t = WIDTH - 1, HEIGHT - 1, t / 4e6
            for side in "left", "right":
                file[f"davis/{side}/events"] = np.column_stack([x, y, t, 2.0 * p - 1])
    elif path.suffix in (".raw", ".aedat4", ".h5", ".zip", ".bag"):
        shutil.copy(recording, path)
    elif path.name == "cradle.npz":
        path.parent.mkdir(parents=True)
        np.savez(path, **vars(moving_edges(WIDTH, HEIGHT, 2000)), width=WIDTH, height=HEIGHT)
    elif path.name in ("Pictures", "photos", "frames_in"):
        path.mkdir(parents=True)
        for name in "moon.png", "text.png":
            shutil.copy(sample_photo(name), path)
    elif path.parts[:1] == ("data",) or path.name == "recordings":
        path.mkdir(parents=True)
        shutil.copy(recording, path / "clip.h5")


def inputs(words):
    """The words that could name one."""
    outputs = ("-o", "--json", "--sheet", "--plot", "--latex", "--markdown", "--csv")
    for before, word in pairwise(words[1:]):
        if before not in outputs and not (words[1] == "convert" and before != "convert"):
            yield Path(word.rpartition("=")[2]).expanduser()


def first_recording(folder):
    """Each would cost two new processes."""
    return find_recordings(folder)[:1]


def play_for_a_moment(player, run=Player.run):
    """`view` serves until it is stopped."""
    player.opened.set()
    threading.Timer(1, player.stop).start()
    run(player)


PAGES = [
    page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if any(commands(page))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_s_commands_run_one_after_another(
    page, recording, tmp_path, monkeypatch, capsysbinary
):
    monkeypatch.chdir(tmp_path)
    for folder in "configs", "sweeps", "examples", "tests/recordings":
        shutil.copytree(ROOT / folder, folder)
    shutil.copytree(ROOT / "e2vid/models/weights", "e2vid/models/weights")
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.syspath_prepend("examples")
    monkeypatch.setenv("PYTHONPATH", "examples", prepend=":" if sys.platform != "win32" else ";")
    monkeypatch.setattr(suite, "CLIPS", {"day": CLIP})
    monkeypatch.setattr(sources, "sample_recording", lambda: suite.SuiteClip("small", CLIP))
    monkeypatch.setattr("e2vid.training.real_footage.MATCHED", ["matched_ssim"])  # no download
    monkeypatch.setattr("e2vid.training.adapting.VALIDATION_SEQUENCES", 1)
    monkeypatch.setattr("e2vid.evaluation.benchmark.costs.peak_megabytes", lambda *job: 0)
    monkeypatch.setattr("e2vid.evaluation.benchmark.survey.find_recordings", first_recording)
    monkeypatch.setattr(Player, "run", play_for_a_moment)

    for words in commands(page):
        words = [str(Path(word).expanduser()) if word[0] == "~" else word for word in words]
        for path in inputs(words):
            if not path.exists():
                provide(path, recording)
        if words[1] == "examples/calibrate.py":
            film_chessboard("board.npz", seconds=1, corners=(9, 6))
            words = [*words[:2], "board.npz", *words[3:], "--fps=16"]
        if words[0] == "python":
            monkeypatch.setattr(sys, "argv", words[1:])
            runpy.run_path(words[1], run_name="__main__")
            continue
        if words[1] == "sweep":
            words = [*words[:3], "--count=1", *words[3:], *["--"] * ("--" not in words), *TINY]
        smaller = SMALLER.get(" ".join(words[1:3])) or SMALLER.get(words[1], [])
        smaller = [option for option in smaller if option.removesuffix("=null") not in words]
        status = main([*words[1:], *smaller])
        assert status == 0, f"{shlex.join(words)}\n{capsysbinary.readouterr().err.decode()}"
