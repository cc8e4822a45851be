"""A site that runs on a backup, while the services remember all that happened since."""

from contextlib import contextmanager

import pytest
from django.db import transaction
from django.db.models import F

from studies.models.recruiting import LedgerEntry
from studies.recruiting import ledger
from studies.recruiting.stand_ins.server import Failure, Reply
from tests.studies.recruiting.market import let_attempts_settle

pytestmark = pytest.mark.parametrize("service", ["mturk", "prolific"])
OWED = [("AW1", 100), ("AW1", 300)]


@contextmanager
def lost_to_a_restore():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)
    LedgerEntry.objects.update(created_at=F("created_at") - ledger.SETTLING)


def with_a_finisher(market):
    person = market.publish().work("AW1", minutes=20, outage_seconds=300)
    market.sync()
    return market, person


def test_payments_that_were_queued_in_the_backup_are_not_sent_again(market, service):
    market, _ = with_a_finisher(market(service))
    market.confirm(market.post("payments", "due"))
    with lost_to_a_restore():
        market.sync()
    for _ in range(2):
        market.sync()
    assert market.paid() == OWED
    assert {entry.state for entry in market.terms.entries.all()} == {"done"}


def test_pay_that_the_backup_takes_for_due_is_not_sent_again(market, service):
    market, _ = with_a_finisher(market(service))
    with lost_to_a_restore():
        market.pay_due()
    market.pay_due()
    assert "paid this person $1.00 in bonuses that the ledger lacks" in market.page().text
    let_attempts_settle()
    market.sync()
    assert market.paid() == OWED


def test_a_person_can_release_a_bonus_that_was_held_back(market, service):
    market, person = with_a_finisher(market(service))
    market.pay_due()
    with lost_to_a_restore():
        market.confirm(market.decide(person, "bonus", amount="0.50", reason="Thank you."))
        market.sync()
    market.confirm(market.decide(person, "bonus", amount="2.00", reason="For the second part."))
    market.sync()
    assert market.paid() == sorted([*OWED, ("AW1", 50)])
    market.post("payments", "again", entries=market.terms.entries.get(state="unknown").pk)
    let_attempts_settle()
    market.sync()
    assert market.paid() == sorted([*OWED, ("AW1", 50), ("AW1", 200)])


def test_a_bonus_waits_while_the_service_cannot_say_what_it_has_paid(market, service):
    market, _ = with_a_finisher(market(service))
    market.confirm(market.post("payments", "due"))

    def fail_to_read(operation, moment):
        if operation in ("ListBonusPayments", "get_submission"):
            raise Failure(Reply({"__type": "ServiceFault"}, 500))

    market.stand_in.interfere = fail_to_read
    market.sync()
    assert market.terms.entries.get(kind="time").state == "queued"
    market.stand_in.interfere = lambda operation, moment: None
    market.sync()
    assert market.paid() == OWED


def test_places_that_were_queued_in_the_backup_are_not_bought_again(market, service):
    market = market(service)
    market.confirm(market.post("recruit", "quote", places=5))
    with lost_to_a_restore():
        market.sync()
    balance = market.stand_in.balance
    market.sync()
    assert market.stand_in.balance == balance
    assert market.terms.entries.get().state == "done"
