"""Talking to a study's bots outside any conversation, with the request that a real one would send."""

import asyncio
import hashlib
import json
from dataclasses import asdict

import aiohttp
from asgiref.sync import async_to_sync
from django.conf import settings

from bots import endpoint as client
from studies.chat import personas
from studies.chat.rules import Rules, address_of, fill_prompt
from studies.models import Condition, Study

SECONDS = 120  # a local model is loaded by its first request
AT_ONCE = 4
GREETING = "Hello! How are you today?"

Call = tuple[client.Endpoint, client.Request]


def bots_of(study: Study) -> list[Condition]:
    return list(study.conditions.filter(partner=Condition.Partner.BOT).select_related("endpoint"))


def running_bots(study: Study) -> list[Condition]:
    """Those that participants can meet."""
    return [bot for bot in bots_of(study) if not bot.paused and study.kind == Study.Kind.CHAT]


def _sample_role(study: Study) -> tuple[str, str]:
    """The persona and the brief that a bot gets when it is tried."""
    scenario = study.scenarios.first()
    return personas.deal(study, 0, 0), scenario.partner_brief if scenario else ""


def prompt_of(condition: Condition) -> str:
    return _call(condition, [], *_sample_role(condition.study))[1].prompt


def _call(condition: Condition, turns: list[tuple[bool, str]], persona: str = "", brief: str = "") -> Call:
    study = condition.study
    prompt = fill_prompt(condition.prompt, persona, brief, study.max_words)
    return address_of(condition.endpoint), Rules.of(study, condition).request(prompt, persona, turns)


@async_to_sync
async def ask_all(
    calls: list[Call], seconds: float, **retrying: int
) -> list[client.Reply | client.EndpointError]:
    room = asyncio.Semaphore(AT_ONCE)

    async def ask(endpoint: client.Endpoint, request: client.Request) -> client.Reply | client.EndpointError:
        if not endpoint.url and not settings.MODEL_SERVER_URL:
            text = "It has no endpoint, and this site runs no model server of its own."
            return client.EndpointError(text, retry=False)
        try:
            async with room:
                return await client.complete(session, endpoint, request, seconds, **retrying)
        except client.EndpointError as error:
            return error

    async with aiohttp.ClientSession() as session:
        return await asyncio.gather(*(ask(*call) for call in calls))


def reply_to(condition: Condition, turns: list[tuple[bool, str]]) -> client.Reply | client.EndpointError:
    return ask_all([_call(condition, turns, *_sample_role(condition.study))], SECONDS, attempts=1)[0]


def fingerprint(condition: Condition) -> str:
    """Changes with any setting that could decide whether the bot answers."""
    described = json.dumps([asdict(part) for part in _call(condition, [])], sort_keys=True)
    return hashlib.sha256(described.encode()).hexdigest()


def greet_bots(study: Study) -> None:
    """Greet every running bot, and keep the outcome for the checklist."""
    bots, role = running_bots(study), _sample_role(study)
    replies = ask_all([_call(bot, [(False, GREETING)], *role) for bot in bots], SECONDS, attempts=1)
    for bot, reply in zip(bots, replies, strict=True):
        error = str(reply) if isinstance(reply, Exception) else ""
        Condition.objects.filter(pk=bot.pk).update(tested=fingerprint(bot), test_error=error)
