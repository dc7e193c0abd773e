from functools import cache

import numpy as np
import pytest
import torch

from e2vid.evaluation import metrics
from e2vid.evaluation.suite import CLIPS, SuiteClip
from e2vid.simulation.photos import photo_split, read_photo

clip = cache(SuiteClip)

# A change to the simulator that moves these makes every stored score of the suite stale.
EVENTS_AND_BRIGHTNESS = {
    "day": (793_953, 120.059),
    "night": (694_260, 39.828),
    "slow": (143_205, 137.320),
    "fast": (1_814_402, 124.498),
    "occlusion": (327_730, 112.519),
    "stop": (442_824, 137.509),
    "hd": (4_637_561, 104.281),
}


@pytest.mark.parametrize("name", CLIPS)
def test_each_clip_is_the_one_that_the_published_scores_are_of(name):
    measured = (
        len(clip(name).read()),
        np.mean([frame.image.mean() for frame in clip(name).frames()]),
    )
    assert measured == pytest.approx(EVENTS_AND_BRIGHTNESS[name], rel=2e-4)


def test_training_and_validation_by_default_meet_none_of_its_photos():
    used = [photo for photos in photo_split(None, None, "") for photo in photos.day]
    assert len({read_photo(photo).tobytes() for photo in used}) == len(used) >= 10
    scored = {name.split("_")[0] for clip in CLIPS.values() for name in clip.photos}
    assert not scored & {photo.name.split("_")[0] for photo in used}  # nor a pair's other view


def test_a_clip_has_the_same_events_each_time():
    for first, second in zip(clip("night").read().columns, SuiteClip("night").read().columns):  # noqa: B905
        np.testing.assert_array_equal(first, second)


def test_the_stop_is_twenty_seconds_of_noise_over_one_picture():
    still = [frame for frame in clip("stop").frames() if frame.t_us >= 1_000_000]
    assert still[-1].t_us - still[0].t_us == 20_000_000
    assert all(np.array_equal(frame.image, still[0].image) for frame in still)
    rate_hz = (clip("stop").read().t > 1_000_000).sum() / 20 / (240 * 180)
    assert rate_hz == pytest.approx(0.2, rel=0.2)


def test_the_exact_flow_carries_each_frame_onto_the_next():
    frames = [torch.tensor(frame.image)[None, None] / 255 for frame in clip("occlusion").frames()]
    flow = torch.from_numpy(clip("occlusion").flow(20))[None]
    exact, none = (metrics.temporal_error(*frames[20:22] * 2, f) for f in (flow, 0 * flow))
    assert exact < none / 4
