"""Sends simulated participants through a running site."""

import asyncio
import random
from collections.abc import Callable

import aiohttp
from asgiref.sync import async_to_sync, sync_to_async
from django.db import Error as DatabaseError
from django.db import connection

from studies.models import Sheet, Study
from studies.path import tokens
from studies.questionnaires.sheets import correct_answers
from studies.rehearsal.actor import Actor, Habits
from studies.rehearsal.audit import Counts, audit
from studies.rehearsal.visitor import Visitor

AT_ONCE = 20


def rehearse(
    study: Study, participants: int, url: str, progress: Callable[[int], object] = lambda ended: None
) -> Counts:
    """`url` is the site's root. `progress` gets the number of participants who have ended."""
    link = f"{url.rstrip('/')}{study.get_absolute_url()}?rehearsal={tokens.rehearsal_pass(study)}"
    seed, places = study.seed + study.participants.count(), asyncio.Semaphore(AT_ONCE)

    async def play(actor: Actor) -> None:
        async with places:
            await actor.take_part()

    async def perform() -> list[Actor]:
        async with aiohttp.ClientSession() as session:
            actors = cast(session, link, participants, Habits(), seed)
            for ended, playing in enumerate(asyncio.as_completed([play(actor) for actor in actors]), 1):
                await playing
                await sync_to_async(progress)(ended)
        return actors

    return audit(async_to_sync(perform)())


def cast(
    session: aiohttp.ClientSession, link: str, participants: int, habits: Habits, seed: int
) -> list[Actor]:
    crib = sync_to_async(_crib)
    return [
        Actor(Visitor(session, link), random.Random(f"{seed}:{number}"), habits, crib)
        for number in range(participants)
    ]


def _crib(token: str) -> dict[str, list[str]]:
    """Nothing that a browser receives tells which answers are right, so these come from the record."""
    try:
        sheet = Sheet.objects.filter(participant=tokens.participant_for(token), submitted_at=None).first()
        return correct_answers(sheet) if sheet else {}
    except DatabaseError as error:
        connection.close()
        raise ConnectionError from error
