from collections import Counter
from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from studies.chat import lobby, personas
from studies.design.checklist import checklist
from studies.live import presence
from studies.models import Conversation, Participant, Seat, WebProcess
from studies.path import admission
from tests.cast import act, answer, fresh, join, make_study, seat, talk, tick

pytestmark = pytest.mark.django_db


def condition_of(participant):
    return participant.seat.conversation.condition.name


def let_wait(seconds):
    Participant.objects.update(stage_since=F("stage_since") - timedelta(seconds=seconds))


def take_part(study, people):
    """Each person's conditions in order, when all take part at once."""
    people = [join(study) for _ in range(people)]
    orders = [[] for _ in people]
    for _ in range(study.per_participant):
        for order, person in zip(orders, seat(study, *people), strict=True):
            order.append(condition_of(person))
            answer(talk(person))
    return orders


def test_simultaneous_arrivals_are_spread_evenly_and_seated_once():
    study = make_study("a", "b", "human")
    seated = seat(study, *(join(study) for _ in range(36)))
    assert Counter(map(condition_of, seated)) == {"a": 12, "b": 12, "human": 12}
    assert Counter(Seat.objects.exclude(participant=None).values_list("participant", flat=True)) == {
        person.pk: 1 for person in seated
    }


def test_each_person_meets_different_conditions_in_a_balanced_order():
    orders = take_part(make_study("a", "b", "c", per_participant=3, turns=1), 12)
    assert all(sorted(order) == ["a", "b", "c"] for order in orders)
    for position in zip(*orders, strict=True):
        assert all(3 <= count <= 5 for count in Counter(position).values())


def test_a_human_baseline_fills_with_the_bots_and_takes_no_extra_people():
    study = make_study("a", "b", "c", "human", per_participant=4, target=8, turns=1)
    assert admission.newcomers_needed(study) == 8
    people = [join(study) for _ in range(8)]
    while inside := [person for person in map(fresh, people) if person.stage != "done"]:
        seat(study, *(person for person in inside if person.stage == "briefing"))
        chatting = [person for person in map(fresh, inside) if person.stage == "chat"]
        assert chatting
        for person in chatting:
            answer(talk(person))
    assert [fresh(person).completed for person in people] == [4] * 8
    assert admission.newcomers_needed(study) == 0


def test_uneven_targets_are_counted_in_people_who_meet_each_condition_once():
    study = make_study("a", "b", per_participant=2, target=10, status="draft")
    assert not any("These targets" in item.text for item in checklist(study))
    study.conditions.filter(name="a").update(target=30)
    assert admission.newcomers_needed(study) == 30
    assert any("take 30 participants where even ones would take 20" in item.text for item in checklist(study))


def test_the_seed_fixes_the_assignment():
    first, again, other = (
        take_part(make_study("a", "b", "c", "d", slug=f"s{index}", seed=seed, turns=1), 8)
        for index, seed in enumerate([7, 7, 8])
    )
    assert first == again != other


def test_a_dropouts_place_is_refilled():
    study = make_study("a", "b", target=1)
    stays, leaves = seat(study, join(study), join(study))
    act(leaves, "leave")
    (latecomer,) = seat(study, join(study))
    assert condition_of(latecomer) == condition_of(leaves) != condition_of(stays)


def test_a_conversation_that_nobody_rates_is_refilled():
    study = make_study("a", target=1)
    (silent,) = seat(study, join(study))
    talk(silent)
    Participant.objects.update(due_at=timezone.now())
    tick()
    assert fresh(silent).outcome == "timed_out"
    assert condition_of(*seat(study, join(study))) == "a"


def test_nobody_is_paired_with_someone_who_has_gone():
    study = make_study("human")
    gone = act(join(study), "ready")
    presence.disconnect([presence.Socket(gone.pk, "socket")])
    assert seat(study, join(study))[0].stage == "lobby"


def test_nobody_is_paired_through_a_process_that_died():
    study = make_study("human")
    stranded = act(join(study), "ready")
    dead = WebProcess.objects.create(pk="dead", seen_at=timezone.now() - timedelta(minutes=1))
    Participant.objects.filter(pk=stranded.pk).update(process=dead)
    assert seat(study, join(study))[0].stage == "lobby"


def test_someone_still_reading_holds_nobody_up():
    study = make_study("human")
    reader = join(study)
    assert [person.stage for person in seat(study, join(study), join(study))] == ["chat", "chat"]
    assert fresh(reader).stage == "briefing"


def test_someone_who_timed_out_is_not_seated():
    study = make_study("human")
    late = act(join(study), "ready")
    Participant.objects.update(due_at=timezone.now())
    tick()
    assert seat(study, join(study))[0].stage == "lobby"
    assert (fresh(late).outcome, Conversation.objects.count()) == ("no_partner", 0)


@pytest.mark.parametrize(
    ("unpaired", "stage", "outcome"), [("bot", "chat", ""), ("exit", "done", "no_partner")]
)
def test_with_nobody_to_pair_the_study_decides(unpaired, stage, outcome):
    study = make_study("a", "human", unpaired=unpaired)
    seat(study, join(study))
    (alone,) = seat(study, join(study))
    assert alone.stage == "lobby"
    let_wait(study.pairing_seconds)
    lobby.match(study.pk)
    assert (fresh(alone).stage, fresh(alone).outcome, fresh(alone).payable) == (stage, outcome, bool(outcome))


def test_a_bot_keeps_people_waiting_as_long_as_people_do():
    study = make_study("a", "human", lobby_seconds=3)
    pair = seat(study, join(study), join(study))
    assert {person.stage for person in pair} == {"lobby"}
    let_wait(50)
    lobby.match(study.pk)
    (alone,) = seat(study, join(study))
    let_wait(45)
    lobby.match(study.pk)
    assert fresh(alone).stage == "lobby"
    let_wait(30)
    lobby.match(study.pk)
    assert (condition_of(fresh(pair[0])), condition_of(fresh(alone))) == ("human", "a")


def test_simulated_people_meet_no_real_ones_and_take_no_places():
    study = make_study("human", target=1)
    simulated, real = seat(study, join(study, simulated=True), join(study))
    assert (simulated.stage, real.stage) == ("lobby", "lobby")
    assert [person.stage for person in seat(study, join(study, simulated=True), join(study))] == [
        "chat",
        "chat",
    ]
    assert sorted(study.conversations.values_list("simulated", flat=True)) == [False, True]


def test_the_distractor_is_like_neither_persona_in_the_room():
    study = make_study("a", "human")
    study.personas.all().delete()
    lines = [
        ["I sail.", "I knit.", "I box."],
        ["I farm.", "I paint.", "I sing."],
        ["I ski.", "I cook.", "I dig."],
    ]
    for persona in lines:
        for variant in (persona, persona[::-1], persona[:2]):
            study.personas.create(text="\n".join(variant))
    seat(study, *(join(study) for _ in range(30)))
    judged = Seat.objects.filter(evaluated=True)
    assert len(judged) > 20
    for partner in judged:
        rater = partner.conversation.seats.get(side=1 - partner.side)
        assert (
            len(
                {
                    next(i for i, group in enumerate(lines) if text.splitlines()[0] in group)
                    for text in (rater.persona, partner.persona, partner.distractor)
                }
            )
            == 3
        )
        assert not personas.alike(partner.distractor, rater.persona)


def test_scenarios_are_balanced_within_each_condition():
    study = make_study("a", "b", opener="lead")
    for name in "xyz":
        study.scenarios.create(name=name, lead_brief=f"lead {name}", partner_brief=f"partner {name}")
    people = seat(study, *(join(study) for _ in range(12)))
    assert set(Counter(study.conversations.values_list("condition", "scenario")).values()) == {2}
    for person in people:
        conversation = person.seat.conversation
        assert (person.seat.side, person.seat.brief) == (0, f"lead {conversation.scenario}")
        assert f"partner {conversation.scenario}" in conversation.prompt


def test_in_a_scenario_only_the_leads_rating_stands_for_the_human_condition():
    study = make_study("human", turns=1, opener="lead")
    study.scenarios.create(name="x", lead_brief="Lead.")
    lead, partner = sorted(seat(study, join(study), join(study)), key=lambda person: person.seat.side)
    assert (lead.seat.evaluated, partner.seat.evaluated) == (False, True)
    assert answer(talk(partner)).outcome == "finished"
    act(lead, "leave")
    assert Conversation.objects.get().state == "abandoned"
