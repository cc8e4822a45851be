"""A participant's socket. It carries every screen after consent, and the chat itself."""

import asyncio
import json
import secrets
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from channels.consumer import get_handler_name
from channels.generic.websocket import AsyncWebsocketConsumer
from django.db import Error as DatabaseError

from studies.chat import rooms
from studies.errors import Refusal
from studies.live import frames, presence
from studies.live.failures import log_failure
from studies.live.hub import hub
from studies.live.recorder import recorder
from studies.path import screens

HELLO_SECONDS = 20
MAX_FRAMES_PER_SECOND = 200
TRY_AGAIN = 4013  # the browser reconnects and resends what was not confirmed

_tasks: set[asyncio.Task[None]] = set()


class ParticipantConsumer(AsyncWebsocketConsumer):
    screen: screens.Screen | None = None  # the last one sent, once the participant is known
    closed = False

    async def dispatch(self, message: dict[str, Any]) -> None:
        # Channels would hop to a thread to close old connections first; the recorder minds its own.
        await getattr(self, get_handler_name(message))(message)

    async def connect(self) -> None:
        self.name = secrets.token_hex(16)
        self.sending = asyncio.Lock()  # keeps screens and messages in order
        self.second, self.frames_in_second = 0, 0
        self.hello_timer = asyncio.get_running_loop().call_later(HELLO_SECONDS, self.drop)
        await self.accept()

    async def disconnect(self, code: int) -> None:
        self.closed = True
        self.hello_timer.cancel()
        if self.screen:
            hub.forget(self.screen.participant_id, self)
            self._start(self._record_departure())

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        if self.closed:
            return
        second = int(time.monotonic())
        self.frames_in_second = self.frames_in_second + 1 if second == self.second else 1
        self.second = second
        if self.frames_in_second > MAX_FRAMES_PER_SECOND:
            await self._end("refused", "Too many requests at once.")
        else:
            await self._guarded(self._handle(bytes_data or (text_data or "").encode()))

    async def _handle(self, data: bytes) -> None:
        frame, screen = frames.parse(data), self.screen
        match frame:
            case frames.Hello() if screen is None:
                await self._greet(frame)
            case frames.Say() if screen:
                await self._say(frame, screen)
            case frames.Submit() if screen:
                await recorder.run_together(presence.act, (self.socket, frame))
            case frames.Signal() if screen:
                await recorder.run(presence.count_signal, screen.participant_id, frame.counter)
            case frames.Ping():
                await self._send({"type": "pong"})
            case _:
                raise Refusal("That request was not expected.")

    async def _greet(self, hello: frames.Hello) -> None:
        self.hello_timer.cancel()
        screen = await recorder.run_together(presence.greet, (self.name, hello))
        self.socket = presence.Socket(screen.participant_id, self.name)
        hub.listeners[screen.participant_id].add(self)
        async with self.sending:
            await self._show(screen)

    async def _say(self, frame: frames.Say, screen: screens.Screen) -> None:
        if screen.chat is None or frame.step != screen.step:
            raise Refusal("This conversation is over.")
        draft = rooms.Draft(
            screen.chat.conversation_id, screen.chat.side, frame.sequence, frame.id, frame.text
        )
        if not await recorder.run_together(rooms.post_messages, draft):
            await self._refresh()  # a resend: the screen shows that it is already stored

    def notify(self, message: dict[str, Any] | None) -> None:
        self._start(self._refresh() if message is None else self._pass_on(message))

    def catch_up(self, socket: str, step: int, length: int | None) -> None:
        screen = self.screen
        if screen and (
            socket != self.name or step > screen.step or (screen.chat and (length or 0) > screen.chat.known)
        ):
            self.notify(None)

    def drop(self) -> None:
        self._start(self.close(TRY_AGAIN))

    async def _refresh(self) -> None:
        async with self.sending:
            if not self.closed:
                await self._show(await recorder.run_together(presence.look, self.socket))

    async def _show(self, screen: screens.Screen) -> None:
        self.screen = screen
        await self._send(screen.frame)
        screen.frame = {}  # thousands of sockets need not each keep a page
        if screen.chat and screen.chat.held:
            self.notify(screen.chat.held)

    async def _pass_on(self, message: dict[str, Any]) -> None:
        if message["delay"] > 0:
            if chat := self._chat_of(message):
                chat.known = max(chat.known, message["frame"]["sequence"] + 1)
            await asyncio.sleep(message["delay"])
        sequence = message["frame"]["sequence"]
        async with self.sending:
            chat = self._chat_of(message)
            if chat is None or sequence < chat.sent:
                return
            if sequence == chat.sent:
                chat.sent += 1
                chat.known = max(chat.known, chat.sent)
                await self._send(message["frame"])
                return
        await self._refresh()  # an earlier event was lost

    def _chat_of(self, message: dict[str, Any]) -> screens.Chat | None:
        chat = self.screen and self.screen.chat
        return chat if chat and chat.conversation_id == message["conversation"] else None

    async def _record_departure(self) -> None:
        # Until this is stored, the lobby would pair somebody with a closed window.
        while True:
            try:
                return await recorder.run_together(presence.disconnect, self.socket)
            except DatabaseError:
                await asyncio.sleep(1)

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(self._guarded(work))
        _tasks.add(task)
        task.add_done_callback(_tasks.discard)

    async def _guarded(self, work: Coroutine[Any, Any, None]) -> None:
        try:
            await work
        except presence.OpenElsewhere as refusal:
            await self._end("elsewhere", str(refusal))
        except Refusal as refusal:
            if self.screen:
                await self._send({"type": "refused", "text": str(refusal), "fields": refusal.fields})
            else:
                await self._end("denied", str(refusal))
        except Exception as error:
            log_failure("Serving a socket", error)
            await self.close(TRY_AGAIN)

    async def _end(self, kind: str, text: str) -> None:
        await self._send({"type": kind, "text": text})
        await self.close()

    async def _send(self, frame: dict[str, Any]) -> None:
        if not self.closed:
            with suppress(OSError):  # the browser has just gone
                await self.send(json.dumps(frame))

    async def close(self, code: int | None = None, reason: str | None = None) -> None:
        if not self.closed:
            self.closed = True
            with suppress(OSError):
                await super().close(code, reason)
