import asyncio
import re
import subprocess
import sys

import aiohttp
import pytest
from asgiref.sync import async_to_sync

from studies.models import Message, Question, Rating
from studies.path import tokens
from studies.rehearsal.actor import Habits
from studies.rehearsal.audit import audit
from studies.rehearsal.run import cast
from tests.cast import make_study
from tests.site import site_environment


def test_the_command_rehearses_a_draft_apart_from_real_data(transactional_db, bot):
    study = make_study(
        "a",
        "b",
        "human",
        url=bot.url,
        status="draft",
        target=1,
        per_participant=2,
        turns=2,
        pairing_seconds=1,
    )
    Question.objects.create(
        study=study, questionnaire="check", key="rule", text="?", options="A\nB\nC", correct=1
    )
    command = [sys.executable, "-m", "evalsite", "study", "rehearse", study.slug, "--participants", "8"]
    run = subprocess.run(command, env=site_environment(), capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    counts = rf"8 participants \(.*finished.*\), {Message.objects.count()} messages, "
    counts += rf"{Rating.objects.count()} ratings, \d+ reconnects, 0 lost, 0 doubled"
    assert re.fullmatch(counts, run.stdout.splitlines()[-1])
    assert "screened out" not in run.stdout
    assert not study.participants.filter(simulated=False).exists()
    assert not study.conversations.filter(simulated=False).exists()


@pytest.fixture
def actors(site, bot):
    study = make_study("a", url=bot.url, turns=2)

    async def perform():
        async with aiohttp.ClientSession() as session:
            link = f"{site.link(study)}?rehearsal={tokens.rehearsal_pass(study)}"
            people = cast(session, link, 3, Habits(leave=0, reconnect=0.5), seed=0)
            await asyncio.gather(*(actor.take_part() for actor in people))
        return people

    return async_to_sync(perform)()


def test_the_audit_notices_what_is_lost_or_doubled(actors):
    counts = audit(actors)
    assert (counts.ok, counts.messages, counts.ratings) == (True, 12, 27)
    assert counts.reconnects > 0

    Rating.objects.filter(pk=Rating.objects.first().pk).update(score=99)
    Message.objects.filter(pk=Message.objects.last().pk).delete()
    repeated = Message.objects.exclude(client_id="bot").first()
    repeated.pk, repeated.sequence = None, repeated.sequence + 4
    repeated.save()
    counts = audit(actors)
    assert (counts.ok, counts.lost, counts.doubled) == (False, 2, 2)
