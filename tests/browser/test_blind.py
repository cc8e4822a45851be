"""Everything that a participant's browser receives, recorded and searched."""

import json
import re

from aiohttp import web
from playwright.sync_api import expect

from studies.models import Participant, Question
from studies.rehearsal.stand_in import completion
from tests.browser.steps import completion_code, consent, get_ready, rate, say
from tests.cast import make_study


class Recording:
    def __init__(self, page):
        self.responses, self.frames = [], []
        page.on("response", lambda response: self.responses.append(response))
        page.on(
            "websocket",
            lambda socket: socket.on("framereceived", lambda data: self.frames.append(json.loads(data))),
        )

    def everything(self):
        pages = [f"{response.url} {response.all_headers()} {response.text()}" for response in self.responses]
        return "\n".join([*pages, json.dumps(self.frames)]).lower()

    def shape(self):
        """The frames, less what differs by chance: texts, ids, codes, personas and the clock."""
        by_chance = r"<li>.*?</li>|<span>[^<]*\n.*?</span>|<code.*?</code>"
        return [
            (
                frame["type"],
                sorted(frame),
                frame.get("step"),
                re.sub(by_chance, "", frame.get("html", ""), flags=re.DOTALL),
            )
            for frame in self.frames
        ]


def secret_study(condition, slug, url):
    study = make_study(
        condition, slug=slug, url=url, turns=1, opener="lead", lobby_seconds=1, pause_seconds=1
    )
    study.conditions.update(name="secret-condition", model="secret-model", prompt="secret prompt {persona}")
    study.scenarios.create(name="secret-scenario", lead_brief="Lead the chat.", partner_brief="secret brief")
    Question.objects.create(
        study=study,
        order=0,
        key="secret-attention",
        title="secret title",
        text="Choose B.",
        options="A\nB",
        correct=2,
    )
    return study


def test_nothing_received_tells_the_condition_or_an_answer(site, bot, new_page):
    async def reply(body):
        return completion("<think>secret thought</think>NICE to meet you .", "secret-served-model")

    bot.reply = reply
    with_bot, with_person = secret_study("a", "one", bot.url), secret_study("human", "two", bot.url)
    pages = [new_page() for _ in range(3)]
    recordings = {page: Recording(page) for page in pages}
    for page, study in zip(pages, (with_bot, with_person, with_person), strict=True):
        consent(page, site.link(study))
    for page in pages:
        get_ready(page)
    for page in pages:
        expect(page.get_by_label("Your message")).to_be_visible()
    alone, lead, partner = pages[0], *sorted(pages[1:], key=lambda page: "secret brief" in page.content())
    say(alone, "hello over there")
    say(lead, "hello over there")
    say(partner, "Nice to MEET you.")

    for page in (alone, lead):
        expect(page.get_by_role("button", name="Submit answers")).to_be_visible()
        seat = Participant.objects.get(key=page.url.partition("#")[2].partition(".")[0]).seat
        other = seat.conversation.seats.get(side=1)
        # The two personas arrive together, in markup that differs in nothing but their place.
        options = page.locator(".question").last.locator("label").all()
        assert {option.inner_text().strip() for option in options} == {other.persona, other.distractor}
        assert (
            len(
                {
                    re.sub(r'value="\d"|<span>.*</span>', "", option.inner_html(), flags=re.DOTALL)
                    for option in options
                }
            )
            == 1
        )
        assert other.persona.splitlines()[0] not in json.dumps(
            [frame for frame in recordings[page].frames if frame.get("stage") != "rating"]
        )
        rate(page, option=0)
        completion_code(page)
        assert not re.search(r"secret|endpoint-of|127\.0\.0\.1:\d+/v1", recordings[page].everything())
    assert recordings[alone].shape() == recordings[lead].shape()


def test_a_failed_bot_looks_like_a_partner_who_left(site, bot, new_page):
    async def fail(body):
        return web.Response(status=400, text="secret-model is not loaded")

    bot.reply = fail
    alone, stays, leaves = new_page(), new_page(), new_page()
    recording, paired = Recording(alone), secret_study("human", "two", bot.url)
    for page, study in ((alone, secret_study("a", "one", bot.url)), (stays, paired), (leaves, paired)):
        consent(page, site.link(study))
        get_ready(page)
    say(alone, "hello over there")
    expect(leaves.get_by_label("Your message")).to_be_visible()
    leaves.get_by_role("button", name="Leave", exact=True).click()
    leaves.get_by_role("button", name="Leave now").click()
    endings = [
        page.locator("main").inner_html().replace(code, "")
        for page in (alone, stays)
        if (code := completion_code(page))
    ]
    assert endings[0] == endings[1]
    assert "secret" not in recording.everything()
    assert not any(frame.get("type") == "message" and not frame["mine"] for frame in recording.frames)
