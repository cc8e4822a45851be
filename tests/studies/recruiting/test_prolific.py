import re

import pytest

from studies.errors import Refusal
from studies.models import Outcome
from studies.recruiting import spending
from studies.recruiting.stand_ins.prolific import error
from studies.recruiting.stand_ins.server import Failure
from tests import cast
from tests.studies.recruiting.market import last_screen, said


def test_a_whole_study_is_published_and_paid_through_paging_and_throttling(market):
    prolific = market("prolific", screeners="set1")
    prolific.stand_in.page_size, prolific.stand_in.throttle_every = 4, 3
    quoted = prolific.post("recruit", "quote", places=12)
    for shown in ("$36.00", "Confirm $48.00", "$12.00", "21 days"):
        assert shown in quoted.text
    assert not prolific.stand_in.studies
    prolific.confirm(quoted)
    prolific.sync()
    (study,) = prolific.stand_in.on_offer()
    assert (study["reward"], study["total_available_places"]) == (300, 12)
    assert study["description"] == "<p>Chat &amp; &lt;rate&gt;.</p>"
    filters = [found["filter_id"] for found in study["filters"]]
    assert filters == ["approval_rate", "approval_numbers", "fluent-languages"]

    workers = [f"w{number}" for number in range(9)]
    for worker in workers:
        prolific.work(worker)
    abandoned = prolific.work("abandoned", "partner_left", minutes=7.5)
    prolific.give_back(prolific.work("screened", "screened_out"))
    prolific.pay_due()
    assert prolific.paid() == [(worker, 300) for worker in workers]
    assert "Waiting for the return" in prolific.page().text
    prolific.give_back(abandoned)
    prolific.pay_due()
    assert prolific.paid() == [("abandoned", 150)] + [(worker, 300) for worker in workers]
    assert spending.spend(prolific.study) == [spending.Spend("USD", 2850, 9 * 100 + 50, 0, 4800)]
    assert prolific.page().context["owed"] == 0


def test_pausing_adding_places_refilling_and_stopping(market):
    prolific = market("prolific").publish(1)
    (study,) = prolific.stand_in.studies.values()

    def after(action):
        prolific.post("recruit", action)
        prolific.sync()
        return study["status"]

    assert [after("paused"), after("live")] == ["PAUSED", "ACTIVE"]
    person = prolific.work("w1", "left")
    assert after("live") == "AWAITING REVIEW"
    prolific.give_back(person)
    assert after("live") == "ACTIVE"
    prolific.publish(4)
    assert (len(prolific.stand_in.studies), study["total_available_places"]) == (1, 5)
    assert after("stopped") == "COMPLETED"


def test_a_pause_made_on_prolific_is_left_alone(market):
    prolific = market("prolific").publish()
    (study,) = prolific.stand_in.studies.values()
    study["status"] = "PAUSED"
    prolific.sync()
    assert study["status"] == "PAUSED"


def test_each_way_out_has_a_code_of_its_own_and_none_approves_by_itself(market):
    prolific = market("prolific").publish(20)
    people = {outcome: prolific.work(f"w{number}", outcome) for number, outcome in enumerate(Outcome.values)}
    assert len({found["entered_code"] for found in prolific.stand_in.submissions.values()}) == len(Outcome)
    asked = {
        o for o, p in people.items() if prolific.stand_in.submissions[p.submission_id]["return_requested"]
    }
    assert asked == set(Outcome.values) - {"finished"}
    assert "AUTOMATICALLY_APPROVE" not in str(prolific.stand_in.studies)
    human, bot = (
        re.sub(r"\b[A-Z2-9]{10}\b", "", last_screen(people[o])) for o in ("partner_left", "bot_failed")
    )
    assert human == bot


def test_a_borrowed_completion_code_earns_a_request_to_return(market):
    prolific = market("prolific").publish()
    prolific.accept("borrower")
    (submission,) = prolific.stand_in.submissions.values()
    prolific.stand_in.complete(submission["id"], prolific.terms.codes["finished"])
    prolific.pay_due()
    assert (prolific.paid(), submission["return_requested"]) == ([], True)


def test_an_automatic_approval_enters_the_ledger_and_is_not_paid_again(market):
    prolific = market("prolific").publish()
    people = [prolific.work("finisher"), prolific.work("abandoned", "partner_left")]
    prolific.sync()
    quoted = prolific.post("payments", "due")
    for person in people:
        prolific.stand_in.move_submission({"action": "APPROVE"}, person.submission_id)
    prolific.sync()
    assert "things have changed" in said(prolific.confirm(quoted))
    assert "Nothing is due" in said(prolific.post("payments", "due"))
    assert spending.spend(prolific.study)[0].paid == 600


def test_a_finisher_whose_submission_timed_out_is_paid_by_bonus(market):
    prolific = market("prolific").publish()
    person = prolific.work("w1", hands_in=False)
    prolific.sync()
    assert "Nothing is due" in said(prolific.post("payments", "due"))
    prolific.stand_in.submissions[person.submission_id]["status"] = "TIMED-OUT"
    prolific.pay_due()
    assert prolific.paid() == [("w1", 300)]


def test_entry_is_checked_against_the_submission(market):
    prolific = market("prolific").publish()
    other = market("prolific", cast.make_study("a", slug="other")).publish()
    elsewhere = other.accept("w2").replace(other.terms.key, prolific.terms.key)
    link = prolific.stand_in.accept("w1", prolific.stand_in.studies[prolific.terms.remote_id])
    for wrong in (f"{link}&PROLIFIC_PID=w3", f"{link}&SESSION_ID=unknown", elsewhere):
        with pytest.raises(Refusal, match="does not know this link"):
            prolific.come(wrong)
    with pytest.raises(Refusal, match="incomplete"):
        prolific.come(f"{link}&SESSION_ID=../studies")
    assert not prolific.study.participants.exists()
    assert prolific.come(link).worker_id == "w1"


def test_while_prolific_is_down_people_can_resume_but_not_start(market):
    prolific = market("prolific").publish()
    link, newcomer = prolific.accept("w1"), prolific.accept("w2")
    person = prolific.come(link)

    def fail(operation, moment):
        raise Failure(error(503, "Down"))

    prolific.stand_in.interfere = fail
    assert prolific.come(link) == person
    with pytest.raises(Refusal, match="try again in a minute"):
        prolific.come(newcomer)


def test_a_bonus_that_prolific_reads_differently_is_not_paid(market, monkeypatch):
    prolific = market("prolific").publish()
    person = prolific.work("w1")
    prolific.sync()
    set_up = prolific.stand_in.set_up_bonuses
    misread = {"csv_bonuses": f"{person.submission_id},30"}
    monkeypatch.setattr(prolific.stand_in, "set_up_bonuses", lambda given: set_up(given | misread))
    prolific.confirm(prolific.decide(person, "bonus", amount="0.30", reason="Thanks."))
    prolific.sync()
    assert prolific.paid() == []
    assert "read the amount differently" in prolific.page().text


def test_slow_finishers_raise_a_warning_that_a_top_up_clears(market):
    prolific = market("prolific").publish()
    for worker in ("w1", "w2"):
        prolific.work(worker, minutes=30)
    prolific.pay_due()
    assert "below Prolific's minimum" in prolific.page().text
    quoted = prolific.post("payments", "decide", kind="bonus", amount="1", reason="Top-up.", finishers="on")
    assert quoted.context["wage"] == 800
    prolific.confirm(quoted)
    prolific.sync()
    assert "below Prolific's minimum" not in prolific.page().text
