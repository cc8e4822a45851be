import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from studies.design.status import open_study
from studies.models import Message, Study
from studies.path import progress
from tests.cast import act, answer, fresh, join, make_study, say, seat, talk


@pytest.fixture
def running(draft):
    open_study(draft)
    return draft


def populate(study):
    """One participant each who rated, lost a bot, reported, chats and waits, and a simulated one."""
    rated, failed, reporter, chatting, simulated = (
        seat(study, join(study, simulated=n == 4))[0] for n in range(5)
    )
    answer(talk(rated))
    answer(talk(simulated))
    progress.lose_bot(failed.seat.conversation, "HTTP 500 <b>")
    say(reporter.seat.conversation, "you are a <i>Walrus")
    act(reporter, "report", reason=["They were <u>rude"])
    act(join(study), "ready")
    return reporter, chatting


def test_the_live_page_counts_real_data_by_condition(console, running):
    populate(running)
    Message.objects.update(served_model="m", reply_seconds=1.5)
    page = console.get("live")
    rows = page.context["rows"]
    assert (sum(row.complete for row in rows), sum(row.under_way for row in rows)) == (1, 1)
    assert sorted(item for row in rows for item in row.dropouts.items()) == [
        ("Bot failed", 1),
        ("Reported abuse", 1),
    ]
    assert (page.context["inside_count"], page.context["stages"]["lobby"]) == (3, 1)
    for text in ("HTTP 500 &lt;b&gt;", "1 participant reported a partner", "1.5 s"):
        assert text in page.text
    assert console.get("live", data="simulated").context["inside_count"] == 1


def test_a_researcher_steers_a_running_study(console, running):
    _, chatting = populate(running)
    condition, notice = running.conditions.first(), running.notices.create(text="Look")
    running.conditions.update(paused=True, failures=5)
    console.post("steer", action="resume", value=condition.pk)
    console.post("steer", action="cap", value=7)
    assert "greater than or equal to 1" in console.post("steer", action="cap", value=0).text
    console.post("steer", action="dismiss", value=notice.pk)
    console.post("conversation", chatting.seat.conversation_id)
    assert list(running.conditions.values_list("paused", "failures")) == [(False, 0), (True, 5)]
    assert (Study.objects.get().admission_cap, running.notices.count()) == (7, 0)
    assert (fresh(chatting).outcome, fresh(chatting).payable) == ("stopped", True)


def test_transcripts_and_reports_are_found_and_stay_text(console, running):
    reporter, _ = populate(running)

    def found(page, **query):
        return [row.pk for row in console.get(page, **query).context["page"]]

    conversation = reporter.seat.conversation_id
    assert (
        found("conversations", q="walrus") == found("conversations", end_reason="reported") == [conversation]
    )
    assert [len(found("conversations", **query)) for query in ({}, {"data": "simulated"}, {"q": "%"})] == [
        4,
        1,
        0,
    ]
    assert (
        found("participants", q=str(reporter))
        == found("participants", q=reporter.completion_code)
        == [reporter.pk]
    )
    text = console.get("conversation", conversation).text
    assert "&lt;i&gt;walrus" in text
    assert "reported: They were &lt;u&gt;rude" in text


def test_flags_and_signals_are_shown(console, running):
    person = join(running)
    running.participants.update(pastes=3)
    assert "Pasted text" in console.get("participants").text
    assert "Pasted text" in console.get("participant", person.number).text


def test_a_bot_that_names_its_model_is_marked(console, running):
    conversation = seat(running, join(running))[0].seat.conversation
    for _ in range(2):
        say(conversation, "I am really ChatGPT")
    assert "Named its model" in console.get("conversations").text
    assert "named a model (“chatgpt”)" in console.get("conversation", conversation.pk).text


def test_query_counts_do_not_grow_with_the_study(console, running):
    def counts():
        found = {}
        for page in ("live", "conversations", "participants", "conditions", None):
            with CaptureQueriesContext(connection) as queries:
                assert (console.get(page) if page else console.client.get("/admin/")).status_code == 200
            found[page] = len(queries)
        return found

    populate(running)
    small = counts()
    for number in range(3):
        running.conditions.create(name=f"more-{number}", model="m")
        console.user.studies.add(make_study("a", slug=f"more-{number}"))
        populate(running)
    assert counts() == small
