import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from e2vid.cli import main
from e2vid.evaluation import downloads

CONTENT = b"what is up, doc?"
HASH = "bd9dbf5aae1a3862dd1526723246b20206e5fc37"  # the example in the book Pro Git


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.asked.append(self.headers["Range"])
        start = int(self.headers["Range"][6:-1]) if self.headers["Range"] and server.resumes else 0
        self.send_response(416 if start >= len(CONTENT) else 206 if start else 200)
        self.send_header("Content-Length", len(CONTENT[start:]))
        if start >= len(CONTENT):
            self.send_header("Content-Range", f"bytes */{len(CONTENT)}")
        self.end_headers()
        self.wfile.write(server.content[start:])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.content, server.resumes = [], CONTENT, True
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        file = downloads.Download(f"http://127.0.0.1:{server.server_port}/a", "w/a.pth", HASH)
        monkeypatch.setitem(downloads.FILES, "peers", [file])
        yield server
        server.shutdown()


@pytest.mark.parametrize("resumes", [True, False])
def test_a_broken_download_goes_on_and_a_whole_one_is_not_repeated(server, resumes):
    server.content, server.resumes = CONTENT[:5], resumes
    assert main(["prefetch", "peers"]) == 1
    assert not Path("data/w/a.pth").exists()
    server.content = CONTENT
    assert main(["prefetch", "peers"]) == main(["prefetch", "peers"]) == 0
    assert Path("data/w/a.pth").read_bytes() == CONTENT
    assert server.asked == [None, "bytes=5-"]


@pytest.mark.parametrize("part", [CONTENT, CONTENT * 2])
def test_a_part_that_lacks_nothing_is_finished(server, part):
    Path("data/w").mkdir(parents=True)
    Path("data/w/.a.pth.part").write_bytes(part)
    assert main(["prefetch", "peers"]) == 0
    assert Path("data/w/a.pth").read_bytes() == CONTENT


def test_another_file_is_refused_and_not_kept(server, capsys):
    server.content = CONTENT.upper()
    assert main(["prefetch", "peers"]) == 1
    assert "checksum" in capsys.readouterr().err
    assert not list(Path("data/w").iterdir())


def test_the_published_firenets_have_their_checksums(shared_data):
    for file in downloads.FILES["peers"][:2]:
        assert downloads._git_hash(shared_data / file.path) == file.git_hash
