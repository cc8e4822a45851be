"""The protocol, over real sockets to a real web process."""

import asyncio
import json
from contextlib import suppress

import aiohttp
import pytest
from aiohttp import web
from django.core import serializers

from studies.models import Conversation, Message, Participant, Rating, Sheet
from studies.rehearsal.visitor import Refused, Visitor
from tests.cast import make_study
from tests.site import Site

ANSWERS = {f"q{index}": ["1"] for index in range(9)}


@pytest.fixture
async def session():
    async with aiohttp.ClientSession() as client:
        yield client


async def enter(session, site, study, stage="chat"):
    visitor = Visitor(session, site.link(study))
    await visitor.join()
    await visitor.connect()
    if stage != "briefing":
        await visitor.submit("ready")
        await visitor.until(lambda: visitor.stage in (stage, "chat"))
    return visitor


async def chat(visitor):
    while visitor.stage in ("lobby", "chat"):
        await (visitor.say("one two three") if visitor.my_turn else visitor.receive())


def record():
    return serializers.serialize(
        "json",
        [
            row
            for model in (Participant, Conversation, Message, Sheet, Rating)
            for row in model.objects.order_by("pk")
        ],
    )


async def assert_refused(visitor, frame, words):
    before = record()
    await (visitor.socket.send_str(frame) if isinstance(frame, str) else visitor.send(frame))
    with pytest.raises(Refused, match=words):
        await visitor.until(lambda: False)
    assert record() == before


async def test_bad_frames_are_refused_and_change_nothing(site, bot, session):
    visitor = await enter(session, site, make_study("a", url=bot.url, opener="lead", turns=1))
    step = visitor.screen["step"]
    say = {"type": "say", "step": step, "id": "a", "sequence": 0, "text": "one two three"}
    for frame, words in [
        ("{not json", "not understood"),
        ("[" * 50_000, "not understood"),
        (json.dumps(say | {"text": "half \ud800 a pair"}), "not understood"),
        (say | {"text": "a b \0"}, "not understood"),
        (say | {"text": 5}, "not understood"),
        (say | {"side": 1}, "not understood"),
        (say | {"text": "word " * 30_000}, "too long"),
        (say | {"text": "two words"}, "at least 3"),
        (say | {"text": "word " * 21}, "at most 20"),
        (say | {"sequence": 1}, "not your turn"),
        ({"type": "submit", "step": step, "action": "answer", "fields": ANSWERS}, "cannot be done"),
        ({"type": "hello", "token": visitor.token, "window": "w"}, "not expected"),
    ]:
        await assert_refused(visitor, frame, words)

    await chat(visitor)
    submit = {"type": "submit", "step": visitor.screen["step"], "action": "answer"}
    for wrong in (
        {"q0": ["4"]},
        {"q4": ["3"]},
        {"q0": ["-1"]},
        {"q0": ["nan"]},
        {"q0": ["1", "2"]},
        {"q8": []},
    ):
        await assert_refused(visitor, submit | {"fields": ANSWERS | wrong}, "another look")
    await assert_refused(visitor, say | {"sequence": 2}, "is over")
    await visitor.submit("answer", ANSWERS)
    await assert_refused(visitor, submit | {"fields": ANSWERS}, "already done")
    assert Rating.objects.count() == 9


async def test_only_the_owner_of_a_token_gets_in_and_only_once(site, bot, session):
    study = make_study("a", url=bot.url, opener="lead")
    owner, other = await enter(session, site, study), await enter(session, site, study)
    before = record()
    key, signature = owner.token.split(".")
    for forged in ("", key, f"{key}.{other.token.split('.')[1]}", f"{other.token.split('.')[0]}.{signature}"):
        with pytest.raises(Refused, match="not valid"):
            await Visitor(session, site.link(study), forged).connect()
    with pytest.raises(Refused, match="another window"):
        await Visitor(session, site.link(study), owner.token).connect()
    nobody = Visitor(session, site.link(study))
    await nobody.open_socket()
    await assert_refused(
        nobody, {"type": "say", "step": 3, "id": "a", "sequence": 0, "text": "a b c"}, "not expected"
    )
    for origin in (None, "https://elsewhere.example"):
        with pytest.raises(aiohttp.WSServerHandshakeError):
            await session.ws_connect(f"{site.url}/socket", origin=origin)
    assert record() == before

    await owner.say("for my partner only")
    await other.connect()
    assert other.messages == []


async def test_a_flood_or_a_huge_frame_ends_that_socket_only(site, bot, session):
    study = make_study("a", url=bot.url, opener="lead")
    flooder, huge, polite = [await enter(session, site, study) for _ in range(3)]
    with suppress(ConnectionError):
        for _ in range(2000):
            await flooder.send({"type": "ping"})
    with pytest.raises((Refused, ConnectionError), match=r"Too many|closed"):
        await flooder.until(lambda: False)
    with pytest.raises(ConnectionError):
        await huge.say("x" * 1_000_000)
    for visitor in (flooder, huge):
        await visitor.connect()
        assert visitor.my_turn
    await polite.say("still being served")
    assert Message.objects.filter(side=0).count() == 1


async def test_a_resend_is_stored_once_and_a_reconnect_brings_what_was_missed(site, session):
    study = make_study("human")
    pair = [await enter(session, site, study, "lobby") for _ in range(2)]
    for visitor in pair:
        await visitor.until(lambda visitor=visitor: visitor.stage == "chat")
    first, second = sorted(pair, key=lambda visitor: not visitor.my_turn)
    await second.close()
    await first.say("SENT only once", "same-id")
    await first.send(
        {
            "type": "say",
            "step": first.screen["step"],
            "id": "same-id",
            "sequence": 0,
            "text": "SENT only once",
        }
    )
    assert (await first.receive())["chat"]["messages"] == [
        {"sequence": 0, "mine": True, "text": "SENT only once", "id": "same-id"}
    ]
    await second.connect()
    assert second.messages == [{"sequence": 0, "mine": False, "text": "Sent only once"}]
    assert Message.objects.count() == 1


async def test_a_failing_bot_ends_in_a_payable_exit_and_a_hung_one_delays_nobody(site, bot, session):
    working = bot.reply

    async def reply(body):
        if body["model"] == "model-hung":
            await asyncio.sleep(3600)
        if body["model"] == "model-broken":
            return web.Response(status=500, text="GPU on fire", headers={"Retry-After": "0"})
        return await working(body)

    bot.reply = reply
    hung, broken, fine = [
        await enter(session, site, make_study(name, slug=name, url=bot.url))
        for name in ("hung", "broken", "fine")
    ]
    if hung.my_turn:
        await hung.say("is anybody there")
    await asyncio.gather(chat(broken), chat(fine))
    assert fine.stage == "rating"
    assert "no longer here" in broken.screen["html"]
    assert "GPU" not in broken.screen["html"]
    failed = Conversation.objects.get(condition__name="broken")
    assert (failed.end_reason, "GPU on fire" in failed.error) == ("bot_failed", True)
    assert not failed.messages.filter(client_id="bot").exists()
    assert Participant.objects.get(study__slug="broken").payable
    assert set(Message.objects.filter(client_id="bot").values_list("served_model", flat=True)) == {
        "served-model-fine"
    }


async def test_partners_on_different_processes_can_chat(site, session):
    """At once through Redis where REDIS_URL is set, and otherwise by catching up from the database."""
    other = Site()
    try:
        study = make_study("human", turns=1)
        pair = [await enter(session, running, study, "lobby") for running in (site, other)]
        await asyncio.gather(*map(chat, pair))
    finally:
        other.kill()
    assert [visitor.stage for visitor in pair] == ["rating", "rating"]
    assert Message.objects.count() == 2
