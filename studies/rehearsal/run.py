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
    return audit(
        async_to_sync(perform)(
            link, participants, AT_ONCE, Habits(), study.seed + study.participants.count(), progress
        )
    )


async def perform(
    link: str,
    participants: int,
    at_once: int,
    habits: Habits,
    seed: int,
    progress: Callable[[int], object] = lambda ended: None,
) -> list[Actor]:
    places, ended = asyncio.Semaphore(at_once), 0

    async def play(actor: Actor) -> None:
        nonlocal ended
        async with places:
            await actor.take_part()
        ended += 1
        await sync_to_async(progress)(ended)

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        actors = [
            Actor(Visitor(session, link), random.Random(f"{seed}:{number}"), habits, sync_to_async(_crib))
            for number in range(participants)
        ]
        await asyncio.gather(*map(play, actors))
    return actors


def _crib(token: str) -> dict[str, list[str]]:
    """Nothing that a browser receives tells which answers are right, so these come from the record."""
    try:
        sheet = Sheet.objects.filter(participant=tokens.participant_for(token), submitted_at=None).first()
        return correct_answers(sheet) if sheet else {}
    except DatabaseError as error:
        connection.close()
        raise ConnectionError from error
