import pytest

from studies.design.checklist import checklist
from studies.errors import Refusal
from studies.live import presence
from studies.models import Message, Participant
from studies.recruiting.flags import flags_of
from tests import cast
from tests.studies.recruiting.market import last_screen

LONG_LINE = "that certainly sounds like an interesting way to spend it"


def add_item(study, questionnaire):
    study.questions.create(
        key="item", questionnaire=questionnaire, text="Pick no.", options="Yes\nNo", correct=2
    )


def test_a_comprehension_check_gives_two_tries_and_then_an_exit_code_of_its_own(market):
    prolific = market("prolific").publish()
    add_item(prolific.study, "check")
    learns, fails = (cast.answer(prolific.come(prolific.accept(worker)), item=0) for worker in ("w1", "w2"))
    assert (learns.stage, fails.stage) == ("check", "check")
    assert cast.answer(learns, item=1).stage == "briefing"
    assert cast.answer(fails, item=0).outcome == "screened_out"
    codes = prolific.terms.codes
    assert [outcome for outcome, code in codes.items() if code in last_screen(fails)] == ["screened_out"]
    assert flags_of(Participant.objects.all()) == {}


def test_paste_focus_and_timing_signals_flag_and_never_reject(market):
    prolific = market("prolific", cast.make_study("a", turns=2)).publish()
    add_item(prolific.study, "rating")
    careful, careless = cast.seat(prolific.study, *(prolific.come(prolific.accept(w)) for w in ("w1", "w2")))
    for counter in ["pastes"] + ["focus_losses"] * 5:
        presence.count_signal(careless.pk, counter)
    presence.count_signal(careful.pk, "focus_losses")
    for person, item, seconds in ((careful, 1, 20), (careless, 0, 1)):
        conversation, side = person.seat.conversation, person.seat.side
        copied = " ".join(person.seat.persona.split()) if person == careless else ""
        for turn in range(4):
            cast.say(conversation, LONG_LINE)
            if turn % 2 == side:
                conversation.messages.filter(sequence=turn).update(raw=f"{LONG_LINE} {copied}")
        Message.objects.filter(conversation=conversation).update(reply_seconds=0.1)  # the bot is quick
        Message.objects.filter(conversation=conversation, side=side).update(reply_seconds=seconds)
        prolific.hand_in(cast.answer(cast.talk(person), item=item))

    flags = ["pasted", "looked_away", "typed_fast", "copied_persona", "missed_attention"]
    assert flags_of(prolific.study.participants.all()) == {careless.pk: flags}
    prolific.pay_due()
    assert prolific.paid() == [("w1", 300), ("w2", 300)]
    assert "Pasted text, Often left the window" in prolific.page().text


def test_the_consent_text_names_the_signals_or_the_checklist_says_so(db):
    study = cast.make_study("human")
    assert all(signal in study.consent for signal in ("paste", "leave this window", "how long each step"))
    assert not [item for item in checklist(study) if "pasting" in item.text]
    study.consent = "You will chat."
    assert [(item.ok, item.blocks) for item in checklist(study) if "pasting" in item.text] == [(False, False)]


def test_a_copied_persona_line_can_be_refused(db):
    study = cast.make_study("a", opener="lead", refuse_copying=True, max_words=100)
    (person,) = cast.seat(study, cast.join(study))
    with pytest.raises(Refusal, match="own words"):
        cast.say(person.seat.conversation, " ".join(person.seat.persona.split()))
    assert not Message.objects.exists()


def test_a_report_flags_the_partner_and_both_are_paid(market):
    link = market("link", cast.make_study("human"), id_parameter="pid").publish()
    reporter, partner = cast.seat(link.study, link.come(link.accept("w1")), link.come(link.accept("w2")))
    cast.act(reporter, "report", reason=["They were rude."])
    assert flags_of(link.study.participants.all()) == {partner.pk: ["reported"]}
    link.pay_due()
    assert link.page().context["on_sheet"] == 40
