import tracemalloc

import cv2
import numpy as np
import pytest

import e2vid
from e2vid.events import Events
from e2vid.recordings import Frame, Recording

ON, OFF, DARK = 0.2, 0.3, 10
STEP_US, FRAME_US = 1000, 40_000
HEIGHT, WIDTH = 64, 96
TEXTURE = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(HEIGHT, 400)), (0, 0), 2.5)
TEXTURE = (60 * np.exp(0.6 * (TEXTURE / TEXTURE.std()).clip(-2, 2))).astype(np.float32)


def pan(t_us):
    """Gathers speed, so that frames alone cannot tell where things are in between."""
    shift = 100 * t_us / 1e6 + 4 * np.sin(t_us / 25_000)
    return cv2.getRectSubPix(TEXTURE, (WIDTH, HEIGHT), (100 + shift, (HEIGHT - 1) / 2))


class Davis(Recording):
    """An ideal sensor that watches `scene`, a function of time."""

    path, width, height = "davis", WIDTH, HEIGHT

    def __init__(self, scene, frame_count=8, exposure_us=0):
        self.scene, self.exposure_us = scene, exposure_us
        self.times_us = FRAME_US * np.arange(1, frame_count + 1)
        level, self.runs = np.log(scene(0) + DARK), []
        for t_us in range(STEP_US, self.times_us[-1] + FRAME_US, STEP_US):
            change = np.log(scene(t_us) + DARK) - level
            counts = np.where(change > 0, change // ON, -change // OFF).astype(int)
            level += counts * np.where(change > 0, ON, -OFF)
            y, x = np.repeat(np.nonzero(counts), counts[counts > 0], axis=1)
            self.runs.append(Events.checked(x, y, [t_us] * len(x), change[y, x] > 0, WIDTH, HEIGHT))

    def chunks(self):
        return filter(len, self.runs)

    def frames(self):
        offsets = np.linspace(-0.5, 0.5, 21) * self.exposure_us if self.exposure_us else [0]
        for t_us in self.times_us.tolist():
            exposed = np.mean([self.scene(t_us + offset) for offset in offsets], 0)
            yield Frame(t_us, exposed.clip(0, 255).round().astype(np.uint8))

    def frame_times_us(self):
        return self.times_us

    def exposures_us(self):
        return np.full(len(self.times_us), self.exposure_us)


@pytest.fixture(scope="module")
def panning():
    return Davis(pan)


def fused(recording, times_us, **options):
    video = e2vid.Video(recording, use_frames=True, times_us=times_us, **options)
    return np.array([image for _, image in video], float)


def psnr(images, truths):
    errors = np.square(np.asarray(images, float) - truths).mean((-2, -1))
    return np.mean(10 * np.log10(255**2 / errors))


def test_both_thresholds_are_found(panning):
    response = e2vid.Video(panning, use_frames=True).response
    # They come out high, since part of each change is too small to make an event.
    assert ON <= response.on < 1.3 * ON
    assert response.off / response.on == pytest.approx(OFF / ON, rel=0.1)


def test_the_frames_come_out_as_they_are_and_the_moments_between_are_true(panning):
    frames = np.array([image for _, image in panning.frames()], float)
    np.testing.assert_array_equal(fused(panning, panning.times_us), frames)
    between_us = panning.times_us[:-1] + FRAME_US // 2
    truths = [pan(t_us) for t_us in between_us]
    assert (
        psnr(fused(panning, between_us), truths) > psnr((frames[1:] + frames[:-1]) / 2, truths) + 6
    )


def test_before_the_first_frame_and_after_the_last_the_events_carry_on(panning):
    times_us = [FRAME_US // 2, panning.times_us[-1] + FRAME_US // 2]
    for image, t_us, nearest_us in zip(
        fused(panning, times_us), times_us, panning.times_us[[0, -1]], strict=True
    ):
        assert psnr(image, pan(t_us)) > psnr(pan(nearest_us), pan(t_us)) + 3


def test_neither_the_rate_nor_the_start_changes_a_picture(panning):
    fast = dict(e2vid.Video(panning, use_frames=True, fps=300))
    slow = dict(e2vid.Video(panning, use_frames=True, fps=15, start_s=0.1, end_s=0.34, warm_up_s=0))
    assert len(slow) > 2
    for t_us, image in slow.items():
        np.testing.assert_array_equal(image, fast[t_us])


def test_what_no_frame_saw_is_shown():
    def blinking(t_us):
        scene = pan(0)
        scene[20:40, 30:50] *= 0.25 if 95_000 < t_us < 105_000 else 1
        return scene

    (image,) = fused(Davis(blinking, 4), [100_000])
    assert image[22:38, 32:48].mean() < 0.55 * pan(0)[22:38, 32:48].mean()
    np.testing.assert_allclose(image[:, 75:], pan(0)[:, 75:], atol=1.5)


def test_a_known_exposure_is_deblurred():
    davis = Davis(pan, exposure_us=36_000)
    truths = [pan(t_us) for t_us in davis.times_us]
    blurred = fused(davis, davis.times_us, exposure_us=0)
    np.testing.assert_array_equal(blurred, [image for _, image in davis.frames()])
    assert psnr(fused(davis, davis.times_us), truths) > psnr(blurred, truths) + 2


def test_the_events_fill_what_the_frames_saturate():
    def glaring(t_us):
        return pan(t_us) * np.where(np.arange(WIDTH) < WIDTH // 2, 20, 1).astype(np.float32)

    davis, inside = Davis(glaring), np.s_[:, : WIDTH // 2 - 9]
    assert all((image[inside] == 255).all() for _, image in davis.frames())
    (image,) = fused(davis, [300_000])
    assert image[inside].mean() > 170 and image[inside].std() > 10
    assert np.corrcoef(image[inside].ravel(), np.log(pan(300_000))[inside].ravel())[0, 1] > 0.6


def test_a_folder_of_pictures_serves_as_the_frames(panning, tmp_path):
    for number, (_, image) in enumerate(panning.frames(), 7):  # 10.png follows 9.png
        cv2.imwrite(str(tmp_path / f"{number}.png"), image)
    np.savetxt(tmp_path / "timestamps.txt", panning.times_us / 1e6, "%.6f")
    times_us = panning.times_us + 9000
    np.testing.assert_array_equal(
        fused(panning, times_us, frames=tmp_path), fused(panning, times_us)
    )

    np.savetxt(tmp_path / "timestamps.txt", panning.times_us / 1e6 + 0.5, "%.6f")
    with pytest.raises(ValueError, match="one clock"):
        fused(panning, times_us, frames=tmp_path)
    (tmp_path / "9.png").unlink()
    with pytest.raises(ValueError, match="7 pictures and 8 times"):
        fused(panning, times_us, frames=tmp_path)


def test_frames_that_do_not_fit_the_events_get_a_notice(panning, caplog, monkeypatch):
    mirrored = [Frame(t_us, image[::-1].copy()) for t_us, image in panning.frames()]
    monkeypatch.setattr(panning, "frames", lambda: iter(mirrored))
    fused(panning, [100_000])
    assert "are the two aligned" in caplog.text


@pytest.mark.parametrize(
    ("flag", "frames_end"), [("use_frames", None), ("use_frames", 3), ("look_ahead", None)]
)
def test_memory_does_not_grow_with_the_length(flag, frames_end, monkeypatch):
    monkeypatch.setattr("e2vid.reconstruction.fusion.fuser.MAX_EVENTS_AHEAD", 10**5)

    options = {flag: True}

    class Endless(Recording):
        path, width, height = "endless", WIDTH, HEIGHT

        def __init__(self, count):
            self.count = count

        def chunks(self):
            for k in range(self.count):
                x, y, p = np.random.default_rng(k).integers(0, [[WIDTH], [HEIGHT], [2]], (3, 10**4))
                yield Events.checked(x, y, 10**4 * k + np.arange(10**4), p, WIDTH, HEIGHT)

        def frames(self):
            return (
                Frame(10**4 * k, pan(0).astype(np.uint8)) for k in range(frames_end or self.count)
            )

    def peak(count):
        tracemalloc.start()
        list(
            e2vid.Video(
                Endless(count), "integrator", start_s=count / 200, fps=100 / count, **options
            )
        )
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(4)  # imports
    assert peak(150) < peak(15) + 2e6  # the events of the longer one take 20 MB


@pytest.mark.parametrize(("name", "gain_db"), [("checkerboard", 6), ("street", 1), ("cradle", 3)])
def test_real_frames_between_every_fourth_beat_integration(shared_data, tmp_path, name, gain_db):
    clip = dict(np.load(shared_data / "clips" / f"{name}.npz"))
    frames, frame_t = clip["frames"], clip["frame_t"]
    np.savez(tmp_path / "thin.npz", **clip | {"frames": frames[::4], "frame_t": frame_t[::4]})
    held_out = np.array([k for k in range((len(frames) - 1) // 4 * 4) if k % 4])

    sums = np.zeros((len(frames) + 1, *frames.shape[1:]), np.float32)
    np.add.at(
        sums, (np.searchsorted(frame_t, clip["t"]), clip["y"], clip["x"]), 2.0 * clip["p"] - 1
    )
    before, share = held_out // 4 * 4, (held_out % 4 / 4).astype(np.float32)[:, None, None]

    def straight(values):
        return (1 - share) * values[before] + share * values[before + 4]

    sums = sums.cumsum(0)
    faded, moved = straight(np.log(frames + np.float32(20))), sums[held_out] - straight(sums)
    integrated = (np.exp(faded + c * moved) - 20 for c in (0.15, 0.2, 0.25, 0.3))
    best = max(psnr(images.clip(0, 255), frames[held_out]) for images in integrated)
    assert psnr(fused(tmp_path / "thin.npz", frame_t[held_out]), frames[held_out]) > best + gain_db
