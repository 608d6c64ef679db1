"""Serves a board, read-only: the page, its data and the metrics."""

import ipaddress
import json
import logging
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from ..outputs.addresses import Address, listen_at
from .board import Board
from .metrics import BoardCollector

_STATIC = Path(__file__).with_name("static")
_FILES = {
    "/": ("index.html", "text/html"),
    "/style.css": ("style.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
    "/pictures.js": ("pictures.js", "text/javascript"),
    "/icon.svg": ("icon.svg", "image/svg+xml"),
}
_HEADERS = {
    # With trusted types and no policy, the browser refuses to make any string into markup.
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; "
    "require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_MOST_REQUESTS = 64
_log = logging.getLogger("skyprint")


class DashboardServer(ThreadingHTTPServer):
    def __init__(self, board: Board, address: Address) -> None:
        super().__init__(address, _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listen_at(address)
        self.board, self.collector = board, BoardCollector(board)
        self.url = f"http://{address}/"
        self.is_private = ipaddress.ip_address(self.socket.getsockname()[0]).is_loopback
        self._room = threading.BoundedSemaphore(_MOST_REQUESTS)
        threading.Thread(target=self.serve_forever, args=(0.2,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.socket.close()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._room.acquire(blocking=False)

    def process_request_thread(self, request: Any, client_address: Any) -> None:
        try:
            super().process_request_thread(request, client_address)
        finally:
            self._room.release()


class _Handler(BaseHTTPRequestHandler):
    server: DashboardServer
    server_version, sys_version = "skyprint", ""
    timeout = 10

    def handle(self) -> None:
        try:
            super().handle()
        except ConnectionError:
            self.close_connection = True

    def do_GET(self) -> None:
        if (body := self._send_headers()) is not None:
            self.wfile.write(body)

    def do_HEAD(self) -> None:
        self._send_headers()

    def log_message(self, format: str, *args: Any) -> None:  # noqa: A002
        _log.debug(format, *args)

    def _send_headers(self) -> bytes | None:
        # Otherwise any web site could read a loopback page, by pointing its own name here.
        if self.server.is_private and not _names_this_host(self.headers.get("Host", "localhost")):
            self.send_error(HTTPStatus.FORBIDDEN, "Ask for localhost, or an IP address")
            return None
        path, _, query = self.path.partition("?")
        found = self._content(path, dict(parse_qsl(query)))
        if found is None:
            self.send_error(HTTPStatus.NOT_FOUND)
            return None
        body, kind = found
        self.send_response(HTTPStatus.OK)
        for name, value in (_HEADERS | {"Content-Type": kind, "Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        return body

    def _content(self, path: str, query: dict[str, str]) -> tuple[bytes, str] | None:
        board = self.server.board
        if path in _FILES:
            name, kind = _FILES[path]
            return (_STATIC / name).read_bytes(), f"{kind}; charset=utf-8"
        if path == "/metrics":
            return generate_latest(self.server.collector), CONTENT_TYPE_PLAIN_0_0_4
        if path == "/state.json":
            return _json(board.snapshot())
        if path == "/fingerprints.json":
            return _json(board.fingerprints(query.get("link", ""), query.get("identity", "")))
        return None


def _json(data: object) -> tuple[bytes, str]:
    return json.dumps(data, separators=(",", ":")).encode(), "application/json"


def _names_this_host(header: str) -> bool:
    try:
        host = urlsplit(f"//{header}").hostname or ""
        return host == "localhost" or bool(ipaddress.ip_address(host).version)
    except ValueError:
        return False
