"""The loops that every web process runs beside its requests."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial

import aiohttp
from django.conf import settings

from studies.chat import lobby
from studies.live import clock, presence
from studies.live.bot_driver import BotDriver
from studies.live.failures import log_failure
from studies.live.hub import hub
from studies.live.recorder import recorder
from studies.recruiting import tasks
from studies.results.jobs import revive_running

TICK_SECONDS = 0.5
CATCH_UP_SECONDS = 5
CATCH_UP_SLICE = 250  # sockets, so that catching up holds no message back for long

Job = Callable[[], Awaitable[object]]


@asynccontextmanager
async def running() -> AsyncIterator[None]:
    hub.loop = asyncio.get_running_loop()
    await recorder.run(clock.beat, hub.process)
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar()
    ) as session:
        jobs: dict[str, tuple[Job, float]] = {
            "Keeping time": (_tick, TICK_SECONDS),
            "Catching sockets up": (_catch_up, CATCH_UP_SECONDS),
            "Starting bots' turns": (BotDriver(session).start_pending_turns, 0),
            "Scheduling recruiter syncs": (partial(recorder.run, tasks.schedule), 60),
            "Reviving jobs": (partial(recorder.run, revive_running), 60),
        }
        if settings.REDIS_URL:
            jobs["Relaying through Redis"] = (partial(hub.relay, settings.REDIS_URL), 1)
        loops = [asyncio.create_task(_repeat(name, *job)) for name, job in jobs.items()]
        yield
        for loop in loops:
            loop.cancel()


async def _repeat(name: str, job: Job, pause: float) -> None:
    while True:
        try:
            await job()
        except Exception as error:
            log_failure(name, error)
        await asyncio.sleep(pause)


async def _tick() -> None:
    # A full disk may take a heartbeat yet refuse messages. Without the beat, that counts as an outage.
    if time.monotonic() - recorder.failed_at < clock.OUTAGE.total_seconds():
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
    for start in range(0, len(connected), CATCH_UP_SLICE):
        for participant_id, *place in await recorder.run(
            presence.places, connected[start : start + CATCH_UP_SLICE]
        ):
            for listener in hub.listeners.get(participant_id, ()):
                listener.catch_up(*place)
