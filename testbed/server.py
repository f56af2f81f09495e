"""A loopback HTTP server that hands each request to a function, and can be told to misbehave."""

import json
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Literal, Self
from urllib.parse import parse_qsl, urlsplit

Fault = Literal["hangs", "drips", "drops", "429", "500", "503", "garbage"]


@dataclass
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: Message
    body: bytes
    target: str
    """The path with its query, as it was sent."""

    def json(self) -> Any:
        return json.loads(self.body)


@dataclass
class Response:
    body: Any = ""
    """Bytes and text are sent as they are, anything else as JSON."""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


class Server(ThreadingHTTPServer):
    """Give it a function or override `answer`; either returns a Response or just a body. Use it with `with`."""

    request_queue_size = 256

    def __init__(self, answer: Callable[[Request], Any] | None = None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests: list[Request] = []
        self.fault: Fault | None = None
        self.healthy_for = 0
        """The fault begins after so many requests."""
        self.closing = threading.Event()
        self._answer = answer

    def answer(self, request: Request) -> Any:
        return self._answer(request) if self._answer else {"ok": True}

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.refuse()

    def refuse(self) -> None:
        """Stop listening, so that connections are refused."""
        if not self.closing.is_set():
            self.closing.set()
            self.shutdown()
            self.server_close()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def _serve(self) -> None:
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), self.headers, body, self.path)
        if self.server.closing.is_set():
            self.close_connection = True
            return
        self.server.requests.append(request)
        match self.server.fault if len(self.server.requests) > self.server.healthy_for else None:
            case None:
                answer = self.server.answer(request)
                self._send(answer if isinstance(answer, Response) else Response(answer))
            case "garbage":
                self._send(Response(b'\xff\x00<html>{"cut', headers={"Content-Type": "application/json"}))
            case "429" | "500" | "503" as status:
                self._send(Response("<html>Try later</html>", int(status), {"Retry-After": "0"}))
            case fault:
                self._stall(fault)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = do_OPTIONS = _serve

    def _stall(self, fault: Fault) -> None:
        self.close_connection = True
        if fault == "hangs":
            self.server.closing.wait()
        elif fault == "drips":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n")
            while not self.server.closing.wait(0.02):
                self.wfile.write(b" ")

    def _send(self, response: Response) -> None:
        body, kind = response.body, "text/plain"
        if not isinstance(body, str | bytes):
            body, kind = json.dumps(body), "application/json"
        payload = body.encode() if isinstance(body, str) else body
        self.send_response(response.status)
        for name, value in {"Content-Type": kind, "Content-Length": str(len(payload)), **response.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, format: str, *args: Any) -> None:
        pass
