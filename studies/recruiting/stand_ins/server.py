"""What the stand-ins share: a server on loopback, throttling, and a hook for faults."""

import json
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from django.utils.html import format_html


@dataclass
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: Message
    body: bytes


@dataclass
class Reply:
    content: Any = None  # text is HTML, and anything else JSON
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


class Failure(Exception):
    def __init__(self, reply: Reply) -> None:
        self.reply = reply


class StandIn(ABC):
    name: str
    url = ""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.throttle_every = 0  # turns away every so manyth call of the API
        self.calls: list[str] = []
        # Called with an operation and "before" or "after" it. It may stall, or raise Failure or OSError.
        self.interfere: Callable[[str, str], None] = lambda operation, moment: None

    @abstractmethod
    def route(self, request: Request) -> tuple[str, Callable[[], Reply]]:
        """The API operation that is asked for, or "" for a worker's page, and the function that does it."""

    @abstractmethod
    def throttled(self) -> Reply: ...

    def answer(self, request: Request) -> Reply:
        try:
            operation, act = self.route(request)
            with self.lock:
                if not operation:
                    return act()
                self.calls.append(operation)
                if self.throttle_every and len(self.calls) % self.throttle_every == 0:
                    return self.throttled()
            self.interfere(operation, "before")
            with self.lock:
                reply = act()
            self.interfere(operation, "after")
        except Failure as failure:
            return failure.reply
        return reply

    def page(self, body: str, status: int = 200) -> Reply:
        frame = "<!doctype html><meta charset=utf-8><title>{0}</title><h1>{0}</h1>{1}"
        return Reply(str(format_html(frame, f"{self.name} stand-in", body)), status)

    @contextmanager
    def serving(self, port: int = 0) -> Iterator[Any]:
        with _Server(("127.0.0.1", port), _Handler) as server:
            server.stand_in, self.url = self, f"http://127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
            try:
                yield self
            finally:
                server.shutdown()


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024
    block_on_close = False
    stand_in: StandIn


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        address, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, address.path, dict(parse_qsl(address.query)), self.headers, body)
        with suppress(OSError):  # the connection closes without an answer
            reply = self.server.stand_in.answer(request)
            is_page = isinstance(reply.content, str)
            content = (reply.content if is_page else json.dumps(reply.content)).encode()
            kind = "text/html; charset=utf-8" if is_page else "application/json"
            self.send_response(reply.status)
            for name, value in (
                {"Content-Type": kind, "Content-Length": len(content)} | reply.headers
            ).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

    do_POST = do_PATCH = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        pass
