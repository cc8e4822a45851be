from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from studies.chat import bot_turns, closing
from studies.errors import Refusal
from studies.live.hub import hub
from studies.models import Conversation, Message, Participant, WebProcess
from studies.path import progress, screens
from tests.cast import act, answer, fresh, join, make_study, say, seat, talk, tick

pytestmark = pytest.mark.django_db


def start(*conditions, people=1, **fields):
    study = make_study(*conditions, **{"opener": "lead"} | fields)
    seated = sorted(seat(study, *(join(study) for _ in range(people))), key=lambda person: person.seat.side)
    return seated[0].seat.conversation, *seated


def test_whoever_lets_their_turn_run_out_is_at_fault_and_their_partner_is_not():
    conversation, first, second = start("human", people=2)
    say(conversation)
    Conversation.objects.update(due_at=timezone.now())
    tick()
    assert [(fresh(person).outcome, fresh(person).payable) for person in (first, second)] == [
        ("partner_left", True),
        ("timed_out", False),
    ]
    assert Conversation.objects.values_list("state", "end_reason").get() == ("abandoned", "timed_out")


def test_leaving_after_the_last_message_lets_the_partner_rate():
    conversation, first, second = start("human", people=2, turns=1)
    say(conversation), say(conversation)
    act(first, "leave")
    assert answer(fresh(second)).outcome == "finished"
    assert Conversation.objects.get().state == "complete"


def test_time_that_the_server_was_down_is_given_back():
    _, chatting = start("a")
    reading = join(chatting.study)
    hour = timedelta(hours=1)
    for model, field in ((WebProcess, "seen_at"), (Conversation, "due_at"), (Participant, "due_at")):
        model.objects.update(**{field: F(field) - hour})
    tick()
    assert (fresh(chatting).stage, fresh(reading).stage) == ("chat", "briefing")
    assert 200 < (Conversation.objects.get().due_at - timezone.now()).total_seconds() <= 250


@pytest.mark.parametrize(("condition", "people"), [("a", 1), ("human", 2)])
def test_a_quick_reply_is_held_back_whoever_wrote_it(condition, people):
    conversation, first, *_ = start(condition, people=people, pause_seconds=10)
    Conversation.objects.update(turn_since=timezone.now() - timedelta(minutes=1))
    say(conversation)
    before = screens.render(fresh(first)).frame
    say(conversation, "A VERY quick reply .")
    after = screens.render(fresh(first)).frame
    assert after["chat"] == before["chat"]
    assert after["seconds"] <= before["seconds"]
    with pytest.raises(Refusal, match="not your turn"):
        say(conversation)
    opening, reply = Message.objects.all()
    assert 10 <= (reply.shown_at - opening.shown_at).total_seconds() <= 15
    assert (reply.raw, reply.text) == ("A VERY quick reply .", "A very quick reply.")


def test_a_conversation_keeps_the_rules_that_it_started_with():
    conversation, person = start("a", turns=1)
    study = person.study
    study.max_words, study.normalise = 3, False
    study.save()
    study.conditions.update(model="newer", prompt="changed")
    say(conversation, "more than THREE words here")
    (turn,) = bot_turns.claim(hub.process, set())
    assert (turn.request.model, turn.request.turns) == ("model-a", [(False, "more than THREE words here")])
    assert "at most 20 words" in turn.request.prompt
    assert Message.objects.get().text == "More than three words here"


def test_a_bots_request_holds_its_own_conversation_only():
    conversation, person = start("a", per_participant=2)
    answer(talk(person))
    (person,) = seat(person.study, person)
    say(person.seat.conversation, "a fresh start here")
    (turn,) = bot_turns.claim(hub.process, set())
    assert turn.conversation_id != conversation.pk
    assert turn.request.turns == [(False, "a fresh start here")]


def test_a_bots_turn_passes_on_when_its_process_dies():
    start("a", opener="partner")
    WebProcess.objects.create(pk="other", seen_at=timezone.now())
    assert len(bot_turns.claim("other", set())) == 1
    assert bot_turns.claim(hub.process, set()) == []
    WebProcess.objects.filter(pk="other").update(seen_at=timezone.now() - timedelta(minutes=1))
    tick()
    assert len(bot_turns.claim(hub.process, set())) == 1


def test_a_bot_that_keeps_failing_pauses_itself():
    study = make_study("a")
    for _ in range(closing.FAILURES_BEFORE_PAUSE):
        assert not study.conditions.get().paused
        (person,) = seat(study, join(study))
        progress.lose_bot(person.seat.conversation, "HTTP 500")
    assert study.conditions.get().paused
    assert "paused" in study.notices.get().text


def test_a_change_of_served_model_raises_one_notice():
    condition = make_study("a").conditions.get()
    for name in ("v1", "v1", "v2", "v2"):
        bot_turns.note_served_model(condition.pk, name)
    assert condition.study.notices.get().text == "“a” is now served by v2, and was served by v1."


def test_a_study_without_questions_completes_on_the_last_message():
    _, person = start("a")
    person.study.questions.all().delete()
    assert talk(person).outcome == "finished"
    assert Conversation.objects.get().state == "complete"


def test_a_controlled_model_gets_the_word_limits_that_people_have():
    study = make_study("a", opener="partner", min_words=4, max_words=15)
    study.conditions.update(endpoint=None, preset="greedy")
    seat(study, join(study))
    (turn,) = bot_turns.claim(hub.process, set())
    assert (turn.request.controls["min_words"], turn.request.controls["max_words"]) == (4, 15)
