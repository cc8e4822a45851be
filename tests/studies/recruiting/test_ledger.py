import csv
import io

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.db.models import ProtectedError
from django.test.utils import CaptureQueriesContext
from django_tasks_db.models import DBTaskResult

from studies.admin.pages import page_url
from studies.exchange.exporting import export
from studies.exchange.withdrawal import withdraw
from studies.models.recruiting import LedgerEntry, Recruitment
from studies.recruiting import spending, tasks
from studies.recruiting.stand_ins.server import Failure, Reply
from tests import cast
from tests.studies.recruiting.market import SECRETS, TERMS, Market, last_screen, run_worker, said

both = pytest.mark.parametrize("service", ["mturk", "prolific"])


@both
def test_submitting_and_confirming_twice_publishes_and_pays_once(market, service):
    market = market(service)
    quoted = market.post("recruit", "quote", places=2)
    assert said(market.confirm(quoted)) == "Confirmed."
    assert "already confirmed" in said(market.confirm(quoted))
    market.sync()
    assert len(market.stand_in.on_offer()) == market.terms.entries.count() == 1

    person = market.work("AW1")
    with pytest.raises(Exception, match="already done"):
        cast.act(person, "answer")
    market.sync()
    one_tab, another_tab = market.post("payments", "due"), market.post("payments", "due")
    for quoted in (one_tab, one_tab, another_tab):
        market.confirm(quoted)
        market.sync()
    assert "has been paid" in said(market.decide(person, "reward"))
    bonus = market.decide(person, "bonus", amount="1.25", reason="Thank you.")
    for _ in range(2):
        market.confirm(bonus)
        market.sync()
    assert market.paid() == [("AW1", 125), ("AW1", 300)]
    assert market.terms.error == ""


def test_a_quote_dies_with_the_terms_that_it_was_made_for(market):
    prolific = market("prolific")
    quoted, edit = (
        prolific.post("recruit", "quote", places=2),
        page_url(prolific.study, "recruit-edit", prolific.pk),
    )
    prolific.client.post(edit, TERMS | {"reward": "30"})
    assert "things have changed" in said(prolific.confirm(quoted))
    assert "expired" in said(prolific.post("recruit", "confirm", quote="made up"))
    assert not LedgerEntry.objects.exists()
    prolific.publish()
    assert prolific.client.post(edit, TERMS).status_code == 404
    assert prolific.terms.reward == 3000


@pytest.mark.parametrize(
    ("service", "terms", "problem"),
    [
        ("prolific", {"reward": "1.99"}, "The least allowed for this time is $2.00."),
        ("prolific", {"allowed_minutes": 39}, "Allow at least 40 minutes."),
        ("prolific", {"currency": "EUR"}, "GBP or USD"),
        ("prolific", {"project": "../x"}, "only letters and digits"),
        ("mturk", {"reward": "1.234"}, "2 decimal places"),
        ("mturk", {"reward": "0"}, "$0.01"),
        ("mturk", {"countries": "USA"}, "two-letter codes"),
        ("link", {"finish_url": "javascript:alert(1)"}, "starts with https://"),
        ("link", {"finish_url": "http://127.0.0.1/credit?code={id}"}, "the link must carry one"),
        ("link", {"id_parameter": "via"}, "Choose another."),
    ],
)
def test_bad_terms_are_refused_with_the_reason(market, service, terms, problem):
    assert problem in str(market(service, **terms).saved.context["form"].errors)
    assert not Recruitment.objects.exists()


def test_publishing_is_refused_with_the_reason(market, monkeypatch):
    prolific = market("prolific", cast.make_study("a", status="draft"))

    def refusal(places=5):
        return said(prolific.post("recruit", "quote", places=places))

    assert "Open the study first" in refusal()
    prolific.study.status = "open"
    prolific.study.save()
    assert "greater than or equal to 1" in refusal(0)
    prolific.stand_in.balance = 1999
    assert refusal() == "These places cost $20.00, and the account holds $19.99."
    prolific.stand_in.currency = "GBP"
    assert "pays in GBP" in refusal()
    monkeypatch.setenv("EVALSITE_PROLIFIC_TOKEN", "another-dummy")
    assert "does not accept EVALSITE_PROLIFIC_TOKEN" in refusal()
    monkeypatch.setenv("EVALSITE_PROLIFIC_TOKEN", "")
    assert "Set EVALSITE_PROLIFIC_TOKEN" in refusal()
    # The same stand-in, by a spelling that the site takes for a real service.
    monkeypatch.setenv("EVALSITE_PROLIFIC_URL", prolific.stand_in.url.replace("127.0.0.1", "127.1"))
    assert "public https:// address" in refusal()
    assert not LedgerEntry.objects.exists()


def test_what_was_confirmed_for_one_address_is_never_sent_to_another(market, monkeypatch):
    prolific = market("prolific")
    prolific.confirm(prolific.post("recruit", "quote", places=2))
    monkeypatch.setenv("EVALSITE_PROLIFIC_URL", prolific.stand_in.url.replace("127.0.0.1", "localhost"))
    prolific.sync()
    assert not prolific.stand_in.studies
    assert "but the site now uses" in prolific.page("recruit").text


@both
def test_a_refused_payment_waits_for_a_person_and_shows_no_credential(market, service, caplog):
    market = market(service).publish()
    market.work("AW1")
    market.sync()
    market.confirm(market.post("payments", "due"))

    def quote_the_request(operation, moment):
        if operation in ("ApproveAssignment", "move_submission"):
            text = " ".join(
                value for name, value in SECRETS.items() if ("AWS" in name) == (service == "mturk")
            )
            raise Failure(Reply({"__type": "RequestError", "Message": text, "error": {"detail": text}}, 400))

    market.stand_in.interfere = quote_the_request
    market.sync()
    stored = str([list(model.objects.values()) for model in (LedgerEntry, Recruitment, DBTaskResult)])
    shown = market.page().text + market.page("recruit").text + caplog.text + stored
    assert "[hidden]" in shown
    assert not [secret for secret in SECRETS.values() if secret in shown]

    market.stand_in.interfere = lambda operation, moment: None
    market.sync()
    assert market.paid() == []
    market.post("payments", "again", entries=market.terms.entries.get(state="refused").pk)
    market.sync()
    assert market.paid() == [("AW1", 300)]


@both
def test_a_payment_that_is_throttled_for_long_stays_queued(market, service):
    market = market(service).publish()
    market.work("AW1")
    market.sync()
    market.confirm(market.post("payments", "due"))
    market.stand_in.throttle_every = 1
    market.sync()
    assert "fewer requests" in market.terms.error
    market.stand_in.throttle_every = 0
    market.sync()
    assert (market.paid(), market.terms.error) == ([("AW1", 300)], "")


def test_a_cancelled_payment_is_owed_again(market):
    mturk = market("mturk").publish()
    mturk.work("AW1", "no_partner", minutes=20)
    mturk.sync()
    mturk.confirm(mturk.post("payments", "due"))
    mturk.post("payments", "cancel", entries=mturk.terms.entries.get(kind="reward").pk)
    mturk.sync()
    assert (mturk.paid(), mturk.page(unsettled="on").context["owed"]) == ([("AW1", 100)], 300)
    mturk.pay_due()
    assert mturk.paid() == [("AW1", 100), ("AW1", 300)]


def test_a_link_pays_through_the_payment_sheet(market):
    link = market("link", id_parameter="pid", currency="EUR").publish()
    people = [link.work("=1%2B1"), link.work("waiter", "no_partner", minutes=4), link.work("quitter", "left")]
    assert "You have earned €0.80" in last_screen(people[1])
    link.pay_due()

    def sheet():
        text = link.client.get(page_url(link.study, "payment-sheet", link.pk)).text
        return [(row["id"], row["code"], row["amount"]) for row in csv.DictReader(io.StringIO(text))]

    assert sheet() == [
        ("'=1+1", people[0].completion_code, "3.00"),
        ("waiter", people[1].completion_code, "0.80"),
    ]
    shown = link.page().context["sheet_ids"]
    late = link.work("late")
    link.pay_due()
    link.post("payments", "done", entries=shown)
    assert "moved on" in said(link.post("payments", "done", entries=shown))
    assert sheet() == [("late", late.completion_code, "3.00")]
    assert spending.spend(link.study) == [spending.Spend("EUR", 380, 0, 300, 1500)]


def test_a_link_sends_people_on_by_their_way_out(market):
    addresses = {
        "finish_url": "http://127.0.0.1/ok?id={id}&c={code}",
        "exit_url": "http://127.0.0.1/no?id={id}",
    }
    link = market("link", id_parameter="pid", reward="0", **addresses).publish()
    finisher = link.work("a%26b")
    assert f'href="http://127.0.0.1/ok?id=a%26b&c={finisher.completion_code}"' in last_screen(finisher)
    assert 'href="http://127.0.0.1/no?id=c"' in last_screen(link.work("c", "screened_out"))


def test_the_ledger_outlives_a_participant_and_blocks_a_delete(market):
    link = market("link", id_parameter="pid").publish()
    person = link.work("w1")
    link.pay_due()
    person.delete()
    assert "w1" in link.page().text
    assert spending.spend(link.study)[0].pending == 300
    with pytest.raises(ProtectedError):
        link.study.delete()


def test_a_withdrawal_keeps_what_is_owed_and_an_export_holds_no_credential(market, tmp_path):
    prolific = market("prolific").publish()
    withdraw(prolific.work("withdrawer"))
    prolific.pay_due()
    assert prolific.paid() == [("withdrawer", 300)]
    export(prolific.study, tmp_path, lambda share, text: None)
    exported = "".join(path.read_text(errors="replace") for path in tmp_path.rglob("*.*"))
    assert "reward" in exported
    assert not [text for text in [*SECRETS.values(), "withdrawer"] if text in exported]


def test_only_members_reach_a_recruitment(market):
    link = market("link").publish()
    other = market("link", cast.make_study("a", slug="other")).publish()
    for name in ("recruit-act", "payments-act", "payment-sheet"):
        assert other.client.post(page_url(other.study, name, link.pk)).status_code == 404
    link.study.members.set([User.objects.create(username="somebody else")])
    assert link.client.get(page_url(link.study, "payments")).status_code == 404
    assert link.post("recruit", "stopped").status_code == 404


def test_the_payments_page_makes_the_same_queries_for_more_people(market):
    link, counts = market("link", id_parameter="pid").publish(), []
    for people in (2, 8):
        for number in range(people):
            link.work(f"w{people}-{number}")
        link.pay_due()
        with CaptureQueriesContext(connection) as queries:
            link.page()
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_the_task_worker_syncs_on_request_and_while_there_is_anything_to_watch(transactional_db, services):
    prolific = Market(services, "prolific")
    tasks.schedule()
    assert not DBTaskResult.objects.exists()
    prolific.confirm(prolific.post("recruit", "quote", places=2))
    tasks.schedule()
    assert DBTaskResult.objects.count() == 1
    run_worker()
    prolific.work("w1")
    tasks.schedule()
    run_worker()
    assert prolific.terms.submissions.get().status == "submitted"

    prolific.confirm(prolific.post("payments", "due"))
    prolific.post("recruit", "stopped")
    run_worker()
    assert prolific.paid() == [("w1", 300)]
    Recruitment.objects.update(applied_at=prolific.terms.applied_at - tasks.AFTERMATH)
    tasks.schedule()
    assert not DBTaskResult.objects.ready().exists()
