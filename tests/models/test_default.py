import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from e2vid import Reconstructor
from e2vid.evaluation.compare import evaluate
from e2vid.evaluation.suite import CLIPS, SuiteClip


@pytest.mark.parametrize("photo", ["brick.png", "grass.png"])
def test_fine_texture_outlasts_ten_seconds_of_noise(photo):
    noise = replace(CLIPS["stop"].noise, rate_hz=(0.5, 0.5), hot_pixel_share=(5e-4, 5e-4))
    settings = replace(
        CLIPS["stop"], photos=(photo,), still_frames=20, size=(128, 128), noise=noise
    )
    clip, camera = SuiteClip(photo, settings), Reconstructor(128, 128)
    stop_us, truth = list(clip.frames())[settings.moving_frames]
    events = clip.read()
    correlations = []
    for part in events[events.t <= stop_us], events[events.t > stop_us]:
        camera.push(part)
        correlations.append(np.corrcoef(camera.image().ravel(), truth.ravel())[0, 1])
    at_the_stop, later = correlations
    assert at_the_stop > 0.6
    assert later > 0.9 * at_the_stop


@pytest.mark.parametrize("model", ["default", "paper"])
def test_the_shipped_weights_score_what_the_docs_say(model):
    metrics = ["matched_correlation", "matched_ssim"]
    published = json.loads((Path(__file__).parents[2] / "docs/figures/suite.json").read_text())
    rows = {row["sequence"]: row for row in published if row["model"] == model}
    for row in evaluate(["suite:day", "suite:night"], model, "matched", metrics=metrics):
        for metric in metrics:
            assert row[metric] == pytest.approx(rows[row["sequence"]][metric], abs=0.01)


def test_unequal_thresholds_hardly_change_the_picture():
    clip, rng = SuiteClip("day"), np.random.default_rng(0)
    events, truth = clip.read(), list(clip.frames())[-1].image
    correlations = []
    for share_of_off in 1, 0.55:
        camera = Reconstructor(clip.width, clip.height)
        camera.push(events[(events.p == 1) | (rng.random(len(events)) < share_of_off)])
        correlations.append(np.corrcoef(camera.intensity().ravel(), truth.ravel())[0, 1])
    assert correlations[1] > 0.93 * correlations[0] > 0.7
