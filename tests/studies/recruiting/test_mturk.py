from datetime import timedelta

import pytest
from django.utils import timezone

from studies.errors import Refusal
from studies.models.recruiting import Recruitment
from studies.recruiting import spending
from studies.recruiting.services import recruiter_for
from tests import cast
from tests.studies.recruiting.market import last_screen, said

REASON = "You sent the same line in every turn, although the instructions asked you to chat. " * 2


def test_a_whole_study_is_published_in_batches_and_paid_through_paging_and_throttling(market):
    mturk = market("mturk", countries="us, CA", masters="on")
    mturk.stand_in.page_size, mturk.stand_in.throttle_every = 4, 3
    quoted = mturk.post("recruit", "quote", places=20)
    for shown in ("$60.00", "$15.00", "Confirm $75.00", "$12.00", "3 HITs", "30 days"):
        assert shown in quoted.text
    mturk.sync()
    assert not mturk.stand_in.hits
    mturk.confirm(quoted)
    mturk.sync()
    hits = list(mturk.stand_in.hits.values())
    assert [hit["MaxAssignments"] for hit in hits] == [9, 9, 2]
    assert mturk.stand_in.balance == 1_000_000 - 7500
    assert len(hits[0]["QualificationRequirements"]) == 4
    assert hits[0]["QualificationRequirements"][0]["LocaleValues"] == [{"Country": "US"}, {"Country": "CA"}]

    workers = [f"AW{number:02}" for number in range(11)]
    for worker in workers:
        mturk.work(worker)
    mturk.work("AWAITED", "no_partner", minutes=20)
    assert "Please return this HIT" in last_screen(mturk.work("ALEFT", "left"))
    mturk.sync()
    assert mturk.paid() == []
    mturk.pay_due()
    assert mturk.paid() == sorted([(worker, 300) for worker in [*workers, "AWAITED"]] + [("AWAITED", 100)])
    assert spending.spend(mturk.study) == [spending.Spend("USD", 3700, 12 * 75 + 20, 0, 7500)]
    assert spending.wages(mturk.terms).paid == 1800
    assert said(mturk.post("payments", "due")) == "Nothing is due at the moment."


def test_hits_are_expired_extended_and_added_to(market):
    mturk = market("mturk").publish(9)
    for action, offered in [("paused", 0), ("live", 1)]:
        mturk.post("recruit", action)
        mturk.sync()
        assert len(mturk.stand_in.on_offer()) == offered
    mturk.publish(3)
    assert [hit["MaxAssignments"] for hit in mturk.stand_in.on_offer()] == [9, 3]
    for hit in mturk.stand_in.hits.values():
        hit["Expiration"] = 0
    mturk.post("recruit", "live")
    mturk.sync()
    assert len(mturk.stand_in.on_offer()) == 2
    mturk.post("recruit", "stopped")
    mturk.sync()
    assert not mturk.stand_in.on_offer()
    assert "has been stopped" in said(mturk.post("recruit", "quote", places=1))


def test_a_rejection_needs_a_reason_and_can_be_reversed(market):
    mturk = market("mturk").publish()
    person = mturk.work("AW1")
    mturk.sync()
    assert "at least 100 characters" in said(mturk.decide(person, "rejection", reason="Bad."))
    mturk.confirm(mturk.decide(person, "rejection", reason=REASON))
    mturk.sync()
    assignment = mturk.stand_in.assignments[person.submission_id]
    assert (assignment["AssignmentStatus"], assignment["RequesterFeedback"]) == ("Rejected", REASON.strip())
    assert "Nothing is due" in said(mturk.post("payments", "due"))
    mturk.confirm(mturk.decide(person, "reward"))
    mturk.confirm(mturk.decide(person, "bonus", amount="0.05", reason="We are sorry."))
    mturk.sync()
    assert mturk.paid() == [("AW1", 5), ("AW1", 300)]


def test_a_reused_assignment_id_pays_each_worker_their_own(market):
    mturk = market("mturk").publish()
    first = mturk.work("AFIRST", "partner_left", minutes=20, hands_in=False)
    second = mturk.come(mturk.stand_in.accept("ASECOND", first.submission_id))
    assert (second.submission_id, second.stage) == (first.submission_id, "briefing")
    mturk.hand_in(cast.answer(cast.talk(*cast.seat(mturk.study, second))))
    mturk.pay_due()
    assert mturk.paid() == [("ASECOND", 300)]

    mturk.terms.submissions.update(ended_at=timezone.now() - timedelta(minutes=91))
    mturk.pay_due()
    assert mturk.paid() == [("ASECOND", 300)]
    by_hand = mturk.terms.entries.filter(state="by_hand").values_list("submission__worker_id", "amount")
    assert list(by_hand) == [("AFIRST", 300), ("AFIRST", 100)]


def test_a_submission_with_no_record_here_is_left_to_a_person(market):
    mturk = market("mturk").publish()
    mturk.accept("ANOBODY")
    next(iter(mturk.stand_in.assignments.values()))["AssignmentStatus"] = "Submitted"
    mturk.sync()
    assert "Nothing is due" in said(mturk.post("payments", "due"))
    assert "Yours to decide" in mturk.page().text


@pytest.mark.parametrize("target", ["http://127.0.0.1:1", "%20", "javascript:alert(1)"])
def test_only_the_allowed_host_can_be_submitted_to(market, target):
    mturk = market("mturk").publish()
    with pytest.raises(Refusal, match="does not come from MTurk"):
        mturk.come(f"{mturk.accept('AW1')}&turkSubmitTo={target}")
    assert not mturk.study.participants.exists()


def test_the_sandbox_is_the_default_address(monkeypatch):
    monkeypatch.delenv("EVALSITE_MTURK_URL")  # the addresses are only read here
    default, live = (
        recruiter_for(Recruitment(service="mturk", **given)) for given in ({}, {"sandbox": False})
    )
    assert default.api_url == "https://mturk-requester-sandbox.us-east-1.amazonaws.com"
    assert default.submit_origin == "https://workersandbox.mturk.com"
    assert live.api_url == "https://mturk-requester.us-east-1.amazonaws.com"
    assert live.submit_origin == "https://www.mturk.com"


def test_the_sandbox_makes_simulated_data_and_no_spend(market):
    mturk = market("mturk", cast.make_study("a", turns=1, status="draft"), sandbox="on").publish()
    assert mturk.work("AW1").simulated
    mturk.pay_due()
    assert mturk.paid() == [("AW1", 300)]
    assert spending.spend(mturk.study) == []
