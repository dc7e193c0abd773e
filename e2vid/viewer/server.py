"""The page and its WebSocket, on loopback, under a path that cannot be guessed."""

import json
import secrets
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any

from websockets import ConnectionClosed, Headers, Request, Response, State
from websockets.sync.server import ServerConnection, serve

from e2vid.viewer.player import IDLE_S, Player
from e2vid.viewer.screen import Picture

PAGE = Path(__file__).with_name("page")
UPDATES_IN_FLIGHT = 2  # one on its way while the page draws the other

_FILES = {"index.html": "text/html", "view.css": "text/css", "view.js": "text/javascript"}
_HEADERS = {
    "Cache-Control": "no-store",
    "Connection": "close",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
}


@contextmanager
def serving(player: Player, port: int = 0) -> Iterator[str]:
    """Serve on other threads, and give the page's address."""
    secret = secrets.token_urlsafe(16)
    with serve(
        lambda connection: _Mirror(player, connection).run(),
        "127.0.0.1",
        port,
        process_request=partial(_respond, player, secret),
        compression=None,  # the pictures are compressed already
        open_timeout=2,  # browsers open spare connections, which would hold up Ctrl-C
        close_timeout=1,
        ping_timeout=None,  # a laptop may sleep
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.socket.getsockname()[1]}/{secret}/"


def _respond(
    player: Player, secret: str, connection: ServerConnection, request: Request
) -> Response | None:
    """Any port will do, since a tunnel may change it. None lets the WebSocket open."""
    given, slash, name = request.path.partition("?")[0][1:].partition("/")
    host = request.headers.get("Host", "")
    if not (
        secrets.compare_digest(given.encode(errors="replace"), secret.encode())
        and slash
        and host.partition(":")[0] in ("127.0.0.1", "localhost")
        and request.headers.get("Origin", f"http://{host}") == f"http://{host}"
    ):
        return connection.respond(
            HTTPStatus.FORBIDDEN, "Use the address that e2vid view printed.\n"
        )
    if name == "socket":
        return None
    if (name := name or "index.html") in _FILES:
        kind, body = f"{_FILES[name]}; charset=utf-8", (PAGE / name).read_bytes()
    elif name == "frame.png" and player.screen.picture:
        kind, body = "image/png", player.screen.picture.lossless()
    else:
        return connection.respond(HTTPStatus.NOT_FOUND, "Not found.\n")
    headers = _HEADERS | {"Content-Type": kind, "Content-Length": str(len(body))}
    return Response(200, "OK", Headers(headers), body)


class _Mirror:
    """Keeps one page up to date.

    An update is two binary messages, if the pictures are new, and then the facts that changed. The
    page answers each with the width at which it draws. All else is a request for the player.
    """

    def __init__(self, player: Player, connection: ServerConnection) -> None:
        self._player, self._connection = player, connection
        self._room = threading.Semaphore(UPDATES_IN_FLIGHT)
        self._in_flight: deque[float | None] = deque()  # when each new picture's delay began
        self._delay_s = 0.0
        self._width = player.recording.width

    def run(self) -> None:
        threading.Thread(target=self._send_updates, daemon=True).start()
        self._player.opened.set()
        with suppress(ConnectionClosed):
            for message in self._connection:
                match json.loads(message):
                    case {"drawn": int(width)}:
                        self._width = min(max(1, width), self._player.recording.width)
                        if since := self._in_flight.popleft():
                            self._delay_s = time.monotonic() - since
                        self._room.release()
                    case request:
                        self._player.ask(request)

    def _send_updates(self) -> None:
        sent_picture: Picture | None = None
        sent_width = 0
        sent: dict[str, Any] = {}
        with suppress(ConnectionClosed):
            while self._connection.state is State.OPEN:
                if not self._room.acquire(timeout=IDLE_S):
                    continue
                picture, facts = self._player.screen.after(sent_picture, sent, IDLE_S)
                is_new = picture is not sent_picture
                if picture and (is_new or self._width != sent_width):
                    for encoded in picture.for_page(sent_width := self._width):
                        self._connection.send(encoded)
                self._in_flight.append(picture.since if picture and is_new else None)
                changed = {name: fact for name, fact in facts.items() if sent.get(name) != fact}
                self._connection.send(json.dumps(changed | {"delay": self._delay_s}))
                sent_picture, sent = picture, facts
