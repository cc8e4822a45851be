"""Fetches bots' replies, each in a task of its own, so that a slow endpoint delays no other room."""

import asyncio
import logging
import time
from contextlib import suppress

import aiohttp

from bots.endpoint import EndpointError, complete
from studies.chat import bot_turns, rooms
from studies.errors import Refusal
from studies.live.failures import log_failure
from studies.live.hub import hub
from studies.live.recorder import recorder

log = logging.getLogger(__name__)


class BotDriver:
    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session
        self._running: dict[tuple[int, int], asyncio.Task[None]] = {}

    async def start_pending_turns(self) -> None:
        await hub.bot_turn.wait()
        hub.bot_turn.clear()
        for turn in await recorder.run(bot_turns.claim, hub.process, set(self._running)):
            self._running[turn.conversation_id, turn.sequence] = asyncio.create_task(self._take(turn))

    async def _take(self, turn: bot_turns.Turn) -> None:
        try:
            await self._reply(turn)
        except Exception as error:  # the turn is still on record, and is claimed again
            log_failure("Storing a bot's reply", error)
        finally:
            del self._running[turn.conversation_id, turn.sequence]

    async def _reply(self, turn: bot_turns.Turn) -> None:
        started = time.monotonic()
        try:
            reply = await complete(self._session, turn.endpoint, turn.request, turn.seconds)
        except EndpointError as error:
            log.warning("The bot failed in conversation %d (status %s)", turn.conversation_id, error.status)
            await recorder.run(bot_turns.fail, turn, str(error))
            return
        draft = rooms.Draft(
            turn.conversation_id,
            turn.sequence % 2,
            turn.sequence,
            "bot",
            reply.text,
            reply.model,
            time.monotonic() - started,
        )
        with suppress(Refusal):  # the participant left meanwhile
            await recorder.run_together(rooms.post_messages, draft)
        if reply.model != turn.served_model:
            await recorder.run(bot_turns.note_served_model, turn.condition_id, reply.model)
