"""Tells sockets, in this process and in others, about what has been committed.

Delivery is a courtesy: a socket that misses an event is caught up from the database within seconds.
"""

import asyncio
import json
import secrets
from collections import defaultdict
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

from django.db import transaction

# A participant's id, with a message for them or None for "your screen has changed".
Event = tuple[int, dict[str, Any] | None]
_CHANNEL = "evalsite.events"


class Listener(Protocol):
    def notify(self, message: dict[str, Any] | None) -> None: ...
    def catch_up(self, socket: str, step: int, length: int | None) -> None: ...
    def drop(self) -> None: ...


class Hub:
    def __init__(self) -> None:
        self.process = secrets.token_hex(16)
        self.listeners: dict[int, set[Listener]] = defaultdict(set)
        self.loop: asyncio.AbstractEventLoop | None = None  # set in web processes only
        self.bot_turn = asyncio.Event()
        self._outgoing: asyncio.Queue[list[Event]] | None = None

    def announce(self, events: list[Event], bot_turn: bool = False) -> None:
        """Deliver these once the current transaction commits."""
        if self.loop:
            transaction.on_commit(partial(self.loop.call_soon_threadsafe, self._committed, events, bot_turn))

    def forget(self, participant_id: int, listener: Listener) -> None:
        self.listeners[participant_id].discard(listener)
        if not self.listeners[participant_id]:
            del self.listeners[participant_id]

    def _committed(self, events: list[Event], bot_turn: bool) -> None:
        if bot_turn:
            self.bot_turn.set()
        self._deliver(events)
        if self._outgoing and events:
            with suppress(asyncio.QueueFull):
                self._outgoing.put_nowait(events)

    def _deliver(self, events: list[Event]) -> None:
        for participant_id, message in events:
            for listener in self.listeners.get(participant_id, ()):
                listener.notify(message)

    async def relay(self, url: str) -> None:
        """Exchange events with the other web processes through Redis, until its connection breaks."""
        from redis.asyncio import Redis

        async with (
            Redis.from_url(url, socket_timeout=None, socket_keepalive=True) as redis,
            redis.pubsub(ignore_subscribe_messages=True) as incoming,
        ):

            async def publish(outgoing: asyncio.Queue[list[Event]]) -> None:
                while True:
                    events = list(await outgoing.get())
                    while not outgoing.empty():
                        events += outgoing.get_nowait()
                    await redis.publish(_CHANNEL, json.dumps([self.process, events]))

            await incoming.subscribe(_CHANNEL)
            self._outgoing = asyncio.Queue(1000)
            try:
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(publish(self._outgoing))
                    async for item in incoming.listen():
                        process, events = json.loads(item["data"])
                        if process != self.process:
                            self._deliver(events)
            finally:
                self._outgoing = None


hub = Hub()
