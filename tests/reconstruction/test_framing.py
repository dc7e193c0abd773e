import cv2
import numpy as np
import pytest
import yaml

import e2vid

from .streams import HEIGHT, ORIGIN_US, WIDTH


def last_image(stream, **options):
    video = e2vid.Video(stream.path, "integrator", fps=1, **options)
    ((_, image),) = video
    assert image.shape == video.shape
    return image


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"crop": (3, 2, 10, 7)}, lambda image: image[2:9, 3:13]),
        ({"flip": "horizontal"}, np.fliplr),
        ({"flip": "vertical", "bits": 16}, np.flipud),
        ({"rotate": 90}, lambda image: np.rot90(image, -1)),
        ({"crop": (0, 4, 8, 12), "flip": "both", "rotate": 270}, lambda i: np.rot90(i[4:, :8], -1)),
        ({"scale": 0.5}, lambda image: image.reshape(8, 2, 12, 2).mean((1, 3))),
    ],
)
def test_a_picture_is_cut_turned_and_scaled(stream, options, expected):
    plain = last_image(stream, bits=options.get("bits", 8))
    np.testing.assert_allclose(last_image(stream, **options), expected(plain), atol=0.5)


def test_the_events_turn_with_their_picture(stream):
    halves = np.hsplit(last_image(stream, show_events=True), 2)
    turned = last_image(stream, show_events=True, rotate=270)
    np.testing.assert_array_equal(turned, np.hstack([np.rot90(half) for half in halves]))


def test_events_tint_the_picture_only_where_they_fell(stream):
    balance = np.zeros((HEIGHT, WIDTH))
    np.add.at(balance, (stream.y, stream.x), 2 * stream.p - 1)
    image, plain = last_image(stream, overlay_events=True).astype(int), last_image(stream)
    np.testing.assert_array_equal(np.sign(image[..., 2] - image[..., 0]), np.sign(balance))
    np.testing.assert_array_equal(image[balance == 0, 1], plain[balance == 0])


def test_a_calibration_puts_points_where_a_pinhole_would(tmp_path):
    matrix, lens = np.array([[100.0, 0, 80], [0, 100, 60], [0, 0, 1]]), [-0.3, 0.05, 0, 0]
    points = np.array([[-0.6, -0.4, 1], [0.65, 0.1, 1], [0.2, 0.5, 1]])
    seen, _ = cv2.projectPoints(points, np.zeros(3), np.zeros(3), matrix, np.array(lens))
    x, y = np.repeat(seen.round().reshape(-1, 2), 4, axis=0).T
    t = ORIGIN_US + np.arange(12)
    np.savez(tmp_path / "in.npz", x=x, y=y, t=t, p=np.ones(12), width=160, height=120)
    camera = {"camera_model": "pinhole", "intrinsics": [100, 100, 80, 60], "resolution": [160, 120]}
    camera |= {"distortion_model": "radtan", "distortion_coeffs": lens}
    file = tmp_path / "camchain.yaml"
    file.write_text(yaml.dump({"cam0": camera | {"resolution": [80, 60]}, "cam1": camera}))

    options = {"calibration": file, "tone": "none"}
    ((_, image),) = e2vid.Video(
        tmp_path / "in.npz", "integrator", calibration_camera="right", **options
    )
    for x, y, _ in (points @ matrix.T).round().astype(int):
        assert image[y - 1 : y + 2, x - 1 : x + 2].max() > 170
    with pytest.raises(ValueError, match="calibrates a 80x60 camera, not this 160x120"):
        e2vid.Video(tmp_path / "in.npz", **options)
