import shutil
import subprocess
import sys

import pytest

from ..reconstruction.streams import Stream

QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


@pytest.fixture
def stream(tmp_path):
    return Stream(tmp_path / "in.npz")


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs chromium or google-chrome on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET.split())


@pytest.fixture
def view(browser, tmp_path):
    """Runs `e2vid view` and opens its page, which must load nothing else and log no error."""
    processes, faults = [], []
    page = browser.new_page()
    page.set_default_timeout(120_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: line.type == "error" and faults.append(line.text))

    def start(*arguments, first_input=b""):
        command = [sys.executable, "-m", "e2vid", "view", "--no-browser", *map(str, arguments)]
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, cwd=tmp_path
        )
        processes.append(process)
        process.stdin.write(first_input)
        address = process.stdout.readline().split()[0].decode()
        page.on("request", lambda sent: address in sent.url or faults.append(sent.url))
        page.goto(address)
        return page, process

    yield start
    page.close()
    for process in processes:
        process.kill()
        process.communicate()
    assert not faults
