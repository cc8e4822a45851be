"""The pay rules: what each way out earns, and which payments that calls for."""

from collections.abc import Iterable
from datetime import timedelta

from django.db.models import Exists, F, OuterRef, Prefetch, Q, QuerySet, Sum

from studies.models import Outcome, Participant
from studies.models.recruiting import LedgerEntry, Recruitment, Submission
from studies.recruiting import money
from studies.recruiting.recruiter import Recruiter
from studies.recruiting.services import recruiter_for
from studies.transactions import exclusive

Kind, State, Status = LedgerEntry.Kind, LedgerEntry.State, Submission.Status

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
    listed = list(listed)  # fetched before the lock is taken
    unrecorded = recruitment.participants.exclude(submission__ended_at__isnull=False)
    with exclusive():
        people = list(unrecorded.annotate(waited=lobby_seconds("seats__")))
        if not people and not listed:
            return
        stored = recruitment.submissions.values_list("worker_id", "remote_id", "status")
        news = set(listed) - set(stored) if listed else set()
        rows = [
            Submission(recruitment=recruitment, worker_id=worker_id, remote_id=remote_id, status=status)
            for (worker_id, remote_id), status in {row[:2]: row[2] for row in listed if row in news}.items()
        ]
        _store(rows, ["status"])
        rows = [_submission_of(person, recruiter, person.waited) for person in people]
        _store(rows, ["participant", "outcome", "ended_at", "seconds", "earned"])
        if any(status in (Status.APPROVED, Status.REJECTED) for *_, status in news):  # this outdates quotes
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


def unsettled(recruitment: Recruitment) -> QuerySet[Submission]:
    """Those who have earned more than the ledger holds for them, and those whom the service waits on."""
    entries = LedgerEntry.objects.filter(submission=OuterRef("pk")).exclude(state=State.CANCELLED)
    rewarded = Exists(entries.filter(kind=Kind.REWARD)) & Q(earned__lte=recruitment.reward)
    closed = Exists(entries.filter(kind__in=[Kind.TIME, Kind.REJECTION])) | Q(status=Status.REJECTED)
    open_ended = Q(earned__gt=0) | Q(status__in=[Status.SUBMITTED, Status.ASKED_BACK])
    return recruitment.submissions.filter(open_ended).exclude(rewarded | closed)


def with_entries(submissions: QuerySet[Submission]) -> QuerySet[Submission]:
    """As `due` needs them: with the entries that were not cancelled."""
    standing = LedgerEntry.objects.exclude(state=State.CANCELLED)
    return submissions.prefetch_related(Prefetch("entries", standing))


def due(submission: Submission, recruiter: Recruiter) -> list[LedgerEntry]:
    """The entries that the rules call for now, unsaved and without fees. None is ever a rejection."""
    terms, status = recruiter.recruitment, submission.status
    made = {entry.kind for entry in submission.entries.all()}
    inside = submission.participant_id and not submission.ended_at
    if inside or status == Status.REJECTED or made & {Kind.REJECTION, Kind.TIME}:
        return []
    by_hand = status == Status.NONE and _will_not_submit(submission, recruiter)
    entries = []

    def add(kind: str, amount: int, reason: str = "") -> None:
        state = State.BY_HAND if by_hand else State.QUEUED
        entries.append(
            LedgerEntry(submission=submission, kind=kind, amount=amount, reason=reason, state=state)
        )

    rewarded = Kind.REWARD in made or status == Status.APPROVED
    if not rewarded and (by_hand or status in (Status.SUBMITTED, Status.ASKED_BACK)):
        if rewarded := submission.earned >= terms.reward > 0:
            add(Kind.REWARD, terms.reward)
        elif status == Status.SUBMITTED and recruiter.asks_back and Kind.RETURN not in made:
            add(Kind.RETURN, 0, RETURN_REASON)
    # Until a submission is returned, the service may yet approve it by itself and pay for the same time.
    rest = submission.earned - terms.reward * rewarded
    if rest > 0 and (rewarded or by_hand or status == Status.RETURNED):
        add(Kind.TIME, rest, TIME_REASON)
    return entries


def _will_not_submit(submission: Submission, recruiter: Recruiter) -> bool:
    terms = recruiter.recruitment
    if not recruiter.remote:
        return True
    if not (terms.synced_at and submission.ended_at):
        return False
    return terms.synced_at > submission.ended_at + timedelta(minutes=terms.allowed_minutes)
