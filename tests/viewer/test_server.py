import http.client
import json
import threading
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from websockets import InvalidStatus
from websockets.sync.client import connect

from e2vid import open_recording
from e2vid.cli import main
from e2vid.recordings import Recording
from e2vid.viewer.file_player import FilePlayer
from e2vid.viewer.live_player import LivePlayer
from e2vid.viewer.server import serving

from ..reconstruction.streams import HEIGHT, WIDTH


@contextmanager
def running(player):
    thread = threading.Thread(target=player.run)
    with serving(player) as address:
        thread.start()
        try:
            yield urlsplit(address)
        finally:
            player.stop()
            thread.join()


@pytest.fixture
def address(stream):
    with running(FilePlayer(open_recording(stream.path), ["integrator"], ["in.npz"])) as address:
        yield address


def status_of(address, path, **headers):
    connection = http.client.HTTPConnection(address.netloc)
    connection.request("GET", path, headers=headers)
    with connection.getresponse() as response:
        return response.status


def socket_to(address, **options):
    return connect(f"ws://{address.netloc}{address.path}socket", proxy=None, **options)


def facts_until(socket, name, value=None):
    facts = {}
    while not facts.get(name) or value not in (None, facts[name]):
        if isinstance(message := socket.recv(60), str):
            facts |= json.loads(message)
            socket.send(json.dumps({"drawn": WIDTH}))
    return facts


def test_only_the_printed_address_is_served(address):
    assert address.hostname == "127.0.0.1"
    assert status_of(address, address.path) == 200
    assert status_of(address, address.path, Host="localhost:9000") == 200  # through a tunnel
    assert status_of(address, "/") == status_of(address, "/guess/view.js") == 403
    assert status_of(address, address.path, Host="example.org") == 403
    assert status_of(address, f"{address.path}../server.py") == 404


def test_another_sites_page_cannot_connect(address):
    with pytest.raises(InvalidStatus, match="403"), socket_to(address, origin="http://example.org"):
        pass


@pytest.mark.parametrize(
    "asked", [{"model": "paper"}, {"contrast": -1}, {"seek": "x"}, {"slow_motion": 0}, {"a": 1}, 3]
)
def test_a_bad_request_changes_nothing(address, asked):
    with socket_to(address) as socket:
        command = facts_until(socket, "status", "ended")["command"]
        socket.send(json.dumps(asked))
        facts_until(socket, "message")
        socket.send(json.dumps({"gamma": 2}))
        assert facts_until(socket, "command")["command"] == command.replace("-o", "--gamma 2 -o")


def test_a_stalled_player_sheds_events_and_says_how_many(stream):
    events, arrived = open_recording(stream.path).read(), threading.Event()

    class Burst(Recording):
        path, width, height = stream.path, WIDTH, HEIGHT

        def chunks(self):
            yield events
            arrived.set()

    player = LivePlayer(Burst(), ["integrator"], ["RECORDING"], max_lag_s=0.001)
    arrived.wait()
    with running(player) as address, socket_to(address) as socket:
        assert facts_until(socket, "status", "ended")["shed"] == 3000


@pytest.mark.parametrize(
    ("options", "reason"), [(["--model", "absent"], "absent"), (["--follow"], "while they grow")]
)
def test_bad_options_end_in_one_line(stream, options, reason, capsys):
    assert main(["view", str(stream.path), "--no-browser", *options]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert reason in line


def test_a_damaged_file_plays_up_to_the_fault_every_time(stream):
    events = open_recording(stream.path).read()

    class Damaged(Recording):
        path, width, height = stream.path, WIDTH, HEIGHT

        def chunks(self):
            yield events[:500]
            raise ValueError("the packet at byte 9 is damaged")

    player = FilePlayer(Damaged(), ["integrator"], ["in.npz"])
    with running(player) as address, socket_to(address) as socket:
        for _ in range(2):
            facts = facts_until(socket, "status", "broken")
            assert "byte 9" in facts["message"] and facts["time"] < 0.2
            socket.send(json.dumps({"play": True}))
