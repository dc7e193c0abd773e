import sys
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from e2vid.events import Events
from e2vid.simulation.lights import LightSettings
from e2vid.simulation.noise import NoiseSettings
from e2vid.simulation.photos import Photos, sample_photo
from e2vid.simulation.scenes import SceneSettings
from e2vid.simulation.sensor import SensorSettings
from e2vid.simulation.simulator import Simulator, SimulatorSettings

PHOTOS = Photos([sample_photo("astronaut.png")])
NO_NOISE = NoiseSettings(synthetic_share=0)
IDEAL = {"threshold": (0.2, 0.2), "imbalance": 0, "refractory_us": (0, 0), "log_eps": (0.05, 0.05)}


def simulator(seed=0, photos=PHOTOS, **settings):
    return Simulator(np.random.default_rng(seed), photos, SimulatorSettings(31, 45, **settings))


@pytest.mark.parametrize("seed", range(4))
def test_events_lead_from_the_first_true_picture_to_each_later_one(seed):
    camera = simulator(seed, sensor=SensorSettings(**IDEAL), noise=NO_NOISE)
    level = np.log(camera.scene.render(np.zeros(1))[0] + 0.05)
    windows, frames = camera.sequence(25)
    assert len({len(window) for window in windows}) > 5
    for window, frame in zip(windows, frames, strict=True):
        np.add.at(level, (window.y, window.x), 0.4 * window.p - 0.2)
        assert abs(level - np.log(frame + 0.05)).max() < 0.201


def test_four_sequences_in_five_have_a_stop_and_noise_fills_it():
    stops = []
    for seed in range(60):
        windows, frames = simulator(seed, noise=NoiseSettings(rate_hz=(1, 1))).sequence(25)
        still = np.flatnonzero((frames[1:] == frames[:-1]).all((1, 2))) + 1
        stops.append(len(still) > 0)
        assert len(still) < 2 or sum(len(windows[index]) for index in still) > 0
    assert 0.65 < np.mean(stops) < 0.92


def test_three_scenes_in_ten_are_night():
    photos, rng = Photos(["day"], ["night"]), np.random.default_rng(0)
    chosen = [photos.choose(rng, SceneSettings().night_share)[0] for _ in range(2000)]
    assert chosen.count("night") == pytest.approx(600, abs=60)


def test_the_exact_flow_carries_one_picture_to_the_next():
    settings = SceneSettings(objects=(1, 1), still_camera_share=0, blur_px=(1.5, 1.5))
    scene = simulator(3, scene=settings).scene
    before, after = scene.render(np.array([0.0, 2.0]))
    places = scene.flow(0, 2) + np.dstack(np.meshgrid(np.arange(45), np.arange(31))).astype("f4")
    carried_back = cv2.remap(after, places, None, cv2.INTER_LINEAR)
    assert np.median(abs(carried_back - before)) < 0.2 * np.median(abs(after - before))


def test_a_spray_is_many_bright_specks():
    settings = SceneSettings(objects=(1, 1), object_size=(2, 2), spray_share=1, gain=(0.1, 0.1))
    scenes = [simulator(seed, scene=settings).scene for seed in range(8)]
    pictures = [scene.render(np.zeros(1))[0] for scene in scenes]
    specks = [cv2.connectedComponents((p > 0.3).view(np.uint8))[0] - 1 for p in pictures]
    assert np.median(specks) > 2


def test_flicker_fires_all_pixels_of_a_still_scene_alike():
    sensor = SensorSettings(**IDEAL, flicker=(0.3, 0.3))
    windows, _ = simulator(sensor=sensor, noise=NO_NOISE).simulate(
        np.full(9, 10_000), np.zeros(9, bool)
    )
    assert sum(map(len, windows)) > 0
    assert all(len(window) % (31 * 45) == 0 for window in windows)


def test_a_dropout_loses_only_a_stretch_of_each_period():
    def recorded(share):
        sensor = SensorSettings(**IDEAL, dropout_share=share)
        scene = SceneSettings(still_camera_share=0)
        camera = simulator(sensor=sensor, scene=scene, noise=NO_NOISE, speed=(300, 300))
        return Events.concatenate(camera.simulate(np.array([500_000]), np.array([True])).windows)

    whole, gapped = recorded(0), recorded(1)
    assert 0.7 < len(gapped) / len(whole) < 0.99
    assert np.diff(gapped.t).max() > max(500, np.diff(whole.t).max())


def test_missed_events_are_the_share_asked_for():
    def count(share):
        sensor = SensorSettings(**IDEAL, missed=(share, share))
        scene = SceneSettings(still_camera_share=0)
        camera = simulator(sensor=sensor, scene=scene, noise=NO_NOISE, speed=(300, 300))
        return len(camera.simulate(np.array([500_000]), np.array([True])).windows[0])

    assert count(0.3) / count(-1) == pytest.approx(0.7, abs=0.02)


def test_a_head_start_leaves_out_just_that_much_of_the_same_take():
    settings = {"sensor": SensorSettings(**IDEAL), "noise": NO_NOISE, "speed": (100, 100)}
    whole = simulator(**settings).simulate(np.array([30_000, 20_000]), np.ones(2, bool))
    late = simulator(head_start_px=3, **settings).simulate(np.array([20_000]), np.ones(1, bool))
    assert len(late.windows[0]) > 0
    np.testing.assert_array_equal(late.windows[0].columns, whole.windows[1].columns)


def test_esim_py_is_given_the_frames_as_files_and_its_events_come_back_on_our_clock(monkeypatch):
    class EventSimulator:
        def __init__(self, on, off, refractory_s, log_eps, use_log):
            assert (on, off, refractory_s, log_eps, use_log) == (0.2, 0.2, 0, 0.05, True)

        def generateFromStampedImageSequence(self, paths, seconds):
            assert [cv2.imread(path, 0).shape for path in paths] == [(31, 45)] * len(seconds)
            return np.array([[3, 4, (seconds[1] + seconds[-1]) / 2, -1]])

    monkeypatch.setitem(sys.modules, "esim_py", SimpleNamespace(EventSimulator=EventSimulator))
    camera = simulator(sensor=SensorSettings("esim_py", **IDEAL), noise=NO_NOISE)
    for middle_us in 4000, 12_000:
        (events,), _ = camera.simulate(np.array([8000]), np.array([True]))
        assert [column.tolist() for column in events.columns] == [[3], [4], [middle_us], [0]]

    monkeypatch.setitem(sys.modules, "esim_py", None)
    with pytest.raises(ImportError, match="esim_py is not installed"):
        camera.sequence(2)


@pytest.mark.parametrize("light", [{"flicker_share": 1}, {"flash_share": 1}], ids=str)
def test_changing_light_makes_events_of_a_still_scene_but_leaves_its_frames(light):
    def still(**light):
        settings = SimulatorSettings(
            24,
            24,
            speed=(100, 100),
            light=LightSettings(flicker=(0.3, 0.3), flash_gain=(3, 3), **light),
            sensor=SensorSettings(threshold=(0.1, 0.1)),
            noise=NoiseSettings(synthetic_share=0),
        )
        camera = Simulator(np.random.default_rng(0), PHOTOS, settings)
        return camera.simulate(np.full(200, 3000), np.zeros(200, bool))

    lit, steady = still(**light), still()
    assert sum(map(len, steady.windows)) == 0
    assert sum(map(len, lit.windows)) > 24 * 24
    np.testing.assert_array_equal(lit.frames, steady.frames)
