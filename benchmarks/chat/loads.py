"""The loads on evalsite. Everybody enters by the link and speaks the browser's protocol."""

import asyncio
import os
import random
import sys
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import aiohttp
from aiohttp import web
from asgiref.sync import sync_to_async
from django.conf import settings

from benchmarks.chat import otree, relay
from benchmarks.deployment import Deployment
from studies.exchange import importing, readers
from studies.models import Message, Seat, Study
from studies.models.jobs import Job
from studies.rehearsal import stand_in
from studies.rehearsal.visitor import Visitor
from studies.results import jobs
from tests.cast import make_study

ENDLESS = {
    "turns": 100_000,
    "target": 100_000,
    "admission_cap": 100_000,
    "message_seconds": 3600,
    "opener": "lead",
}
BOT_SECONDS = 2


def _session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))


async def _enter(visitor: Visitor) -> None:
    await visitor.join()
    await visitor.connect()
    await visitor.submit("ready")


@asynccontextmanager
async def _seated(
    site: Deployment, people: int, condition: str, **fields: Any
) -> AsyncIterator[tuple[Study, list[Visitor]]]:
    study = await sync_to_async(make_study)(condition, slug=f"load-{time.time_ns()}", **ENDLESS, **fields)
    door = asyncio.Semaphore(100)

    async def seat(visitor: Visitor) -> None:
        async with door:
            await _enter(visitor)
        await visitor.until(lambda: visitor.stage == "chat")
        visitor.start_listening()

    async with _session() as session:
        visitors = [_Listener(session, site.url + study.get_absolute_url()) for _ in range(people)]
        await asyncio.gather(*map(seat, visitors))
        yield study, visitors
        await asyncio.gather(*(visitor.close() for visitor in visitors))


class _Listener(Visitor):
    """Reads its socket all the time, as a browser does, and so answers the server's pings."""

    def start_listening(self) -> None:
        self.arrived = asyncio.Event()
        self.reader = asyncio.create_task(self._read())

    async def _read(self) -> None:
        while True:
            await self.receive()
            self.arrived.set()

    async def close(self) -> None:
        if hasattr(self, "reader"):
            self.reader.cancel()
        await super().close()

    async def exchange(self, expecting: int, *readers: "_Listener") -> None:
        sequence = len(self.messages)
        await self.send(
            {
                "type": "say",
                "step": self.screen["step"],
                "id": str(sequence),
                "sequence": sequence,
                "text": relay.TEXT,
            }
        )
        for reader in readers:
            while len(reader.messages) < sequence + expecting:
                reader.arrived.clear()
                await reader.arrived.wait()


@asynccontextmanager
async def _human_rooms(site: Deployment, count: int) -> AsyncIterator[list[relay.Exchange]]:
    async with _seated(site, 2 * count, "human") as (study, visitors):
        by_key = {visitor.token.partition(".")[0]: visitor for visitor in visitors}
        seats = Seat.objects.filter(conversation__study=study).values_list("participant__key", flat=True)
        ordered = [by_key[key] async for key in seats]

        def room(pair: list[_Listener]) -> relay.Exchange:
            return lambda: pair[len(pair[0].messages) % 2].exchange(1, *pair)

        yield [room(ordered[index : index + 2]) for index in range(0, len(ordered), 2)]
        shown = sum(len(visitor.messages) for visitor in visitors) // 2
        assert await Message.objects.filter(conversation__study=study).acount() == shown


async def flat_out(site: Deployment) -> dict[str, Any]:
    async with _human_rooms(site, 50) as rooms:
        ours = await relay.run(rooms, seconds=10)
    async with _session() as session, otree.rooms(session, 50) as rooms:
        theirs = await relay.run(rooms, seconds=10)
    return {
        "evalsite": ours,
        "otree": theirs,
        "ratio": round(ours["messages_per_second"] / theirs["messages_per_second"], 2),
    }


async def crowd(site: Deployment) -> dict[str, Any]:
    """2,000 rooms, first alone and then while another study is fitted and exported, over and over."""
    rated = await sync_to_async(_rated_study)()
    async with _human_rooms(site, 2000) as rooms:
        result: dict[str, Any] = await relay.run(rooms, seconds=25, interval=5)
        result["memory_mb"] = round(site.processes("evalsite.web")[0].memory_info().rss / 1e6)
        if rated:
            await sync_to_async(_queue_fits_and_exports)(rated)
            result["beside_jobs"] = await relay.run(rooms, seconds=30, interval=5)
            started = rated.jobs.exclude(state=Job.State.QUEUED).order_by("pk")
            result["jobs"] = [f"{job.function.rpartition(':')[2]} {job.state}" async for job in started]
            await rated.jobs.all().adelete()  # or they would run beside the next load
    return result


def _rated_study() -> Study | None:
    if not (data := os.environ.get("EVALSITE_TEST_DATA")):
        print("No fit or export runs beside the chats: EVALSITE_TEST_DATA is not set.", file=sys.stderr)
        return None
    study = make_study(slug="rated")
    importing.store(study, readers.read([Path(data, "see2019/evaluation_logs")]))
    return study


def _queue_fits_and_exports(study: Study) -> None:
    for _ in range(20):
        for function in (jobs.EXPORT, jobs.RESULTS):
            jobs.run.enqueue(study.jobs.create(function=function, arguments={"simulated": False}).pk)


async def bots(site: Deployment) -> dict[str, Any]:
    async def reply(request: web.Request) -> web.Response:
        hung = (await request.json())["model"] == "model-hung"
        await asyncio.sleep(3600 if hung else BOT_SECONDS)
        return stand_in.completion(relay.TEXT)

    with stand_in.serving(reply) as url:
        async with (
            _seated(site, 100, "hung", url=url) as (_, stuck),
            _seated(site, 1000, "slow", url=url) as (_, visitors),
        ):
            await asyncio.gather(*(visitor.exchange(1, visitor) for visitor in stuck))
            result = await relay.run(
                [lambda one=one: one.exchange(2, one) for one in visitors], seconds=25, interval=5
            )
    return {f"added_{name}": round(result[name] - 1000 * BOT_SECONDS, 1) for name in ("p50_ms", "p99_ms")}


async def arrivals(site: Deployment) -> dict[str, Any]:
    """500 people with empty caches, each pressing every button the moment that it shows."""

    async def reply(request: web.Request) -> web.Response:
        return stand_in.completion(relay.TEXT)

    assets = [
        f"{site.url}/static/participant/{path.name}"
        for path in (settings.STATICFILES_DIRS[0] / "participant").iterdir()
    ]
    waits: dict[str, list[float]] = {"consent": [], "instructions": [], "lobby": []}

    async def fetch(session: aiohttp.ClientSession, url: str) -> None:
        async with session.get(url, raise_for_status=True) as response:
            await response.read()

    async def arrive(link: str, delay: float) -> None:
        await asyncio.sleep(delay)
        async with _session() as session:
            visitor, marks = Visitor(session, link), [start + delay]
            await visitor.open_page()
            await asyncio.gather(*(fetch(session, url) for url in assets))
            marks.append(time.perf_counter())
            await visitor.choose()
            await visitor.connect()
            marks.append(time.perf_counter())
            await visitor.submit("ready")
            marks.append(time.perf_counter())
            for page, before, after in zip(waits, marks, marks[1:], strict=False):
                waits[page].append(1000 * (after - before))
            await visitor.until(lambda: visitor.stage == "chat")

    with stand_in.serving(reply) as url:
        study = await sync_to_async(make_study)(
            "a", "b", "c", "human", slug="arrivals", url=url, target=200, lobby_seconds=3, pairing_seconds=10
        )
        rng, start = random.Random(0), time.perf_counter()
        async with asyncio.timeout(90):
            await asyncio.gather(
                *(arrive(site.url + study.get_absolute_url(), rng.uniform(0, 5)) for _ in range(500))
            )
    seats = Seat.objects.filter(conversation__study=study).exclude(participant=None)
    assert len({seat.participant_id async for seat in seats}) == await seats.acount() == 500
    people = Counter([name async for name in seats.values_list("conversation__condition__name", flat=True)])
    return {
        "p95_ms": {page: round(relay.percentile(values, 95)) for page, values in waits.items()},
        "people": people,
    }
