import subprocess
import sys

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
    assert set(found) - {"exposure_us", "imu"} == set(clip)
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
    assert "holds no triggers" in caplog.text
    assert main(["convert", str(output), str(output), "--overwrite"]) == 1


def test_an_unknown_suffix_lists_the_known(source, capsys):
    assert main(["convert", str(source), str(source.with_name("out.mp4"))]) == 1
    assert ".npz, .h5" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["out.npz", "out.h5", "out.txt", "out.bag", "out.mcap"])
def test_a_full_disk_costs_one_line_and_not_the_old_file(tmp_path, name):
    pytest.importorskip("resource")
    source, output = tmp_path / "in.npz", tmp_path / name
    x, y, p = np.random.default_rng(0).integers(0, [[99], [99], [2]], (3, 200_000))
    np.savez(source, x=x, y=y, t=np.arange(len(x)), p=p, width=99, height=99)
    output.write_text("old")
    script = (
        "import resource, sys; from e2vid.cli import main;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (10**5, 10**5)); sys.exit(main())"
    )
    command = [sys.executable, "-c", script, "convert", source, output, "--overwrite"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert (run.returncode, run.stderr.count("\n")) == (1, 1)
    assert str(output) in run.stderr
    assert output.read_text() == "old"
    assert set(tmp_path.iterdir()) == {source, output}
