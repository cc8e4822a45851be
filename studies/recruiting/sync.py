"""Keeping a recruitment and its service in step. Any step may be cut off, and is safe to run again."""

from django.db.models import F
from django.utils import timezone

from studies.errors import Refusal
from studies.models import Study
from studies.models.recruiting import LedgerEntry, Recruitment
from studies.path import admission
from studies.recruiting import ledger, pay
from studies.recruiting.recruiter import Recruiter, RecruiterError
from studies.recruiting.services import connected
from studies.transactions import exclusive

State = Recruitment.State


def steer(recruitment: Recruitment, state: str) -> None:
    """Pause, resume or stop. The next sync tells the service; a resumed HIT is listed for its days anew."""
    with exclusive():
        running = Recruitment.objects.filter(pk=recruitment.pk, state__in=[State.LIVE, State.PAUSED])
        if not running.update(state=state, applied="", revision=F("revision") + 1):
            raise Refusal("This recruitment is not running.")
        if state == State.STOPPED:
            unsent = recruitment.entries.filter(state=LedgerEntry.State.QUEUED, sent_at=None)
            unsent.filter(kind=LedgerEntry.Kind.PLACES).update(state=LedgerEntry.State.CANCELLED)


def wanted_state(recruitment: Recruitment) -> str:
    """Places are offered only while the study can take people: each one turned away has to be paid."""
    study = recruitment.study
    if recruitment.state != State.LIVE or recruitment.simulated:
        return recruitment.state
    has_room = study.status == Study.Status.OPEN and admission.occupancy(study)[1] > 0
    return State.LIVE if has_room else State.PAUSED


def sync(recruitment_id: int) -> None:
    errors = []
    for step in (_apply, ledger.resolve_doubts, _fetch, _send, _apply):
        try:  # each step reads the recruitment afresh, since a researcher may just have stopped it
            step(connected(Recruitment.objects.select_related("study").get(pk=recruitment_id)))
        except RecruiterError as error:
            errors.append(str(error))
    Recruitment.objects.filter(pk=recruitment_id).update(error=" ".join(dict.fromkeys(errors)))


def _apply(recruiter: Recruiter) -> None:
    terms = recruiter.recruitment
    if (state := wanted_state(terms)) != terms.applied:
        recruiter.steer(state)
        unchanged = Recruitment.objects.filter(pk=terms.pk, revision=terms.revision)
        unchanged.update(applied=state, applied_at=timezone.now())


def _fetch(recruiter: Recruiter) -> None:
    started = timezone.now()
    pay.record(recruiter.recruitment, recruiter.submissions())
    ledger.follow_statuses(recruiter)
    Recruitment.objects.filter(pk=recruiter.recruitment.pk).update(synced_at=started)


def _send(recruiter: Recruiter) -> None:
    if recruiter.recruitment.entries.filter(state=LedgerEntry.State.QUEUED).exists():
        ledger.send_queued(recruiter, with_places=wanted_state(recruiter.recruitment) == State.LIVE)
        _fetch(recruiter)
