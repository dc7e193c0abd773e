import tracemalloc

import h5py
import numpy as np
import pytest
import torch

from e2vid.evaluation import scoring
from e2vid.evaluation.compare import evaluate
from e2vid.evaluation.perceptual import WeightsUnavailable
from e2vid.events import CountRule
from e2vid.models.network import Network
from e2vid.models.peers import Peer
from e2vid.models.peers.baselines import Grey

MSE = {"metrics": ["mse"]}


def save_clip(path, frame_t, t, size=(16, 12)):
    """Frame k is flat, at level k."""
    t, (width, height) = np.asarray(t), size
    frames = np.arange(len(frame_t), dtype=np.uint8)[:, None, None].repeat(height, 1)
    events = {"x": t % width, "y": t % height, "t": t, "p": t % 2}
    np.savez(
        path, **events, frames=frames.repeat(width, 2), frame_t=frame_t, width=width, height=height
    )
    return path


class Spy(Peer):
    """Notes the times in each window, and shows black."""

    def __init__(self):
        super().__init__(torch.nn.Linear(1, 1))
        self.windows = []

    def step(self, state, window):
        self.windows.append(window.t.tolist())
        return (0 * state[0],)


class Constant(Grey):
    def __init__(self, level):
        super().__init__()
        self.grey.fill_(level)


@pytest.mark.parametrize(
    "recording",
    [
        "recordings/repacked/evreal",
        "recordings/repacked/event_cnn_minimal.h5",
        "recordings/repacked/mvsec.hdf5",
        "recordings/camera/davis346_cradle.aedat4",
        "clips/cradle.npz",
    ],
)
def test_every_layout_of_one_recording_scores_the_same(shared_data, recording):
    with np.load(shared_data / "clips/cradle.npz") as clip:
        x, y, t, p, frames, times = (clip[key] for key in [*"xytp", "frames", "frame_t"])
    first, *ends = np.searchsorted(t, times, "right") - 1
    errors = []
    for end, frame in zip([first, *ends[:-1]], frames, strict=False):
        level, seen = np.full(frame.shape, 0.5), slice(first, end)
        np.add.at(
            level, (y[seen], x[seen]), (0.2 * p[seen] - 0.1) * np.exp((t[seen] - t[end - 1]) / 5e5)
        )
        errors.append(np.mean((level.clip(0, 1) - frame / 255) ** 2))
    [row] = evaluate(shared_data / recording, "integrator", **MSE)
    assert (row["frames"], row["mse"]) == (12, pytest.approx(np.mean(errors), rel=1e-5))


@pytest.mark.parametrize(
    ("weights", "mse", "ssim"),
    [("firenet_plus.pth", 0.1391822, 0.2865032), ("firenet.pth", 0.3203200, 0.2313914)],
)
def test_the_firenets_score_as_in_evreals_own_code(shared_data, weights, mse, ssim):
    """The figures are from eval.py of EVREAL at 398f035, with its std config."""
    data, model = shared_data / "recordings/repacked/evreal", shared_data / "weights" / weights
    [row] = evaluate(data, model, metrics=["mse", "ssim"])
    assert (row["mse"], row["ssim"]) == pytest.approx((mse, ssim), abs=1e-5)


def test_evreal_starts_on_an_empty_window_and_leaves_out_the_last_frame(tmp_path):
    clip, spy = save_clip(tmp_path / "a.npz", [25, 50, 55, 80, 99], range(10, 100, 10)), Spy()
    [row] = evaluate(clip, {"spy": spy}, **MSE)
    assert spy.windows == [[], [20, 30, 40], [], [50, 60, 70]]
    assert row["mse"] == pytest.approx(np.mean((np.arange(4) / 255) ** 2))


def test_the_papers_windows_hold_one_per_cent_of_the_pixels(tmp_path):
    clip, spy = save_clip(tmp_path / "a.npz", [0, 50, 99], range(1, 99), (30, 20)), Spy()
    [row] = evaluate(clip, {"spy": spy}, "paper", **MSE)
    windows = np.arange(1, 97).reshape(-1, 6).tolist()
    assert spy.windows == [*windows[:8], [49, 50], *windows[8:], [97, 98]]  # and each frame's look
    assert row["frames"] == 2  # the first precedes every event


def test_our_models_keep_their_own_window_unless_one_is_forced(tmp_path):
    class Ours(Network):
        window_rule = CountRule(0.25)

        def initial_state(self, batch_size, height, width):
            return torch.zeros(batch_size, 1, height, width)

        def step(self, state, window):
            return state + 0.1

        def image(self, state):
            return state

    clip = save_clip(tmp_path / "a.npz", [96], range(1, 97))
    for forced, window, steps in (None, "0.25 events/px", 2), (0.125, "0.125 events/px", 4):
        [row] = evaluate(clip, {"ours": Ours()}, "paper", events_per_pixel=forced, **MSE)
        assert (row["window"], row["mse"]) == (window, pytest.approx((0.1 * steps) ** 2))


def test_a_peer_gets_its_better_window_and_the_other_is_kept(shared_data):
    data, model = shared_data / "clips/slider_depth.npz", shared_data / "weights/firenet_plus.pth"
    options = {"protocol": "matched", "metrics": ["matched_correlation"]}
    [row] = evaluate(data, model, **options)
    [forced] = evaluate(data, model, events_per_pixel=0.35, **options)
    scores = {run["window"]: run["matched_correlation"] for run in [row, *row["other_windows"]]}
    assert scores["0.35 events/px"] == forced["matched_correlation"] != scores["one a frame"]
    assert row["matched_correlation"] == max(scores.values())


@pytest.mark.parametrize(
    ("name", "size", "options", "levels"),
    [
        ("office_zigzag", (240, 180), {}, range(5, 13)),
        ("office_zigzag", (240, 180), {"every": 3}, [5, 8, 11]),
        ("office_zigzag", (240, 180), {"cuts": False}, range(24)),
        ("office_zigzag", (16, 12), {}, range(24)),
        ("indoor_flying4_data", (346, 260), {}, range(10, 20)),
    ],
)
def test_published_sequences_are_cut_as_in_evreal(tmp_path, name, size, options, levels):
    times = 1_500_000_000 * 10**6 + np.arange(25) * 10**6
    clip = save_clip(tmp_path / f"{name}.npz", times, times + 1, size)
    [row] = evaluate(clip, {"black": Constant(0)}, **options, **MSE)
    assert row["mse"] == pytest.approx(np.mean((np.array(levels) / 255) ** 2))


def test_a_model_starts_ten_seconds_before_the_cut(tmp_path):
    times, spy = np.arange(0, 105, 5) * 10**6, Spy()
    clip = save_clip(tmp_path / "outdoor_day2.npz", [*times, 105e6], times, (346, 260))
    evaluate(clip, {"spy": spy}, **MSE)
    assert spy.windows == [[85_000_000], [90_000_000], [95_000_000]]


def test_a_lone_stamp_that_steps_back_goes_between_its_neighbours(tmp_path):
    clip, spy = save_clip(tmp_path / "a.npz", [10, 20, 5, 40, 50], range(0, 60, 5)), Spy()
    evaluate(clip, {"spy": spy}, **MSE)
    assert spy.windows == [[], [10, 15], [20, 25], [30, 35]]


def test_a_frame_that_was_cut_short_is_filled_with_black(tmp_path, caplog):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.attrs["sensor_resolution"] = 12, 16
        for name, values in {"xs": [0, 1], "ys": [0, 1], "ts": [0.0, 2.5], "ps": [0, 1]}.items():
            file[f"events/{name}"] = values
        for number, rows in enumerate([12, 6, 12]):
            file[f"images/image{number:09d}"] = np.full((rows, 16), 255, np.uint8)
            file[f"images/image{number:09d}"].attrs["timestamp"] = float(number)
    [row] = evaluate(tmp_path / "a.h5", {"white": Constant(1)}, **MSE)
    assert row["mse"] == 0.25
    assert "frame 1 is 16x6" in caplog.text


def test_a_model_that_gives_nan_fails_the_run(tmp_path):
    clip = save_clip(tmp_path / "a.npz", [1, 2, 3], range(5))
    with pytest.raises(ValueError, match="broken gave NaN for frame 0 of a"):
        evaluate(clip, {"broken": Constant(np.nan)}, **MSE)


def test_weights_that_cannot_be_had_are_not_measured_or_an_error(tmp_path, monkeypatch):
    def offline(net):
        raise WeightsUnavailable(f"could not download {net}")

    monkeypatch.setattr(scoring, "Lpips", offline)
    clip = save_clip(tmp_path / "a.npz", [1, 2, 3], range(5))
    [row] = evaluate(clip, "grey")
    assert row["lpips"] is row["matched_lpips"] is None
    assert row["not_measured"] == {
        "lpips": "could not download alex",
        "matched_lpips": "could not download vgg",
    }
    with pytest.raises(WeightsUnavailable):
        evaluate(clip, "grey", metrics=["lpips"])


def test_matched_lpips_is_sampled_and_evreals_is_not(tmp_path, monkeypatch):
    class TrueLevel(torch.nn.Module):
        def features(self, image):
            return 255 * image.mean()

        def between(self, features, true_features):
            return true_features

    monkeypatch.setattr(scoring, "Lpips", lambda net: TrueLevel())
    clip = save_clip(tmp_path / "a.npz", range(11), range(11), (500, 400))
    [row] = evaluate(clip, "grey", metrics=["lpips", "matched_lpips"])
    assert row["lpips"] == pytest.approx(np.mean(range(10)))
    assert (row["matched_lpips_frames"], row["matched_lpips"]) == (2, pytest.approx((4 + 9) / 2))
    [row] = evaluate(clip, "grey", metrics=["matched_lpips"], matched_lpips_frames=10**9)
    assert (row["matched_lpips_frames"], row["matched_lpips"]) == (10, pytest.approx(4.5))


def test_the_flow_is_named_and_dis_agrees_with_the_exact_one():
    options = {"metrics": ["temporal"], "every": 6}
    [exact], [dis] = (
        evaluate("suite:day", "integrator", flow=f, **options) for f in ("auto", "dis")
    )
    assert (exact["flow"], dis["flow"]) == ("exact", "dis")
    assert exact["temporal"] != dis["temporal"] == pytest.approx(exact["temporal"], rel=0.1)


def test_only_the_suite_has_exact_flow(tmp_path):
    with pytest.raises(ValueError, match="only the suite has exact flow"):
        evaluate(
            save_clip(tmp_path / "a.npz", [1, 2], [0]), "grey", metrics=["temporal"], flow="exact"
        )


def test_memory_does_not_grow_with_the_number_of_frames(tmp_path):
    def peak_bytes(frames):
        times = np.arange(frames) * 1000
        clip = save_clip(tmp_path / f"{frames}.npz", times, range(0, times[-1], 500), (128, 96))
        tracemalloc.start()
        evaluate(clip, "grey", **MSE)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    bytes_a_frame = (peak_bytes(2500) - peak_bytes(1000)) / 1500
    assert bytes_a_frame < 1000  # a frame has 12,288
