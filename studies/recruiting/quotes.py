"""Nothing enters the ledger, and so no money moves, until a person confirms a quote."""

from dataclasses import dataclass
from itertools import chain, islice
from typing import Any
from urllib.parse import urlsplit

from django.core import signing
from django.db import IntegrityError
from django.db.models import F, QuerySet

from studies.errors import Refusal
from studies.models import Study
from studies.models.recruiting import LedgerEntry, Recruitment, Submission
from studies.recruiting import money, pay, tasks
from studies.recruiting.recruiter import Recruiter
from studies.recruiting.services import connected, recruiter_for
from studies.transactions import exclusive

Kind, State, Status = LedgerEntry.Kind, LedgerEntry.State, Submission.Status

QUOTE_SECONDS = 3600
MOST_PEOPLE = 1000  # in one quote of what is due, so that confirming it stalls no chat
LEAST_REJECTION_CHARACTERS = 100  # Prolific's rule, and no more than any worker is owed
_QUOTED = ("submission_id", "kind", "places", "amount", "fee", "reason", "state")
_STALE = "That quote was already confirmed, or things have changed since. Nothing was added to the ledger."


@dataclass(frozen=True)
class Quote:
    recruitment: Recruitment
    entries: list[LedgerEntry]
    balance: int | None = None
    site_url: str = ""

    @property
    def places(self) -> int:
        return sum(entry.places for entry in self.entries)

    @property
    def amount(self) -> int:
        return sum(entry.amount for entry in self.entries)

    @property
    def fee(self) -> int:
        return sum(entry.fee for entry in self.entries)

    @property
    def total(self) -> int:
        return self.amount + self.fee

    @property
    def token(self) -> str:
        """All that is confirmed, so that nothing can be confirmed that was not shown."""
        terms = self.recruitment
        rows = [[getattr(entry, name) for name in _QUOTED] for entry in self.entries]
        content = [terms.revision, self.site_url, recruiter_for(terms).api_url, rows]
        return signing.dumps(content, salt=f"quote {terms.key}", compress=True)


def for_places(recruitment: Recruitment, places: int, site_url: str) -> Quote:
    recruiter, site_url = connected(recruitment), recruitment.site_url or site_url
    if recruitment.state == Recruitment.State.STOPPED:
        raise Refusal("This recruitment has been stopped. Add a new one.")
    if recruitment.study.status != Study.Status.OPEN and not recruitment.simulated:
        raise Refusal("Open the study first, or those who come would be turned away.")
    if recruitment.entries.filter(kind=Kind.PLACES).exclude(state__in=[State.DONE, State.CANCELLED]).exists():
        raise Refusal("Earlier places are still unsettled. Wait for them, or settle them under Payments.")
    on_stand_in = urlsplit(recruiter.api_url).hostname in ("127.0.0.1", "localhost")
    if recruiter.remote and not on_stand_in and not site_url.startswith("https://"):
        raise Refusal("Workers need a public https:// address for this site. Set EVALSITE_URL.")
    balance, state = recruiter.balance(), State.QUEUED if recruiter.remote else State.DONE
    entries = [
        LedgerEntry(kind=Kind.PLACES, places=size, amount=size * recruitment.reward, fee=fee, state=state)
        for size, fee in recruiter.batches(places)
    ]
    quote = Quote(recruitment, entries, balance, site_url)
    if balance is not None and quote.total > balance:
        cost, funds = (money.show(amount, recruitment.currency) for amount in (quote.total, balance))
        raise Refusal(f"These places cost {cost}, and the account holds {funds}.")
    return quote


def for_due(recruitment: Recruitment) -> Quote:
    recruiter = connected(recruitment)
    pay.record(recruitment)
    submissions = pay.with_entries(pay.unsettled(recruitment)).iterator(MOST_PEOPLE)
    dues = filter(None, (pay.due(found, recruiter) for found in submissions))
    return _priced(recruiter, list(chain.from_iterable(islice(dues, MOST_PEOPLE))))


def for_decision(
    recruitment: Recruitment, submissions: QuerySet[Submission], kind: str, amount: int = 0, reason: str = ""
) -> Quote:
    """What a researcher decides beyond the rules: to approve, reject, ask back or add a bonus."""
    recruiter = connected(recruitment)
    amounts = {Kind.REWARD.value: recruitment.reward, Kind.BONUS.value: amount}
    entries = []
    for submission in pay.with_entries(submissions):
        state = _route(submission, kind, recruiter)
        if kind == Kind.REJECTION and state == State.QUEUED and len(reason) < LEAST_REJECTION_CHARACTERS:
            raise Refusal(f"Explain a rejection in at least {LEAST_REJECTION_CHARACTERS} characters.")
        entries.append(
            LedgerEntry(
                submission=submission, kind=kind, amount=amounts.get(kind, 0), reason=reason, state=state
            )
        )
    return _priced(recruiter, entries)


def _route(submission: Submission, kind: str, recruiter: Recruiter) -> str:
    """The state in which a decision starts out, which says who carries it out."""
    made, status = {entry.kind for entry in submission.entries.all()}, submission.status
    if kind == Kind.BONUS:
        return State.BY_HAND if status == Status.NONE else State.QUEUED
    paid_for_time = Kind.TIME in made and pay.covered(submission) >= submission.earned
    if Kind.REWARD in made or status == Status.APPROVED or paid_for_time:
        raise Refusal(f"{submission} has been paid, or is about to be. You can still add a bonus.")
    if kind in made:
        raise Refusal(f"That is already in the ledger for {submission}.")
    in_review = status in pay.IN_REVIEW
    if kind == Kind.REJECTION:
        return State.QUEUED if in_review else State.DONE  # with nothing to reject, it only withholds pay
    if kind == Kind.REWARD and not recruiter.remote:
        return State.BY_HAND
    if kind == Kind.REWARD and (in_review or status == Status.REJECTED):
        return State.QUEUED
    if kind == Kind.RETURN and recruiter.asks_back and (in_review or status == Status.ACTIVE):
        return State.QUEUED
    raise Refusal(f"{recruiter.recruitment} does not allow that for {submission}.")


def _priced(recruiter: Recruiter, entries: list[LedgerEntry]) -> Quote:
    if not entries:
        raise Refusal("Nothing is due at the moment.")
    for entry in entries:
        if entry.amount and entry.state == State.QUEUED:
            entry.fee = recruiter.fee(entry.amount, entry.kind)
    return Quote(recruiter.recruitment, entries)


def confirm(recruitment: Recruitment, token: str, user: Any) -> None:
    """Write a quote's entries into the ledger. A second confirmation finds a newer revision, and fails."""
    try:
        revision, site_url, api_url, rows = signing.loads(
            token, salt=f"quote {recruitment.key}", max_age=QUOTE_SECONDS
        )
    except signing.BadSignature:
        raise Refusal("That quote has expired. Please ask for a new one.") from None
    common = {"recruitment": recruitment, "currency": recruitment.currency, "confirmed_by": user}
    entries = [LedgerEntry(**common, **dict(zip(_QUOTED, row, strict=True))) for row in rows]
    changes = {"state": Recruitment.State.LIVE, "site_url": site_url, "api_url": api_url} if site_url else {}
    try:
        with exclusive():
            quoted = Recruitment.objects.filter(pk=recruitment.pk, revision=revision)
            if not quoted.update(revision=F("revision") + 1, **changes):
                raise Refusal(_STALE)
            LedgerEntry.objects.bulk_create(entries)
            tasks.request_sync(recruitment.pk)
    except IntegrityError:
        raise Refusal(_STALE) from None
