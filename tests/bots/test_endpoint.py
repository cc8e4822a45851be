import asyncio
import time
from email.utils import formatdate

import aiohttp
import pytest
from aiohttp import web

from bots.endpoint import ATTEMPTS, Endpoint, EndpointError, Request, complete
from studies.rehearsal.stand_in import completion

HELLO = Request("model", [(False, "hello")], prompt="Be brief.")
AT_ONCE = {"Retry-After": "0"}


async def ask(bot, *responses, request=HELLO, seconds=20, **endpoint):
    """Each response is a function, since one cannot be sent twice; the last one repeats."""

    async def reply(body):
        return responses[min(len(bot.requests), len(responses)) - 1]()

    if responses:
        bot.reply = reply
    async with aiohttp.ClientSession() as session:
        return await complete(session, Endpoint(bot.url, **endpoint), request, seconds)


async def test_roles_alternate_and_start_with_the_user(bot):
    turns = [(True, "hi"), (False, "one"), (False, "two")]
    await ask(bot, request=Request("model", turns, prompt="Be brief."))
    await ask(bot, request=Request("model", turns, prompt="Be brief."), fold_system=True)
    plain, folded = ([(m["role"], m["content"]) for m in body["messages"]] for body in bot.requests)
    assert [role for role, _ in plain] == ["system", "user", "assistant", "user"]
    assert plain[-1][1] == "one\n\ntwo"
    assert [role for role, _ in folded] == ["user", "assistant", "user"]
    assert folded[0][1].startswith("Be brief.")


async def test_only_the_configured_fields_are_sent(bot):
    request = Request("model", [(False, "hi")], persona=["I knit."], max_tokens=50)
    await ask(
        bot,
        request=request,
        cap_field="max_completion_tokens",
        extra_body={"reasoning_effort": "none", "stream": True},
    )
    del bot.requests[0]["messages"]
    assert bot.requests == [
        {"model": "model", "max_completion_tokens": 50, "reasoning_effort": "none", "stream": False}
    ]


@pytest.mark.parametrize(
    "content", ["<think>a\nb</think> Hi!", "secret</think>\nHi!", "Hi! <think>never closed"]
)
async def test_reasoning_is_never_shown(bot, content):
    assert (await ask(bot, lambda: completion(content, "served-1"))).text == "Hi!"


@pytest.mark.parametrize(
    "failure",
    [
        lambda: web.Response(status=429, headers={"retry-after-ms": "1"}),
        lambda: web.Response(status=503, headers={"Retry-After": formatdate(time.time() - 5, usegmt=True)}),
        lambda: web.json_response({"error": {"message": "after a 200"}}, headers=AT_ONCE),
        lambda: web.json_response({"choices": []}, headers=AT_ONCE),
        lambda: web.Response(body=b"\xff<html>", headers=AT_ONCE),
        lambda: completion(None),
        lambda: completion("broke o", finish_reason=None),
    ],
)
async def test_a_passing_failure_is_retried(bot, failure):
    assert (await ask(bot, failure, lambda: completion("Hi!"))).text == "Hi!"
    assert len(bot.requests) == 2


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        (
            lambda: web.json_response({"object": "error", "message": "bad key sk-123"}, status=401),
            r"bad key \[key\]",
        ),
        (
            lambda: web.json_response({"error": {"code": "insufficient_quota"}}, status=429),
            "insufficient_quota",
        ),
        (lambda: web.Response(status=429, headers={"Retry-After": "600"}), "429"),
        (lambda: web.Response(status=307, headers={"Location": "/elsewhere"}), "307"),
        (lambda: completion("Sorry", finish_reason="content_filter"), "filtered"),
        (lambda: completion("<think>still thinking", finish_reason="length"), "length cap"),
        (lambda: completion("x" * 2_000_000), "larger than"),
    ],
)
async def test_a_lasting_failure_is_not(bot, failure, cause):
    with pytest.raises(EndpointError, match=cause):
        await ask(bot, failure, key="sk-123")
    assert len(bot.requests) == 1


async def test_retries_are_bounded_in_number_and_time(bot):
    with pytest.raises(EndpointError, match="500"):
        await ask(bot, lambda: web.Response(status=500, headers=AT_ONCE))
    assert len(bot.requests) == ATTEMPTS
    bot.reply = lambda body: asyncio.sleep(3600)
    with pytest.raises(EndpointError, match="No answer"):
        await ask(bot, seconds=0.2)


@pytest.mark.parametrize("applies_controls", [False, True])
async def test_controls_are_never_ignored_silently(bot, applies_controls):
    with pytest.raises(EndpointError, match="controls"):
        await ask(
            bot, request=Request("model", [], controls={"beam_size": 2}), applies_controls=applies_controls
        )
