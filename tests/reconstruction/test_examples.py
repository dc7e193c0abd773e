import runpy
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from e2vid.simulation.esim import Esim

EXAMPLES = Path(__file__).parents[2] / "examples"
FOCAL, CENTRE = 300.0, (165.0, 115.0)


def run_example(name, arguments, monkeypatch):
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")


def film_chessboard(path, seconds=4, fps=100, corners=(7, 5)):
    """A 320x240 pinhole camera sees a board of so many inner corners sway and tilt."""
    squares = np.pad(np.indices(np.add(corners[::-1], 1)).sum(0) % 2, 1, constant_values=1)
    board = cv2.blur(np.kron(0.15 + 0.7 * squares, np.ones((24, 24))), (3, 3)).astype(np.float32)
    camera = np.array([[FOCAL, 0, CENTRE[0]], [0, FOCAL, CENTRE[1]], [0, 0, 1]])
    down, across = squares.shape
    to_squares = np.array([[1 / 24, 0, -across / 2], [0, 1 / 24, -down / 2], [0, 0, 1]])

    def level(t):
        rotation = cv2.Rodrigues(np.sin(t * np.array([3.1, 4.3, 1.7])) * [0.55, 0.55, 0.25])[0]
        place = [3 * np.sin(5 * t), 1.7 * np.cos(5 * t), 1.7 * across]
        warp = camera @ np.column_stack([rotation[:, :2], place]) @ to_squares
        return np.log(cv2.warpPerspective(board, warp, (320, 240), borderValue=0.85))

    times = np.arange(1, seconds * fps + 1) / fps
    events = Esim(level(0), 0, 0.3, 0.3).watch(np.stack(list(map(level, times))), times * 1e6)
    np.savez(path, **vars(events), width=320, height=240)


def test_calibration_recovers_a_simulated_camera(tmp_path, monkeypatch, capsys):
    film_chessboard(tmp_path / "board.npz")
    arguments = [tmp_path / "board.npz", "--corners", 7, 5, "--fps", 8, "--model", "integrator"]
    run_example("calibrate.py", arguments, monkeypatch)
    fx, fy, *centre = map(float, capsys.readouterr().out.splitlines()[1].split()[4:])
    assert (fx, fy) == pytest.approx((FOCAL, FOCAL), rel=0.03)
    assert centre == pytest.approx(CENTRE, abs=6)


def test_the_live_example_replays_a_recording(stream, monkeypatch, capsysbinary):
    arguments = ["--replay", stream.path, "--model", "integrator", "--max-lag", 60, "--raw"]
    run_example("live.py", [*arguments, "--tone", "none"], monkeypatch)
    frames, report = capsysbinary.readouterr()
    assert report.decode().splitlines()[-1] == f"{stream.t[-1] / 1e6:.3f} s, 0 events shed"
    last = np.frombuffer(frames, np.uint8).reshape(-1, 16, 24)[-1:]
    stream.assert_shown(last, stream.t[-1:])
