"""One participant's side of the protocol, over real HTTP and a real socket."""

import json
import re
import secrets
from collections.abc import Callable
from typing import Any

import aiohttp
from yarl import URL

Frame = dict[str, Any]


class Refused(Exception):
    pass


class Visitor:
    def __init__(self, session: aiohttp.ClientSession, link: str, token: str = "") -> None:
        self.session, self.link, self.token = session, URL(link), token
        self.nonce, self.window = secrets.token_hex(16), secrets.token_hex(16)
        self.screen: Frame = {}
        self.messages: list[Frame] = []
        self.socket: aiohttp.ClientWebSocketResponse | None = None
        self.on_frame: Callable[[Frame], None] = lambda frame: None

    @property
    def stage(self) -> str:
        return self.screen.get("stage", "")

    @property
    def my_turn(self) -> bool:
        chat = self.screen.get("chat")
        return bool(
            chat and len(self.messages) < 2 * chat["turns"] and len(self.messages) % 2 == chat["side"]
        )

    async def join(self) -> None:
        await self.open_page()
        await self.choose()

    async def open_page(self) -> None:
        async with self.session.get(self.link) as response:
            version = re.search(r'name="version" value="(\w+)"', await response.text())
            if response.status >= 500:
                response.raise_for_status()
        if version is None:
            raise Refused("The study is not open.")
        self.consent_version = version[1]

    async def choose(self, choice: str = "agree") -> None:
        form = {"nonce": self.nonce, "version": self.consent_version, "choice": choice}
        async with self.session.post((self.link / "join").with_query(self.link.query), data=form) as response:
            answer = await response.json()
        if "token" not in answer:
            raise Refused(answer["refused"])
        self.token = answer["token"]

    async def open_socket(self) -> None:
        await self.close()
        self.socket = await self.session.ws_connect(
            self.link.with_path("/socket"), origin=str(self.link.origin())
        )

    async def connect(self, take_over: bool = False) -> None:
        await self.open_socket()
        await self.send({"type": "hello", "token": self.token, "window": self.window, "take_over": take_over})
        await self.receive()

    async def close(self) -> None:
        if self.socket:
            await self.socket.close()

    async def send(self, frame: Frame) -> None:
        assert self.socket
        await self.socket.send_json(frame)

    async def receive(self) -> Frame:
        """Take one frame into account. Raises Refused for a refusal, ConnectionError if the socket ends."""
        assert self.socket
        received = await self.socket.receive()
        if received.type != aiohttp.WSMsgType.TEXT:
            raise ConnectionError("The socket has closed.")
        frame = json.loads(received.data)
        if frame["type"] == "screen":
            self.screen, self.messages = frame, frame.get("chat", {}).get("messages", [])
        elif frame["type"] == "message" and frame["sequence"] == len(self.messages):
            self.messages.append(frame)
        self.on_frame(frame)
        if frame["type"] in ("refused", "denied", "elsewhere"):
            raise Refused(frame["text"])
        return frame

    async def until(self, holds: Callable[[], Any]) -> None:
        while not holds():
            await self.receive()

    async def submit(self, action: str, fields: dict[str, list[str]] | None = None) -> None:
        step = self.screen["step"]
        await self.send({"type": "submit", "step": step, "action": action, "fields": fields or {}})
        await self.until(lambda: self.screen["step"] != step)

    async def say(self, text: str, client_id: str = "") -> None:
        """Send a message, and wait until the server has confirmed it or moved on."""
        step, sequence = self.screen["step"], len(self.messages)
        await self.send(
            {
                "type": "say",
                "step": step,
                "id": client_id or secrets.token_hex(8),
                "sequence": sequence,
                "text": text,
            }
        )
        await self.until(lambda: len(self.messages) > sequence or self.screen["step"] != step)
