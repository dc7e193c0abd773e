import av
import numpy as np
import pytest

from e2vid.cli import main
from e2vid.simulation import sources


@pytest.fixture
def short_sample(tmp_path, monkeypatch):
    sample = sources.sample_recording(seconds=0.5)
    monkeypatch.setattr(sources, "sample_recording", lambda: sample)
    monkeypatch.chdir(tmp_path)
    return sample


@pytest.mark.parametrize("model", ["default", "paper"])
def test_the_demo_shows_the_scene_beside_its_events(short_sample, tmp_path, model):
    (tmp_path / "e2vid-demo.mp4").write_text("an earlier demo")
    assert main(["demo", "--model", model]) == 0
    with av.open("e2vid-demo.mp4") as video:
        frames = [frame.to_ndarray(format="gray") for frame in video.decode(video=0)]
    assert len(frames) == 15
    events, picture = np.hsplit(frames[-1], 2)
    *_, truth = short_sample.frames()
    assert np.corrcoef(picture.ravel(), truth.image.ravel())[0, 1] > 0.4
    assert 0.5 < (events > 240).mean() < 0.99


def test_the_demo_replaces_no_file_but_its_own(short_sample, tmp_path):
    (tmp_path / "mine.mp4").write_text("precious")
    assert main(["demo", "-o", "mine.mp4"]) == 1
    assert (tmp_path / "mine.mp4").read_text() == "precious"
