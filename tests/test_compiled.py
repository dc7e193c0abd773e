import subprocess
import sys

KERNEL = """
from e2vid.compiled import kernel
from mine.helper import GAIN

@kernel
def scaled(value):
    return GAIN * value

print(scaled(2), sum(scaled.stats.cache_hits.values()))
"""


def test_a_kernel_is_cached_until_a_module_that_it_uses_changes(tmp_path):
    (package := tmp_path / "mine").mkdir()
    (package / "main.py").write_text(KERNEL)

    def result_and_cache_hits(gain):
        (package / "helper.py").write_text(f"GAIN = {gain}")
        command = [sys.executable, "-B", "-c", "import mine.main"]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    assert list(map(result_and_cache_hits, (3, 3, 5))) == [["6", "0"], ["6", "1"], ["10", "0"]]
