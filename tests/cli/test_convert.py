import numpy as np
import pytest

from e2vid.cli import main
from e2vid.recordings import open_recording


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "in.raw"
    words = np.array([0x8000, 0x6005, 0xA001, 0x0003, 0x2804], "<u2")
    path.write_bytes(b"% evt 3.0\n% geometry 8x6\n% end\n" + words.tobytes())
    return path


def test_a_camera_file_becomes_its_clip(shared_data, tmp_path):
    source = shared_data / "recordings" / "camera" / "davis346_cradle.aedat4"
    assert main(["convert", str(source), str(tmp_path / "out.npz")]) == 0
    found, clip = np.load(tmp_path / "out.npz"), np.load(shared_data / "clips" / "cradle.npz")
    assert set(found) == set(clip)
    for key in clip:
        np.testing.assert_array_equal(found[key], clip[key], strict=True)


@pytest.mark.parametrize("name", ["out.npz", "out.h5"])
def test_triggers_are_kept(source, name):
    assert main(["convert", str(source), str(source.with_name(name))]) == 0
    assert open_recording(source.with_name(name)).trigger_times_us().tolist() == [5]


def test_text_says_what_it_drops_and_is_replaced_only_on_request(source, caplog):
    output = source.with_name("out.txt")
    output.write_text("old")
    assert main(["convert", str(source), str(output)]) == 1
    assert output.read_text() == "old"
    assert main(["convert", str(source), str(output), "--overwrite"]) == 0
    assert output.read_text() == "8 6\n0.000005 4 3 1\n"
    assert "no frames or triggers" in caplog.text
    assert main(["convert", str(output), str(output), "--overwrite"]) == 1


def test_an_unknown_suffix_lists_the_known(source, capsys):
    assert main(["convert", str(source), str(source.with_name("out.mp4"))]) == 1
    assert ".npz, .h5" in capsys.readouterr().err
