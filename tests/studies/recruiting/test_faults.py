"""A timeout, a server's error or a killed worker, before and after each call that moves money."""

import multiprocessing
import os
import signal
import threading
from functools import partial
from itertools import product

import pytest
from django.db import connection

from studies.recruiting import recruiter
from studies.recruiting.stand_ins.server import Failure, Reply
from tests.studies.recruiting.market import Market, let_attempts_settle

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

faults = pytest.mark.parametrize(
    ("fault", "moment"), [*product(["timeout", "crash"], ["before", "after"]), ("error", "after")]
)


@pytest.fixture
def market(transactional_db, services):
    return partial(Market, services)


def in_a_process(market, timeout=None):
    def work():
        recruiter.TIMEOUT_SECONDS = timeout or recruiter.TIMEOUT_SECONDS
        market.sync()

    connection.close()
    return multiprocessing.get_context("fork").Process(target=work)


def sync_with_fault(market, operation, moment, fault):
    """Sync in a process of its own, and strike once."""
    struck, over = threading.Event(), threading.Event()
    worker = in_a_process(market, timeout=1 if fault == "timeout" else None)

    def strike(*now):
        if now != (operation, moment) or struck.is_set():
            return
        struck.set()
        if fault == "error":
            raise Failure(Reply({"__type": "ServiceFault"}, 500))
        if fault == "crash":
            os.kill(worker.pid, signal.SIGKILL)
        over.wait()
        raise ConnectionError

    market.stand_in.interfere = strike
    worker.start()
    worker.join()
    over.set()
    assert struck.is_set()
    assert worker.exitcode == (-signal.SIGKILL if fault == "crash" else 0)


def recover(market):
    """Let the site do what it can by itself. Gives the entries that the page leaves to a person."""
    for _ in range(2):
        market.sync()
        let_attempts_settle()
    market.sync()
    stuck = [entry for entry, _ in market.page().context["stuck"]]
    assert set(market.terms.entries.exclude(state="done")) == set(stuck)
    return stuck


def send_again(market, stuck):
    for entry in stuck:
        market.post("payments", "again", entries=entry.pk)
    market.sync()
    assert not market.terms.entries.exclude(state="done").exists()


@faults
@pytest.mark.parametrize(
    ("service", "operation"),
    [
        ("mturk", "ApproveAssignment"),
        ("mturk", "SendBonus"),
        ("prolific", "move_submission"),
        ("prolific", "set_up_bonuses"),
        ("prolific", "pay_bonuses"),
    ],
)
def test_everybody_is_paid_once_or_listed_for_a_person(market, service, operation, moment, fault):
    market = market(service).publish()
    for worker in ("AW1", "AW2"):
        market.work(worker, minutes=20, outage_seconds=300)
    market.sync()
    market.confirm(market.post("payments", "due"))
    owed = [("AW1", 100), ("AW1", 300), ("AW2", 100), ("AW2", 300)]

    sync_with_fault(market, operation, moment, fault)
    stuck = recover(market)
    assert sorted(market.paid() + [(entry.submission.worker_id, entry.amount) for entry in stuck]) == owed
    if moment == "before" and operation != "set_up_bonuses":
        assert {entry.state for entry in stuck} == {"unknown"}  # and was not sent again unasked
    send_again(market, stuck)
    assert market.paid() == owed


@faults
@pytest.mark.parametrize(
    ("service", "operation", "earlier"),
    [
        ("mturk", "CreateHIT", 0),
        ("prolific", "create_study", 0),
        ("prolific", "move_study", 0),
        ("prolific", "update_study", 3),
    ],
)
def test_places_are_published_once(market, service, operation, earlier, moment, fault):
    market = market(service)
    if earlier:
        market.publish(earlier)
    market.confirm(market.post("recruit", "quote", places=12))

    sync_with_fault(market, operation, moment, fault)
    send_again(market, recover(market))
    if service == "mturk":
        assert sorted(hit["MaxAssignments"] for hit in market.stand_in.on_offer()) == [3, 9]
        assert set(market.terms.entries.values_list("remote_id", flat=True)) == set(market.stand_in.hits)
    else:
        studies = market.stand_in.studies.values()
        assert [(s["status"], s["total_available_places"]) for s in studies] == [("ACTIVE", earlier + 12)]
    assert 1_000_000 - market.stand_in.balance == sum(e.amount + e.fee for e in market.terms.entries.all())


def test_a_person_who_resends_a_bonus_that_prolific_has_yet_to_show_pays_nothing_twice(market):
    prolific = market("prolific").publish()
    person = prolific.work("w1", "no_partner", minutes=5)
    prolific.give_back(person)
    prolific.sync()
    prolific.confirm(prolific.post("payments", "due"))
    submission = prolific.stand_in.submissions[person.submission_id]

    def lose_the_answer(*now):
        if now == ("pay_bonuses", "after"):
            submission["bonus_payments"] = []
            raise ConnectionError

    prolific.stand_in.interfere = lose_the_answer
    prolific.sync()
    entry = prolific.terms.entries.get(state="unknown")
    for action in ("cancel", "by_hand", "again", "cancel"):
        prolific.post("payments", action, entries=entry.pk)
        prolific.sync()
    assert prolific.terms.entries.get(pk=entry.pk).state == "queued"
    submission["bonus_payments"] = [100]
    assert recover(prolific) == []
    assert prolific.paid() == [("w1", 100)]


def test_workers_that_sync_at_once_pay_once(market):
    prolific = market("prolific").publish(8)
    for number in range(8):
        prolific.give_back(prolific.work(f"w{number}", "no_partner", minutes=5))
    prolific.sync()
    prolific.confirm(prolific.post("payments", "due"))
    workers = [in_a_process(prolific) for _ in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0, 0, 0]
    assert prolific.paid() == [(f"w{number}", 100) for number in range(8)]
