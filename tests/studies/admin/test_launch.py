import hashlib
import json

import pytest
from aiohttp import web
from django.db.models import ProtectedError

import analysis
from studies.design.amendments import amending
from studies.design.removal import delete_study
from studies.design.status import close_study, open_study
from studies.errors import Refusal
from studies.exchange.study_files import from_yaml
from studies.exchange.values import plain
from studies.models import Conversation, Endpoint, Outcome, Rating, Study
from studies.path import progress
from studies.results.record import Record
from tests.cast import act, answer, join, seat, talk
from tests.judges import add_conversations, judging_study, work


def status(study):
    return Study.objects.get(pk=study.pk).status


def rate_one(study, **options):
    (person,) = seat(study, join(study, **options))
    condition = person.seat.conversation.condition
    act(answer(talk(person)), "leave")
    return condition


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda study: Study.objects.update(consent=" "), "no consent text"),
        (lambda study: Study.objects.update(per_participant=1), "share no raters"),
        (lambda study: study.personas.update(text="i keep bees."), "too few personas"),
        (lambda study: study.questions.all().delete(), "No question"),
        (lambda study: study.conditions.update(paused=True), "no condition"),
        (lambda study: study.conditions.update(endpoint=None), "no model server"),
    ],
)
def test_the_checklist_stops_a_study_from_opening(console, draft, bot, spoil, message):
    Endpoint.objects.update(url=bot.url)
    spoil(draft)
    assert message in console.post("status", action="open").text
    assert status(draft) == "draft"
    assert not draft.versions.exists()


def test_a_study_opens_once_its_bots_answer_and_then_pauses_and_closes(console, draft, bot):
    async def refuse(body):
        return web.Response(status=401, text="wrong key")

    Endpoint.objects.update(url=bot.url)
    working, bot.reply = bot.reply, refuse
    assert "“a” does not answer. HTTP 401" in console.post("status", action="open").text
    assert "not open" in console.post("status", action="pause").text
    bot.reply = working
    for action, expected in [("open", "open"), ("pause", "paused"), ("close", "closed"), ("open", "open")]:
        console.post("status", action=action)
        assert status(draft) == expected
    assert draft.versions.count() == 1


def test_the_plan_stands_beside_the_target(console):
    plan = console.get("overview", question="interest", difference=0.2).context["plan"]
    assert (plan["target"], plan["needed"]) == (
        100,
        analysis.plan(0.2, per_participant=2, question="interest"),
    )
    assert "No difference of 9 fits" in console.get("overview", question="interest", difference=9).text


def test_the_frozen_design_can_be_checked_against_its_hash(console, draft):
    open_study(draft)
    frozen = plain(from_yaml(console.get("version", 0).content))
    digest = hashlib.sha256(json.dumps(frozen, sort_keys=True).encode()).hexdigest()
    assert digest in console.get("amendments").text
    assert [condition["name"] for condition in frozen["conditions"]] == ["a", "b"]


def test_a_change_after_opening_is_an_amendment_with_a_reason(console, draft):
    open_study(draft)
    assert "This field is required" in console.edit("settings", target=7).text
    console.edit("settings", amendment="Nothing at all")
    console.post("steer", action="cap", value=5)
    console.post("steer", action="pause", value=draft.conditions.first().pk)
    console.edit("settings", target=7, slug="moved", amendment="Less money")
    console.edit("add-condition", name="c", model="m", amendment="A new model")
    history = [
        (v.number, v.author, v.reason, changes) for v, changes in console.get("amendments").context["history"]
    ]
    assert history == [
        (2, "member", "A new model", [("conditions", None, "c")]),
        (1, "member", "Less money", [("target", 100, 7)]),
        (0, "", "", []),
    ]


@pytest.mark.parametrize(
    "change",
    [
        lambda study, rated: study.conditions.filter(pk=rated.pk).update(model="another"),
        lambda study, rated: study.conditions.filter(pk=rated.pk).update(controls={"nidf": 4}),
        lambda study, rated: study.questions.filter(key="enjoy").update(text="Did you hate it?"),
        lambda study, rated: study.questions.filter(key="enjoy").update(low=0),
        lambda study, rated: study.questions.filter(key="enjoy").update(key="fun"),
        lambda study, rated: Study.objects.update(turns=2),
        lambda study, rated: (
            study.questions.filter(key="enjoy").delete(),
            study.questions.create(key="enjoy", text="Other"),
        ),
    ],
)
def test_no_amendment_pools_two_meanings_under_one_name(draft, change):
    open_study(draft)
    rated = rate_one(draft)
    with pytest.raises(Refusal), amending(draft):
        change(draft, rated)
    with amending(draft):
        pass
    assert draft.versions.count() == 1  # so the refused change left nothing behind


def test_what_answers_do_not_depend_on_can_still_be_amended(console, draft):
    open_study(draft)
    rated, question = rate_one(draft), draft.questions.get(key="enjoy")
    unrated = draft.conditions.exclude(pk=rated.pk).get()
    console.edit("condition", rated.pk, name="renamed", model="forced", control_nidf="4", amendment="r")
    console.edit("condition", unrated.pk, model="mended", amendment="r")
    console.post("condition", rated.pk, remove="", amendment="r")
    console.edit("question", question.pk, title="Fun", amendment="r")
    console.post("question", question.pk, remove="", amendment="r")
    assert set(draft.conditions.values_list("name", "model")) == {
        ("renamed", rated.model),
        (unrated.name, "mended"),
    }
    assert draft.versions.count() == 5
    assert Record(draft).settings().questions["enjoy"].scale == analysis.Scale(
        1, 4
    )  # it stays in the results


def test_an_open_study_cannot_be_amended_into_one_that_could_not_open(console, draft):
    open_study(draft)
    assert "no consent text" in console.edit("texts", consent="", amendment="r").text
    assert "too few personas" in console.post("personas", clear="").text
    assert (draft.versions.count(), draft.personas.count()) == (1, 100)


def test_a_bot_that_only_failed_can_be_mended(console, draft):
    open_study(draft)
    (person,) = seat(draft, join(draft))
    progress.lose_bot(person.seat.conversation, "no such model")
    pk = person.seat.conversation.condition_id
    console.edit("condition", pk, model="mended", amendment="A typo")
    assert draft.conditions.get(pk=pk).model == "mended"
    assert "cannot be removed" in console.post("condition", pk, remove="", amendment="r").text


def test_a_rehearsal_fixes_nothing(console, draft):
    rehearsed = rate_one(draft, simulated=True)
    assert "Saved." in console.edit("condition", rehearsed.pk, model="another").text
    assert "Removed." in console.post("condition", rehearsed.pk, remove="").text
    assert not Conversation.objects.exists()


def test_real_data_is_only_deleted_on_purpose(console, draft):
    open_study(draft)
    rate_one(draft)
    inside = join(draft)
    assert "Close the study" in console.post("delete", confirmation=draft.slug).text
    console.post("status", action="close")
    assert "still at work" in console.post("delete", confirmation=draft.slug).text
    progress.finish(inside, Outcome.LEFT)
    assert "Nothing was deleted" in console.post("delete", confirmation="yes").text
    assert Rating.objects.count() == 9
    console.post("delete", confirmation=draft.slug)
    assert not Study.objects.exists()


def test_a_judged_study_outlives_its_judging(console, draft):
    for system in ("x", "y"):
        add_conversations(draft, system, 3)
    judged = judging_study(source=draft, per_participant=1)
    work(judged)
    assert "Another study judges" in console.post("delete", confirmation=draft.slug).text
    close_study(judged)
    delete_study(judged, judged.slug)
    assert (Study.objects.get(), Conversation.objects.count()) == (draft, 6)


def test_no_query_deletes_a_study_with_real_data(draft):
    open_study(draft)
    rate_one(draft)
    with pytest.raises(ProtectedError):
        Study.objects.all().delete()
