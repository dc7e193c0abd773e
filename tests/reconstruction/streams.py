"""A small recording whose pictures are known without the package."""

import av
import cv2
import numpy as np

WIDTH, HEIGHT = 24, 16
ORIGIN_US = 1_700_000_000_000_001  # an epoch time, which seconds in a float barely hold


class Stream:
    """Random events over one second, saved as `path`."""

    def __init__(self, path, count=3000, seed=0, **extras):
        chance = np.random.default_rng(seed)
        self.path = path
        self.x, self.y, self.p = chance.integers(0, (WIDTH, HEIGHT, 2), (count, 3)).T
        self.t = ORIGIN_US + np.sort(chance.integers(0, 1_000_000, count))
        self.t[[0, -1]] = ORIGIN_US, ORIGIN_US + 999_999
        self.save(**extras)

    def save(self, **extras):
        columns = {name: getattr(self, name) for name in "xytp"}
        np.savez(self.path, **columns, width=WIDTH, height=HEIGHT, **extras)

    def intensity_at(self, t_us, keep=True):
        """What the model `integrator` shows of the events up to `t_us` that `keep` selects."""
        x, y, t, p = (c[(self.t <= t_us) & keep] for c in (self.x, self.y, self.t, self.p))
        level = np.full((HEIGHT, WIDTH), 0.5)
        np.add.at(level, (y, x), 0.1 * (2 * p - 1) * np.exp((t - t.max(initial=0)) / 5e5))
        return level.clip(0, 1)

    def assert_shown(self, images, times_us, keep=True):
        expected = [255 * self.intensity_at(t_us, keep) for t_us in times_us]
        assert np.shape(images) == np.shape(expected)
        np.testing.assert_allclose(images, expected, atol=0.51)


def read_folder(folder):
    """Its pictures, and the times in `timestamps.txt` in microseconds."""
    images = [cv2.imread(str(file), cv2.IMREAD_UNCHANGED) for file in sorted(folder.glob("*.png"))]
    lines = (folder / "timestamps.txt").read_text().split()
    return images, [int(line.replace(".", "")[: line.index(".") + 6]) for line in lines]


def read_movie(path):
    """Its frames in RGB, and its length in seconds."""
    with av.open(f"file:{path}") as movie:
        frames = [frame.to_ndarray(format="rgb24") for frame in movie.decode(video=0)]
        return np.array(frames), (movie.duration or 0) / 1e6
