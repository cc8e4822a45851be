"""The loops that every web process runs beside its requests."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from functools import partial

from django.conf import settings

from studies.chat import lobby
from studies.live import clock, presence
from studies.live.bot_driver import BotDriver
from studies.live.hub import hub
from studies.live.recorder import recorder

log = logging.getLogger(__name__)

TICK_SECONDS = 0.5
CATCH_UP_SECONDS = 5

_loops: list[asyncio.Task[None]] = []


def ensure_running() -> None:
    if _loops:
        return
    hub.loop = asyncio.get_running_loop()
    jobs: list[tuple[Callable[[], Awaitable[None]], float]] = [
        (_tick, TICK_SECONDS),
        (_catch_up, CATCH_UP_SECONDS),
        (BotDriver().start_pending_turns, 0),
    ]
    if settings.REDIS_URL:
        jobs.append((partial(hub.relay, settings.REDIS_URL), 1))
    _loops.extend(asyncio.create_task(_repeat(job, pause)) for job, pause in jobs)


async def _repeat(job: Callable[[], Awaitable[None]], pause: float) -> None:
    failing = False
    while True:
        try:
            await job()
            failing = False
        except Exception:
            if not failing:
                log.exception("A background job failed and is being retried")
            failing = True
        await asyncio.sleep(pause)


async def _tick() -> None:
    # A full disk may take a heartbeat yet refuse messages. Without the beat, that counts as an outage.
    if time.monotonic() - recorder.failed_at < clock.DEAD.total_seconds():
        return
    now, known = await recorder.run(clock.beat, hub.process)
    if not known:
        # The others took this process for dead and marked its sockets as gone, so they must reconnect.
        for listeners in hub.listeners.values():
            for listener in listeners:
                listener.drop()
    hub.bot_turn.set()  # turns may have been freed by a process that died
    _, studies = await asyncio.gather(recorder.run(clock.expire, now), recorder.run(lobby.occupied_studies))
    await asyncio.gather(*(recorder.run(lobby.match, study_id) for study_id in studies))


async def _catch_up() -> None:
    connected = list(hub.listeners)
    for start in range(0, len(connected), 500):
        for participant_id, *place in await recorder.run(presence.places, connected[start : start + 500]):
            for listener in hub.listeners.get(participant_id, ()):
                listener.catch_up(*place)
