"""An entry's life after it is confirmed. Each step is a conditional update, so only one process takes it.

queued → sending → done, refused or unknown. "Sending" is committed before the call, so a crash leaves
a mark. Only the service's own records or a person take an entry out of "unknown".
"""

import logging
from collections.abc import Collection
from datetime import timedelta
from typing import Any

from django.db.models import F, Q, QuerySet, Sum
from django.utils import timezone

from studies.errors import Refusal
from studies.models.recruiting import LedgerEntry, Recruitment, Submission
from studies.recruiting import money
from studies.recruiting.recruiter import Declined, Recruiter, Unanswered, Unavailable
from studies.transactions import exclusive

log = logging.getLogger(__name__)

Kind, State, Status = LedgerEntry.Kind, LedgerEntry.State, Submission.Status

# Longer than any attempt lasts, and than the minutes that Prolific takes to show a bonus.
SETTLING = timedelta(minutes=15)
FOR_A_PERSON = (State.UNKNOWN, State.REFUSED)
CLOSED = (State.DONE, State.CANCELLED)

# What a person may do with an entry: its new state, and the states that allow it.
SETTLEMENTS: dict[str, tuple[str, tuple[str, ...]]] = {
    "done": (State.DONE, (State.UNKNOWN, State.BY_HAND)),
    "again": (State.QUEUED, FOR_A_PERSON),
    "by_hand": (State.BY_HAND, (State.REFUSED,)),
    "cancel": (State.CANCELLED, (State.QUEUED, State.REFUSED, State.BY_HAND)),
}


def send_queued(recruiter: Recruiter, with_places: bool) -> None:
    """Raises `Unavailable` or `Unanswered` at the first such answer: the rest can wait for a better time."""
    settled = timezone.now() - SETTLING
    rested = Q(sent_at=None) | Q(sent_at__lt=settled)
    queued = recruiter.recruitment.entries.filter(rested, state=State.QUEUED).select_related("submission")
    for entry in queued if with_places else queued.exclude(kind=Kind.PLACES):
        # Whoever asked for another try may be mistaken, and an old order may come from a backup.
        doubtful = entry.sent_at or (entry.kind == Kind.PLACES and entry.created_at < settled)
        if doubtful and _shown(entry, recruiter):
            continue
        if _move(entry, [State.QUEUED], State.SENDING, sent_at=timezone.now()):
            _send(entry, recruiter)


def _send(entry: LedgerEntry, recruiter: Recruiter) -> None:
    in_flight = [State.SENDING, State.UNKNOWN]  # a slow attempt may have been taken for a crash
    try:
        if not entry.sent_at and (doubt := _unrecorded_bonuses(entry, recruiter)):
            _move(entry, in_flight, State.UNKNOWN, note=doubt)
            return
        recruiter.send(entry)
    except Unavailable:
        _move(entry, [State.SENDING], State.QUEUED, sent_at=entry.sent_at)
        raise
    except Declined as error:
        _move(entry, in_flight, State.REFUSED, sent_at=entry.sent_at, note=str(error))
    except Exception as error:
        text = str(error) if isinstance(error, Unanswered) else f"Sending failed ({type(error).__name__})."
        log.warning("The outcome of ledger entry %s is unknown: %s", entry.reference, text)
        _move(entry, in_flight, State.UNKNOWN, note=text, remote_id=entry.remote_id)
        raise Unanswered(text) from None
    else:
        _move(entry, [*in_flight, State.QUEUED], State.DONE, remote_id=entry.remote_id, fee=entry.fee)


def _unrecorded_bonuses(entry: LedgerEntry, recruiter: Recruiter) -> str:
    """Why a bonus may have been paid already: after the backup that this site runs on, or by hand."""
    if not (entry.submission and entry.kind in LedgerEntry.BONUSES):
        return ""
    try:
        paid = recruiter.bonuses_paid(entry.submission)
    except Unanswered as error:  # it only read
        raise Unavailable(str(error)) from None
    sent = entry.submission.entries.filter(
        kind__in=LedgerEntry.BONUSES, state=State.DONE, sent_at__isnull=False
    )
    if (unrecorded := paid - sent.aggregate(total=Sum("amount", default=0))["total"]) <= 0:
        return ""
    amount = money.show(unrecorded, entry.currency)
    return f"Held back: the service has paid this person {amount} in bonuses that the ledger lacks."


def _move(entry: LedgerEntry, origins: Collection[str], state: str, **changes: Any) -> bool:
    rows = LedgerEntry.objects.filter(pk=entry.pk, state__in=origins)
    if state == State.SENDING:  # an entry that was tried and queued again since it was read must rest first
        rows = rows.filter(sent_at=entry.sent_at)
    with exclusive():
        moved = bool(rows.update(state=state, **changes))
        if moved and state == State.DONE and entry.kind == Kind.PLACES:
            Recruitment.objects.filter(pk=entry.recruitment_id).update(applied="")  # to be steered anew
    return moved


def _shown(entry: LedgerEntry, recruiter: Recruiter) -> bool:
    """Close an entry that the service turns out to have carried out."""
    if shown := entry.kind in (Kind.PLACES, *LedgerEntry.BONUSES) and recruiter.shows(entry):
        _move(entry, [entry.state], State.DONE, remote_id=entry.remote_id, note="The service shows it.")
    return shown


def resolve_doubts(recruiter: Recruiter) -> None:
    entries = recruiter.recruitment.entries.select_related("submission")
    cut_off = entries.filter(state=State.SENDING, sent_at__lt=timezone.now() - SETTLING)
    cut_off.update(state=State.UNKNOWN, note="The site stopped while it was sending this.")
    for entry in entries.filter(state__in=FOR_A_PERSON, sent_at__isnull=False):
        _shown(entry, recruiter)
    if recruiter.remote:  # a HIT that a person vouched for must still be found, or nobody in it is paid
        for entry in entries.filter(kind=Kind.PLACES, state=State.DONE, remote_id=""):
            _shown(entry, recruiter)


def follow_statuses(recruiter: Recruiter) -> None:
    """Take in approvals and rejections, whether they were ours, made at the service or automatic."""
    terms = recruiter.recruitment
    rewards = terms.entries.filter(kind=Kind.REWARD).exclude(state=State.CANCELLED)
    approved = terms.submissions.filter(status=Status.APPROVED)
    unrecorded = list(approved.exclude(pk__in=rewards.values("submission")))
    fee = recruiter.fee(terms.reward, Kind.REWARD) if unrecorded else 0
    note = "Approved at the service, by hand or automatically."
    common = {"recruitment": terms, "amount": terms.reward, "fee": fee, "currency": terms.currency}
    shown = (
        Q(kind=Kind.REWARD, submission__status=Status.APPROVED)
        | Q(kind=Kind.REJECTION, submission__status=Status.REJECTED)
        | Q(kind=Kind.RETURN, submission__status=Status.RETURNED)
    )
    with exclusive():
        LedgerEntry.objects.bulk_create(
            [
                LedgerEntry(**common, submission=s, kind=Kind.REWARD, state=State.DONE, note=note)
                for s in unrecorded
            ],
            ignore_conflicts=True,
        )
        terms.entries.filter(shown).exclude(state__in=CLOSED).update(
            state=State.DONE, note="The service shows it."
        )


def settlements_for(entry: LedgerEntry) -> list[str]:
    allowed = {name for name, (_, origins) in SETTLEMENTS.items() if entry.state in origins}
    if entry.kind not in LedgerEntry.PAY:
        allowed.discard("by_hand")
    elif entry.sent_at and entry.state == State.QUEUED:
        allowed.discard("cancel")  # it may have been paid, so the rules must not propose it afresh
    return [name for name in SETTLEMENTS if name in allowed]


def settle(entries: QuerySet[LedgerEntry], how: str, user: Any) -> None:
    """Record what a person found or decided, for all of these entries or for none."""
    state = SETTLEMENTS[how][0]
    note = f"{State(state).label}, by {user} on {timezone.now():%Y-%m-%d %H:%M} UTC."
    with exclusive():
        cases = [
            LedgerEntry(**row) for row in entries.order_by().values("state", "kind", "sent_at").distinct()
        ]
        if not cases or not all(how in settlements_for(case) for case in cases):
            raise Refusal("The ledger has moved on since that page was shown. Nothing was changed.")
        entries.update(state=state, note=note, fee=0 if state == State.BY_HAND else F("fee"))
        Recruitment.objects.filter(pk__in=entries.values("recruitment")).update(revision=F("revision") + 1)
