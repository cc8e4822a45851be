"""The pay rules: what each way out earns, and which payments that calls for."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from django.db.models import BigIntegerField, Exists, F, OuterRef, Prefetch, Q, QuerySet, Subquery, Sum
from django.db.models.functions import Coalesce

from studies.models import Outcome, Participant
from studies.models.recruiting import LedgerEntry, Recruitment, Submission
from studies.recruiting import money
from studies.recruiting.recruiter import Recruiter
from studies.recruiting.services import recruiter_for
from studies.transactions import exclusive

Kind, State, Status = LedgerEntry.Kind, LedgerEntry.State, Submission.Status

EARNINGS = (Kind.REWARD, Kind.TIME)  # a bonus comes on top of what is earned
IN_REVIEW = (Status.SUBMITTED, Status.ASKED_BACK)
LEAST_SECONDS = 60  # accepting and opening a study takes time that the site cannot see
TIME_REASON = "For your time in our study, waiting included. Thank you."
RETURN_REASON = "We have no record that you finished the study. Any pay that you earned follows as a bonus."


def seconds_spent(participant: Participant, terms: Recruitment) -> int:
    assert participant.ended_at
    elapsed = round((participant.ended_at - participant.joined_at).total_seconds())
    return min(elapsed, terms.allowed_minutes * 60)


def earned(participant: Participant, recruiter: Recruiter, lobby_seconds: float) -> int:
    """What somebody whose part has ended is owed in all."""
    terms = recruiter.recruitment
    spent, expected = seconds_spent(participant, terms), terms.minutes * 60
    if participant.outcome == Outcome.FINISHED:
        waiting = min(round(lobby_seconds + participant.outage_seconds), max(0, spent - expected))
        return terms.reward + money.share(terms.reward, waiting, expected)
    wanted = terms.study.per_participant
    amount = money.share(terms.reward, min(participant.completed, wanted), wanted)
    if not participant.at_fault:
        amount = max(amount, money.share(terms.reward, max(spent, LEAST_SECONDS), expected))
    return max(amount, terms.reward) if amount and recruiter.whole_rewards else amount


def lobby_seconds(prefix: str = "") -> Sum:
    return Sum(f"{prefix}waited_seconds", default=0)


def record(recruitment: Recruitment, listed: Iterable[tuple[str, str, str]] = ()) -> None:
    """Bring the submissions up to date with who came here, and with those that the service has `listed`."""
    recruiter = recruiter_for(recruitment)
    statuses = {(worker_id, remote_id): status for worker_id, remote_id, status in listed}
    stored = set(recruitment.submissions.values_list("worker_id", "remote_id", "status")) if statuses else ()
    news = [
        Submission(recruitment=recruitment, worker_id=worker_id, remote_id=remote_id, status=status)
        for (worker_id, remote_id), status in statuses.items()
        if (worker_id, remote_id, status) not in stored
    ]
    unrecorded = recruitment.participants.filter(
        Q(submission=None) | Q(submission__ended_at=None, ended_at__isnull=False)
    )
    if not (news or unrecorded.exists()):
        return
    with exclusive():
        _store(news, ["status"])
        people = unrecorded.annotate(waited=lobby_seconds("seats__"))
        rows = [_submission_of(person, recruiter, person.waited) for person in people]
        _store(rows, ["participant", "outcome", "ended_at", "seconds", "earned"])
        if any(found.status in (Status.APPROVED, Status.REJECTED) for found in news):  # this outdates quotes
            Recruitment.objects.filter(pk=recruitment.pk).update(revision=F("revision") + 1)


def _submission_of(person: Participant, recruiter: Recruiter, waited: float) -> Submission:
    return Submission(
        recruitment=recruiter.recruitment,
        worker_id=person.worker_id,
        remote_id=person.submission_id or person.completion_code,
        participant=person,
        outcome=person.outcome,
        ended_at=person.ended_at,
        seconds=seconds_spent(person, recruiter.recruitment) if person.ended_at else 0,
        earned=earned(person, recruiter, waited) if person.ended_at else 0,
    )


def _store(rows: list[Submission], fields: list[str]) -> None:
    names = ["recruitment", "worker_id", "remote_id"]
    Submission.objects.bulk_create(rows, update_conflicts=True, unique_fields=names, update_fields=fields)


def unsettled(recruitment: Recruitment) -> QuerySet[Any]:
    """Those who are `owed` more than the ledger holds for them, and those whom the service waits on."""
    entries = LedgerEntry.objects.filter(submission=OuterRef("pk")).exclude(state=State.CANCELLED)
    earnings = entries.filter(kind__in=EARNINGS).order_by().values("submission")
    covered = Coalesce(
        Subquery(earnings.annotate(total=Sum("amount")).values("total")), 0, output_field=BigIntegerField()
    )
    in_review = Q(status__in=IN_REVIEW) & ~Exists(entries.filter(kind=Kind.REWARD))
    rejected = Q(status=Status.REJECTED) | Exists(entries.filter(kind=Kind.REJECTION))
    owing = recruitment.submissions.annotate(owed=F("earned") - covered)
    return owing.filter(Q(owed__gt=0) | in_review).exclude(rejected)


def with_entries(submissions: QuerySet[Submission]) -> QuerySet[Submission]:
    """As `due` needs them: with the entries that were not cancelled."""
    standing = LedgerEntry.objects.exclude(state=State.CANCELLED)
    return submissions.prefetch_related(Prefetch("entries", standing))


def covered(submission: Submission) -> int:
    return sum(entry.amount for entry in submission.entries.all() if entry.kind in EARNINGS)


def due(submission: Submission, recruiter: Recruiter) -> list[LedgerEntry]:
    """The entries that the rules call for now, unsaved and without fees. None is ever a rejection."""
    terms, status = recruiter.recruitment, submission.status
    made = {entry.kind for entry in submission.entries.all()}
    inside = submission.participant_id and not submission.ended_at
    if inside or status == Status.REJECTED or Kind.REJECTION in made:
        return []
    by_hand = status == Status.NONE and _will_not_submit(submission, recruiter)
    entries = []

    def add(kind: str, amount: int, reason: str = "") -> None:
        state = State.BY_HAND if by_hand else State.QUEUED
        entries.append(
            LedgerEntry(submission=submission, kind=kind, amount=amount, reason=reason, state=state)
        )

    rest = submission.earned - covered(submission)
    rewarded = Kind.REWARD in made
    if not rewarded and (by_hand or status in IN_REVIEW):
        if rewarded := rest >= terms.reward > 0:
            add(Kind.REWARD, terms.reward)
            rest -= terms.reward
        elif status == Status.SUBMITTED and recruiter.asks_back and Kind.RETURN not in made:
            add(Kind.RETURN, 0, RETURN_REASON)
    # Until a submission is returned, the service may yet approve it by itself and pay for the same time.
    if rest > 0 and Kind.TIME not in made and (rewarded or by_hand or status == Status.RETURNED):
        add(Kind.TIME, rest, TIME_REASON)
    return entries


def _will_not_submit(submission: Submission, recruiter: Recruiter) -> bool:
    terms = recruiter.recruitment
    if not recruiter.remote:
        return True
    if not (terms.synced_at and submission.ended_at):
        return False
    return terms.synced_at > submission.ended_at + timedelta(minutes=terms.allowed_minutes)
