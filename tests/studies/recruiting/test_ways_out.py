"""Who is let in, how their part ends, and what that earns."""

from dataclasses import replace

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from studies.errors import Refusal
from studies.models import Conversation, Outcome, Participant, Seat, Study
from studies.models.recruiting import Recruitment
from studies.path import admission
from studies.recruiting import pay
from studies.recruiting.recruiter import Arrival
from studies.recruiting.services import recruiter_for
from studies.transactions import exclusive
from tests import cast
from tests.studies.recruiting.market import last_screen


def earned(outcome, seconds, lobby=0, service="prolific", **fields):
    """Of 300 for 15 minutes and three conversations."""
    terms = Recruitment(study=Study(per_participant=3), service=service, reward=300, minutes=15)
    now = timezone.now()
    person = Participant(
        outcome=outcome, joined_at=now - timezone.timedelta(seconds=seconds), ended_at=now, **fields
    )
    return pay.earned(person, recruiter_for(terms), lobby)


def test_every_way_out_has_a_pay_rule():
    assert {outcome: earned(outcome, 300) for outcome in Outcome.values} == {
        "finished": 300,
        **dict.fromkeys(
            ["no_partner", "partner_left", "bot_failed", "reported", "study_full", "stopped"], 100
        ),
        **dict.fromkeys(["declined", "screened_out", "ineligible", "timed_out", "left"], 0),
    }


@pytest.mark.parametrize(
    ("amount", "outcome", "seconds", "more"),
    [
        (300, "finished", 1800, {}),  # slowness alone earns nothing more
        (300, "finished", 900, {"lobby": 240}),  # the reward covers a wait within the expected time
        (340, "finished", 1020, {"lobby": 240}),
        (440, "finished", 1800, {"lobby": 120, "outage_seconds": 300}),
        (20, "study_full", 0, {}),
        (200, "left", 60, {"completed": 2}),
        (200, "partner_left", 60, {"completed": 2}),
        (200, "timed_out", 600, {"outage_seconds": 120}),
        (1800, "timed_out", 200_000, {"outage_seconds": 199_000}),  # no more than the time allowed
        (300, "no_partner", 60, {"service": "mturk"}),
        (0, "left", 60, {"service": "mturk"}),
    ],
)
def test_waiting_outages_and_partial_work_are_paid(amount, outcome, seconds, more):
    assert earned(outcome, seconds, **more) == amount


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.sampled_from(Outcome.values), st.integers(0, 9000), st.integers(0, 9000), st.integers(0, 3))
def test_more_time_never_earns_less_and_no_fault_earns_the_rate(outcome, seconds, wait, completed):
    amount = earned(outcome, seconds, completed=completed)
    assert amount <= earned(outcome, seconds + wait, wait, completed=completed) <= 1800
    if outcome in ("no_partner", "partner_left", "bot_failed"):
        assert amount >= min(seconds, 5400) / 3


def test_a_finishers_time_in_the_lobby_reaches_their_pay(market):
    prolific = market("prolific").publish()
    person = prolific.work("w1", minutes=20)
    Seat.objects.filter(participant=person).update(waited_seconds=180)
    assert "You have earned $3.60" in last_screen(person)
    prolific.pay_due()
    assert prolific.paid() == [("w1", 60), ("w1", 300)]


def test_reaching_the_target_stops_admissions_and_lets_those_inside_finish(market):
    prolific = market("prolific", cast.make_study("a", turns=1, target=2)).publish(5)
    still_reading = prolific.come(prolific.accept("reader"))
    prolific.work("quick")
    latecomer = prolific.come(prolific.accept("late"))
    assert latecomer.outcome == "study_full"
    prolific.sync()
    assert not prolific.stand_in.on_offer()

    prolific.hand_in(cast.answer(cast.talk(*cast.seat(prolific.study, still_reading))))
    prolific.give_back(latecomer)
    prolific.pay_due()
    assert prolific.paid() == [("late", 20), ("quick", 300), ("reader", 300)]


def test_places_are_offered_again_when_a_dropout_makes_room(market):
    mturk = market("mturk", cast.make_study("a", target=1)).publish(3)
    person = mturk.come(mturk.accept("AW1"))
    mturk.sync()
    assert not mturk.stand_in.on_offer()
    cast.act(person, "leave")
    mturk.sync()
    assert mturk.stand_in.on_offer()


def test_after_a_disconnect_the_reason_is_recorded_and_the_abandoned_partner_is_paid(market):
    prolific = market("prolific", cast.make_study("human")).publish()
    people = cast.seat(prolific.study, *(prolific.come(prolific.accept(worker)) for worker in ("w1", "w2")))
    gone, abandoned = sorted(people, key=lambda person: person.seat.side)
    Participant.objects.filter(pk=gone.pk).update(process=None)
    Conversation.objects.update(due_at=timezone.now())
    cast.tick()
    assert Conversation.objects.get().end_reason == "timed_out"
    assert [cast.fresh(person).outcome for person in (gone, abandoned)] == ["timed_out", "partner_left"]
    for person in people:
        prolific.give_back(person)
    prolific.pay_due()
    assert prolific.paid() == [(abandoned.worker_id, 20)]


@pytest.mark.parametrize("service", ["mturk", "prolific"])
def test_rejoining_resumes_the_same_place_and_condition(market, service):
    market = market(service, cast.make_study("a", "b")).publish()
    link = market.accept("AW1")
    (person,) = cast.seat(market.study, market.come(link))
    Study.objects.update(status="paused")
    again = market.come(link)
    assert (again, again.stage, again.seat) == (person, "chat", person.seat)
    assert (Participant.objects.count(), Conversation.objects.count()) == (1, 1)


def test_a_workers_id_alone_takes_over_nothing(market):
    mturk = market("mturk").publish()
    link = market("link", mturk.study, id_parameter="pid").publish()
    (person,) = cast.seat(mturk.study, mturk.come(mturk.accept("AW1")))
    second_hit = mturk.come(mturk.accept("AW1"))
    assert (second_hit.outcome, second_hit.seat) == ("ineligible", None)
    assert second_hit.key != person.key
    link.come(link.accept("volunteer"))
    for worker in ("AW1", "volunteer"):
        with pytest.raises(Refusal, match="already been used"):
            link.come(link.accept(worker))
    assert cast.fresh(person).stage == "chat"


def test_a_worker_who_declined_may_take_another_hit(market):
    mturk = market("mturk").publish()
    assert mturk.come(mturk.accept("AW1"), consents=False).outcome == "declined"
    assert mturk.come(mturk.accept("AW1")).stage == "briefing"


def test_those_who_took_part_in_an_earlier_study_are_shut_out(market):
    earlier = market("prolific").publish()
    earlier.work("veteran")
    earlier.come(earlier.accept("declined"), consents=False)
    later = market("prolific", cast.make_study("a", slug="later"), shut_out=earlier.study.pk).publish()
    blocklist = later.stand_in.studies[later.terms.remote_id]["filters"][-1]
    assert blocklist == {
        "filter_id": "previous_studies_blocklist",
        "selected_values": [earlier.terms.remote_id],
    }
    veteran = later.come(later.accept("veteran"))
    assert veteran.outcome == "ineligible"
    assert later.terms.codes["ineligible"] in last_screen(veteran)
    assert later.come(later.accept("declined")).stage == "briefing"


def apply(study, worker, terms, **choice):
    arrival = Arrival(worker, f"S{worker}", terms)
    return admission.Application(
        study.pk, worker, True, admission.consent_version(study), arrival=arrival, **choice
    )


@pytest.mark.parametrize(
    "obstacle", [{"status": "paused"}, {"status": "closed"}, {"admission_cap": 1}], ids=str
)
def test_a_worker_who_cannot_be_let_in_may_wait_or_take_a_paid_way_out(market, obstacle):
    mturk = market("mturk").publish()
    mturk.come(mturk.accept("AINSIDE"))
    Study.objects.update(**obstacle)
    agrees = apply(mturk.study, "AW1", mturk.terms)
    with exclusive():
        refusal, person = admission.admit([agrees, replace(agrees, consents=False, gives_up=True)])
    assert isinstance(refusal, admission.NotNow)
    assert (person.outcome, person.consent) == ("study_full", None)
    assert "Submit the HIT" in last_screen(person)


def test_the_bare_link_closes_once_people_are_recruited_and_a_link_can_be_paused(market):
    link = market("link")
    assert link.come("/").stage == "briefing"
    with pytest.raises(Refusal, match="whole link"):
        link.come(link.terms.link)  # still a draft
    link.publish()
    with pytest.raises(Refusal, match="whole link"):
        link.come("/")
    assert link.come(link.terms.link).recruitment == link.terms
    link.post("recruit", "paused")
    with pytest.raises(Refusal, match="not open"):
        link.come(link.terms.link)


def test_recruited_arrivals_are_looked_up_once_for_the_batch(market):
    mturk, counts = market("mturk").publish(), []
    terms = mturk.terms
    for size in (2, 20):
        batch = [apply(mturk.study, f"A{size}X{number}", terms) for number in range(size)]
        with exclusive(), CaptureQueriesContext(connection) as queries:
            people = admission.admit(batch + batch)
        assert people[:size] == people[size:]
        reads = [query["sql"] for query in queries if query["sql"].startswith("SELECT")]
        counts.append(sum("studies_participant" in sql or "studies_recruitment" in sql for sql in reads))
    assert counts[0] == counts[1]
