import cv2
import h5py
import numpy as np
import pytest
import yaml

from e2vid.recordings import calibration

MATRIX, LENS = np.array([[300.0, 0, 160], [0, 300, 120], [0, 0, 1]]), [-0.3, 0.1, 0.0, 0.0]
KALIBR = {
    "camera_model": "pinhole",
    "distortion_model": "radtan",
    "distortion_coeffs": LENS,
    "intrinsics": [300, 300, 160, 120],
    "resolution": [320, 240],
}


@pytest.fixture
def calibrations(shared_data):
    return shared_data / "stereo" / "calibration"


def mvsec_files(calibrations):
    return [calibrations / f"mvsec_indoor_flying_{side}.yaml" for side in ("left", "right")]


def test_the_real_calibrations_give_their_known_figures(calibrations):
    rig = calibration.Rig.read(mvsec_files(calibrations))
    assert rig.left.forward_map[100, 100] == pytest.approx([107.69, 97.49], abs=0.01)
    assert rig.focal_baseline == pytest.approx(19.941772)
    with pytest.raises(ValueError, match="not to the right"):
        calibration.Rig.read(mvsec_files(calibrations)[::-1])

    file = calibration.Dsec(yaml.safe_load((calibrations / "dsec_cam_to_cam.yaml").read_text()))
    for cameras in (0, 1), (3, 2):
        x, y, w = file.homography(*cameras) @ [320, 240, 1]
        assert [x / w, y / w] == pytest.approx([691.76, 617.75], abs=0.01)
    assert file.offsets() == pytest.approx((0.073, 0.923), abs=0.001)
    assert file.rig().focal_baseline == pytest.approx(583.308 * 0.5992, rel=1e-3)


def test_a_camchain_puts_a_point_on_one_row_at_the_disparity_of_its_depth(tmp_path):
    turn, shift, lens = (
        np.array([0.01, 0.03, -0.02]),
        np.array([-0.1, 0.002, 0]),
        [-0.1, 0.02, 0, 0],
    )
    pose = np.vstack([np.column_stack([cv2.Rodrigues(turn)[0], shift]), [0, 0, 0, 1]])
    camera = {"camera_model": "pinhole", "distortion_model": "radtan", "distortion_coeffs": lens}
    camera |= {"intrinsics": [300, 300, 160, 120], "resolution": [320, 240]}
    chain = {"cam0": camera, "cam1": camera | {"T_cn_cnm1": pose.tolist()}}
    (tmp_path / "chain.yaml").write_text(yaml.safe_dump(chain))
    rig, places = calibration.Rig.read([tmp_path / "chain.yaml"]), []
    for side, moved in (rig.left, 0), (rig.right, 1):
        point = np.array([[0.05, 0.1, 1.0]])
        pixel, _ = cv2.projectPoints(
            point, moved * turn, moved * shift, side.matrix, side.distortion
        )
        places.append(cv2.remap(side.forward_map, pixel.astype("f4"), None, cv2.INTER_LINEAR)[0, 0])
    assert places[0] - places[1] == pytest.approx([30, 0], abs=0.15)
    assert rig.focal_baseline == pytest.approx(30, abs=0.05)


def test_mvsec_s_camchain_gives_the_view_of_its_ground_truth(tmp_path, calibrations):
    chain = {"T_cam0_lidar": np.eye(4).tolist()}
    for number, path in enumerate(mvsec_files(calibrations)):
        info = yaml.safe_load(path.read_text())
        chain[f"cam{number}"] = {
            "camera_model": "pinhole",
            "distortion_model": "equidistant",
            "distortion_coeffs": info["distortion_coefficients"]["data"],
            "intrinsics": [info["camera_matrix"]["data"][n] for n in (0, 4, 2, 5)],
            "resolution": [346, 260],
        } | {
            key: np.reshape(info[key]["data"], (3, -1)).tolist()
            for key in ("rectification_matrix", "projection_matrix")
        }
    (file := tmp_path / "chain.yaml").write_text(yaml.safe_dump(chain))
    rig = calibration.Rig.read([file])
    assert rig.focal_baseline == pytest.approx(19.941772)
    for left in rig.left, calibration.read_camera(file):
        assert left.forward_map[100, 100] == pytest.approx([107.69, 97.49], abs=0.01)
    right = calibration.read_camera(mvsec_files(calibrations)[1])
    np.testing.assert_allclose(
        calibration.read_camera(file, "right").forward_map, right.forward_map
    )


@pytest.mark.parametrize("name", ["chain.yaml", "rectify_map.h5"])
def test_one_camera_s_picture_is_undistorted_as_opencv_does_it(name, tmp_path):
    (tmp_path / "chain.yaml").write_text(yaml.safe_dump({"cam0": KALIBR}))
    pixels = np.indices((240, 320), float)[::-1].transpose(1, 2, 0)
    with h5py.File(tmp_path / "rectify_map.h5", "w") as file:
        moved = cv2.undistortPoints(pixels.reshape(-1, 1, 2), MATRIX, np.array(LENS), P=MATRIX)
        file["rectify_map"] = moved.reshape(pixels.shape)
    camera = calibration.read_camera(tmp_path / name)
    for ramp in pixels.transpose(2, 0, 1).astype(np.float32):
        expected = cv2.undistort(ramp, MATRIX, np.array(LENS))
        assert abs(expected - ramp).max() > 10
        np.testing.assert_allclose(camera.rectify_image(ramp), expected, atol=0.1)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("hello", "expected a Kalibr camchain"),
        ({"cam0": KALIBR | {"distortion_coeffs": [1, 2]}}, "expected a Kalibr camchain"),
        ({"cam0": KALIBR | {"intrinsics": [0, 0, 0, 0]}}, "no camera"),
        ({"cam0": KALIBR, "cam1": KALIBR}, "choose from cam0, cam1"),
    ],
)
def test_a_wrong_file_is_named(content, complaint, tmp_path):
    (file := tmp_path / "wrong.yaml").write_text(yaml.safe_dump(content))
    with pytest.raises(ValueError, match=f"wrong.yaml: .*{complaint}"):
        calibration.read_camera(file, "cam7")
