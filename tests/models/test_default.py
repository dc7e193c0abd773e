from dataclasses import replace

import numpy as np
import pytest

from e2vid import Reconstructor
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
