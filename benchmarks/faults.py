"""Breaks a running site in many ways while a crowd chats and rates, then checks that nothing was lost.

python -m benchmarks.faults [--postgres] [--short]
"""

import asyncio
import json
import subprocess
import sys
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from itertools import pairwise
from typing import Any

import aiohttp
import click
import psutil
from aiohttp import web
from asgiref.sync import async_to_sync

from benchmarks.deployment import Deployment, serving, throwaway_home
from benchmarks.services import Postgres, Service, services
from studies.rehearsal import stand_in


class Endpoint:
    mood = "well"

    async def reply(self, request: web.Request) -> web.Response:
        await asyncio.sleep(3600 if self.mood == "hangs" else 0.1)
        if self.mood == "throttles":
            return web.Response(status=429, headers={"Retry-After": "1"})
        if self.mood == "babbles":
            return web.Response(body=b"\xff<html>Bad gateway")
        return stand_in.completion(f"Reply number {len((await request.json())['messages'])} is here.")


class Faults:
    def __init__(
        self,
        site: Deployment,
        endpoint: Endpoint,
        others: tuple[Service, ...],
        actors: list[Any],
        seconds: float,
    ) -> None:
        self.site, self.endpoint, self.others, self.actors, self.seconds = (
            site,
            endpoint,
            others,
            actors,
            seconds,
        )

    def all(self) -> dict[str, Callable[[], Awaitable[None]]]:
        return {
            "web process killed": lambda: self.kill("evalsite.web"),
            "sockets cut": self.cut_sockets,
            "task worker killed": lambda: self.kill("db_worker"),
            "model server killed": lambda: self.kill("bots"),
            **{
                f"endpoint {mood}": lambda mood=mood: self.upset(mood)
                for mood in ("hangs", "throttles", "babbles")
            },
            **{
                f"{type(service).__name__} restarted": lambda service=service: self.restart(service)
                for service in self.others
            },
            "database out of room": self.cap_files,
        }

    async def kill(self, name: str) -> None:
        self.site.processes(name)[0].kill()
        await asyncio.sleep(self.seconds)

    async def cut_sockets(self) -> None:
        for actor in self.actors:
            if actor.visitor.socket and (connection := actor.visitor.socket._conn) and connection.transport:
                connection.transport.abort()

    async def upset(self, mood: str) -> None:
        self.endpoint.mood = mood
        await asyncio.sleep(self.seconds)
        self.endpoint.mood = "well"

    async def restart(self, service: Service) -> None:
        await asyncio.to_thread(service.kill)
        await asyncio.sleep(self.seconds)
        await asyncio.to_thread(service.start)

    async def cap_files(self) -> None:
        """A size limit on the files of the processes that write the database. The disk is never filled."""
        database = next((service for service in self.others if isinstance(service, Postgres)), None)
        writers = (
            psutil.Process(database.process.pid).children()
            if database
            else self.site.processes("evalsite.web")
        )
        for limit in ("4096", "unlimited"):
            for writer in writers:  # as their own user; one that has ended meanwhile needs no limit
                command = ["prlimit", f"--pid={writer.pid}", f"--fsize={limit}:"]
                subprocess.run(
                    command, user=database.user if database else None, check=not database, capture_output=True
                )
            await asyncio.sleep(self.seconds)


async def endure(
    site: Deployment, link: str, people: int, endpoint: Endpoint, others: tuple[Service, ...], seconds: float
) -> tuple[list[Any], dict[str, int]]:
    from studies.rehearsal.actor import Habits
    from studies.rehearsal.run import cast

    async with (
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session,
        asyncio.timeout(500),
    ):
        actors = cast(session, link, people, Habits(leave=0, think_seconds=seconds), seed=1)
        crowd = asyncio.gather(*(actor.take_part() for actor in actors))
        inside = {}
        for name, fault in Faults(site, endpoint, others, actors, seconds).all().items():
            # Each fault meets a site that is at work again after the last.
            before = sum(len(shown) for actor in actors for shown in actor.chats.values())
            while (
                not crowd.done()
                and sum(len(shown) for actor in actors for shown in actor.chats.values())
                < before + people // 4
            ):
                await asyncio.sleep(0.1)
            inside[name] = sum(actor.visitor.stage != "done" for actor in actors)
            print(f"{name}, with {inside[name]} inside", file=sys.stderr)
            await fault()
        await crowd
    return actors, inside


def broken_rules(study: Any) -> list[str]:
    from studies.models import Seat

    held = Counter(study.conversations.exclude(state="abandoned").values_list("condition", flat=True))
    stays = list(
        Seat.objects.exclude(participant=None)
        .order_by("participant", "pk")
        .values_list("participant", "conversation__started_at", "conversation__ended_at")
    )
    rules = {
        "no quota is overrun": all(
            held[condition.pk] <= condition.wanted for condition in study.conditions.all()
        ),
        "nobody sits in two rooms": all(
            one[0] != then[0] or one[2] <= then[1] for one, then in pairwise(stays)
        ),
        "no seat is left occupied": not Seat.objects.filter(occupied=True).exists(),
        "everybody finished or is owed their time": all(
            person.payable for person in study.participants.all()
        ),
    }
    return [rule for rule, holds in rules.items() if not holds]


@click.command()
@click.option(
    "--postgres", is_flag=True, help="Two web processes on PostgreSQL and Redis, not one on SQLite."
)
@click.option("--short", is_flag=True, help="20 participants and no local model, not 200 with one.")
def main(postgres: bool, short: bool) -> None:
    people, endpoint = 20 if short else 200, Endpoint()
    with throwaway_home(), ExitStack() as stack:
        others = stack.enter_context(services()) if postgres else ()
        site = stack.enter_context(serving(f"--workers={2 if postgres else 1}", "--task-workers=1"))
        from django.db import connection

        from bots.cli import DEFAULT_MODEL
        from studies.models import Endpoint as EndpointRow
        from studies.rehearsal.audit import audit
        from tests.cast import make_study

        url = stack.enter_context(stand_in.serving(endpoint.reply))
        # Just enough places for everybody, so that the quotas bind.
        study = make_study(
            "a",
            "b",
            "human",
            url=url,
            per_participant=2,
            target=-(-2 * people // 3),
            pairing_seconds=3,
            lobby_seconds=0,
            turns=8,
        )
        EndpointRow.objects.update(timeout_seconds=2)
        if not short:
            study.conditions.create(
                name="local", model=DEFAULT_MODEL, preset="greedy", max_tokens=6, target=4
            )
        actors, inside = async_to_sync(endure)(
            site, site.url + study.get_absolute_url(), people, endpoint, others, 0.7 if short else 3
        )
        connection.close()  # it may date from before a restart
        counts, broken = audit(actors), broken_rules(study)
    print(counts)
    print(
        json.dumps(
            {"inside_at_each_fault": inside, "lost": counts.lost, "doubled": counts.doubled, "broken": broken}
        )
    )
    sys.exit(0 if counts.ok and not broken and all(inside.values()) else 1)


if __name__ == "__main__":
    main()
