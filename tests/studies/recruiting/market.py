"""The stand-ins, a researcher who uses the admin's pages, and workers who come and go."""

import asyncio
import html
import os
import re
import socket
from contextlib import contextmanager
from datetime import timedelta
from urllib.parse import parse_qsl, urlsplit
from urllib.request import ProxyHandler, build_opener

from django.contrib.auth.models import User
from django.contrib.messages import get_messages
from django.core.management import call_command
from django.db.models import F
from django.test import Client
from django_tasks_db.models import DBTaskResult

from studies.admin.pages import page_url
from studies.models import Participant, Study
from studies.models.recruiting import LedgerEntry
from studies.path import progress, screens
from studies.recruiting import ledger, recruiter, sync
from studies.recruiting.entry import identify
from studies.recruiting.stand_ins.mturk import MTurkStandIn
from studies.recruiting.stand_ins.prolific import ProlificStandIn
from studies.transactions import exclusive
from tests import cast

SECRETS = {
    "AWS_ACCESS_KEY_ID": "DUMMYACCESSKEY",
    "AWS_SECRET_ACCESS_KEY": "dummy-secret-key",
    "EVALSITE_PROLIFIC_TOKEN": "stand-in-token",
}
TERMS = {  # $12 an hour, or 20 cents a minute
    "description": "Chat & <rate>.",
    "project": "project1",
    "currency": "USD",
    "reward": "3.00",
    "minutes": 15,
    "allowed_minutes": 90,
    "days": 3,
    "min_approval_rate": 95,
    "min_approved": 100,
}


@contextmanager
def stand_ins(monkeypatch):
    """Both services on loopback, with dummy credentials. Looking up any other host fails the test."""
    look_up, strays = socket.getaddrinfo, []

    def on_loopback_only(host, *arguments, **options):
        if host not in ("127.0.0.1", "localhost"):
            strays.append(host)
            raise OSError("not on loopback")
        return look_up(host, *arguments, **options)

    with MTurkStandIn().serving() as mturk, ProlificStandIn().serving() as prolific:
        variables = {
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "no_proxy": "*",
            "EVALSITE_MTURK_URL": mturk.url,
            "EVALSITE_PROLIFIC_URL": prolific.url,
        }
        for name, value in (SECRETS | variables).items():
            monkeypatch.setenv(name, value)
        for name in ("AWS_SESSION_TOKEN", "AWS_PROFILE"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setattr(socket, "getaddrinfo", on_loopback_only)
        monkeypatch.setattr(recruiter, "THROTTLE_PAUSES", (0, 0))
        yield {"mturk": mturk, "prolific": prolific, "link": None}
    assert not strays


def said(response):
    """The admin's latest message."""
    return [str(message) for message in get_messages(response.wsgi_request)][-1]


def last_screen(participant):
    return html.unescape(screens.render(cast.fresh(participant)).frame["html"])


class Market:
    """One recruitment of one study."""

    def __init__(self, services, service, study=None, **terms):
        self.service, self.stand_in = service, services[service]
        self.study = study or cast.make_study("a", turns=1)
        self.user, _ = User.objects.get_or_create(username="researcher", is_staff=True)
        self.study.members.add(self.user)
        self.client = Client(SERVER_NAME="localhost")
        self.client.force_login(self.user, "django.contrib.auth.backends.ModelBackend")
        self.saved = self.client.post(page_url(self.study, "recruit-add", service), TERMS | terms)
        self.pk = self.study.recruitments.values_list("pk", flat=True).last()

    @property
    def terms(self):
        return self.study.recruitments.get(pk=self.pk)

    def post(self, tab, action, **fields):
        return self.client.post(page_url(self.study, f"{tab}-act", self.pk), {"action": action, **fields})

    def page(self, tab="payments", **query):
        response = self.client.get(page_url(self.study, tab), query)
        assert response.status_code == 200
        return response

    def confirm(self, quoted):
        assert quoted.status_code == 200, said(quoted)
        token = re.search(r'name="quote" value="(.*?)"', quoted.text)[1]
        return self.client.post(quoted.wsgi_request.path, {"action": "confirm", "quote": token})

    def sync(self):
        sync.sync(self.pk)

    def publish(self, places=5):
        self.confirm(self.post("recruit", "quote", places=places))
        self.sync()
        assert self.terms.error == ""
        return self

    def pay_due(self):
        self.sync()
        self.confirm(self.post("payments", "due"))
        self.sync()

    def decide(self, person, kind, **fields):
        return self.post(
            "payments", "decide", submission=cast.fresh(person).submission.pk, kind=kind, **fields
        )

    def paid(self):
        return sorted(self.stand_in.paid)

    def come(self, link, **options):
        study = Study.objects.prefetch_related("recruitments").get(pk=self.study.pk)
        arrival = asyncio.run(identify(study, dict(parse_qsl(urlsplit(link).query))))
        return cast.join(study, simulated=arrival.simulated, **vars(arrival), **options)

    def accept(self, worker):
        return self.stand_in.accept(worker) if self.stand_in else f"{self.terms.link}&pid={worker}"

    def work(self, worker, outcome="finished", minutes=10, hands_in=True, **fields):
        """Somebody accepts, ends this way after this long, and follows the last screen."""
        person = self.come(self.accept(worker))
        if outcome == "finished":
            cast.answer(cast.talk(*cast.seat(self.study, person)))
        else:
            with exclusive():
                progress.finish(person, outcome)
        Participant.objects.filter(pk=person.pk).update(
            joined_at=F("ended_at") - timedelta(minutes=minutes), **fields
        )
        if hands_in:
            self.hand_in(person)
        return cast.fresh(person)

    def hand_in(self, person):
        screen = last_screen(person)
        if self.service == "prolific":
            self.stand_in.complete(person.submission_id, re.search(r"complete\?cc=(\w+)", screen)[1])
        elif self.service == "mturk" and "Submit the HIT" in screen:
            form = "&".join(map("=".join, re.findall(r'name="(\w+)" value="(\w+)"', screen)))
            build_opener(ProxyHandler({})).open(
                re.search(r'action="(.*?)"', screen)[1], form.encode()
            ).close()

    def give_back(self, person):
        self.stand_in.submissions[person.submission_id]["status"] = "RETURNED"


def let_attempts_settle():
    LedgerEntry.objects.update(sent_at=F("sent_at") - ledger.SETTLING)


def run_worker():
    """Run the real task worker until its queue is empty."""
    call_command("db_worker", batch=True, startup_delay=False, reload=False, interval=0, verbosity=0)
    assert not DBTaskResult.objects.failed().exists()
