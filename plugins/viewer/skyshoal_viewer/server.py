"""Serves the page on loopback, to whoever has its secret address and to nobody else."""

import os
import secrets
import socketserver
import sys
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from typing import Any, Protocol
from urllib.parse import parse_qsl

import msgspec

from skyshoal import ScenarioError
from skyshoal_viewer.scene import Query, Scene, encode

_MOST_BODY_BYTES = 1_000_000
_LONGEST_POLL = 60.0
_LONGEST_GOODBYE = 5.0
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Source(Protocol):
    """A run, live or finished. Called from the server's threads."""

    scene: Scene

    def about(self) -> dict[str, Any]: ...

    def frame(self, query: Query) -> bytes: ...

    def ending(self) -> bytes:
        """How the run ended, and its last frame. Called once the server is stopping."""

    def act(self, request: bytes) -> None: ...


class PageServer(ThreadingHTTPServer):
    # Closing must not wait for a browser that has stopped reading.
    block_on_close = False
    allow_reuse_address = os.name != "nt"  # there it would let two servers share the port
    request_queue_size = 64  # a browser asks for all of the page's modules at once

    def __init__(self, source: Source, port: int | str = 0) -> None:
        try:
            super().__init__(("127.0.0.1", int(port)), _Handler)
        except (OSError, OverflowError, ValueError) as error:
            raise ScenarioError(
                f"cannot serve the page on port {port}: {error}. Name a free port, or none."
            ) from None
        self.source = source
        self.stopping = threading.Event()
        self._owed, self._answered = 0, threading.Condition()
        self.secret = secrets.token_urlsafe(16)
        self.url = f"http://127.0.0.1:{self.server_port}/{self.secret}/"
        self.files = {each.name: each for each in (files(__package__) / "page").iterdir()}

    def server_bind(self) -> None:
        """Without the base class's look-up of the host's name, which on macOS can take 30 s."""
        socketserver.TCPServer.server_bind(self)
        self.server_port = self.server_address[1]

    def start(self) -> None:
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()
        print(f"View: {self.url}", file=sys.stderr, flush=True)
        # With no desktop, `webbrowser` would start a text browser in this terminal.
        desktop = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)
        if desktop and sys.stderr.isatty():
            threading.Thread(target=webbrowser.open, args=(self.url,), daemon=True).start()

    def stop(self) -> None:
        self.stopping.set()
        self.shutdown()
        with self._answered:
            self._answered.wait_for(lambda: not self._owed, _LONGEST_GOODBYE)
        self.server_close()

    @contextmanager
    def owing_an_answer(self) -> Iterator[None]:
        """Holds up `stop`, since the process may exit as soon as that returns."""
        with self._answered:
            self._owed += 1
        try:
            yield
        finally:
            with self._answered:
                self._owed -= 1
                self._answered.notify()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError | TimeoutError):  # a closed tab
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: PageServer
    timeout = 30

    def do_GET(self) -> None:
        self._serve()

    def do_POST(self) -> None:
        self._serve()

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _serve(self) -> None:
        path, _, query = self.path.partition("?")
        secret, slash, name = path[1:].partition("/")
        if not (slash and self._is_own_page(secret)):
            self._send(HTTPStatus.FORBIDDEN, b"Open the whole address that Skyshoal printed.")
            return
        source, name = self.server.source, name or "index.html"
        try:
            if (self.command, name) == ("POST", "act"):
                request = self._body()
                with self.server.owing_an_answer():
                    source.act(request)
                    self._send(HTTPStatus.OK, b"")
            elif self.command == "GET" and name == "about":
                self._send(HTTPStatus.OK, encode(source.about()), "application/json")
            elif self.command == "GET" and name == "surroundings":
                described = source.scene.surroundings.described()
                self._send(HTTPStatus.OK, encode(described), "application/json")
            elif self.command == "GET" and name == "ending":
                self._await_ending()
            elif self.command == "GET" and name == "frame":
                asked = msgspec.convert(dict(parse_qsl(query)), Query, strict=False)
                self._send(HTTPStatus.OK, source.frame(asked), "application/json")
            elif self.command == "GET" and name in self.server.files:
                kind = _TYPES[name.rpartition(".")[2]]
                self._send(HTTPStatus.OK, self.server.files[name].read_bytes(), kind)
            else:
                self._send(HTTPStatus.NOT_FOUND, b"No such page.")
        except (ScenarioError, msgspec.MsgspecError) as error:
            self._send(HTTPStatus.BAD_REQUEST, str(error).encode())

    def _await_ending(self) -> None:
        """A live page keeps this request open, so that even a hidden tab gets the last frame."""
        with self.server.owing_an_answer():
            ended = self.server.stopping.wait(_LONGEST_POLL)
            body = self.server.source.ending() if ended else b"null"
            self._send(HTTPStatus.OK, body, "application/json")

    def _is_own_page(self, secret: str) -> bool:
        """Even with the secret, another site fails: by its origin, or by the name it rebinds."""
        host = self.headers.get("Host", "")
        return (
            secrets.compare_digest(secret.encode(), self.server.secret.encode())
            and host.partition(":")[0] in ("127.0.0.1", "localhost")
            and self.headers.get("Origin", f"http://{host}") == f"http://{host}"
        )

    def _body(self) -> bytes:
        length = self.headers.get("Content-Length", "")
        if self.headers.get_content_type() != "application/json":
            raise ScenarioError("a request must be application/json")
        if not length.isdecimal() or float(length) > _MOST_BODY_BYTES:
            raise ScenarioError(f"a request needs a length of at most {_MOST_BODY_BYTES:,} bytes")
        return self.rfile.read(int(length))

    def _send(self, status: HTTPStatus, body: bytes, kind: str = "text/plain") -> None:
        self.send_response(status)
        own = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in (_HEADERS | own).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
