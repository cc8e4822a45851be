"""When a recruitment is synced: on request, and every minute for as long as anything about it can change."""

from datetime import timedelta

from django.db.models import Exists, OuterRef, Q
from django.utils import timezone
from django_tasks import task
from django_tasks_db.models import DBTaskResult

from studies.models import Study
from studies.models.recruiting import LedgerEntry, Recruitment, Submission
from studies.recruiting import ledger, pay, sync

AFTERMATH = timedelta(days=2)  # longer than anybody may hold a place


@task(priority=50)  # ahead of fits and exports
def sync_recruitment(recruitment_id: int) -> None:
    sync.sync(recruitment_id)


def request_sync(recruitment_id: int) -> None:
    waiting = DBTaskResult.objects.ready().filter(task_path=sync_recruitment.module_path)
    if [recruitment_id] not in [found["args"] for found in waiting.values_list("args_kwargs", flat=True)]:
        sync_recruitment.enqueue(recruitment_id)


def schedule() -> None:
    """Every web process calls this each minute, so the syncs go on whichever worker dies."""
    entries = LedgerEntry.objects.exclude(state__in=[*ledger.CLOSED, LedgerEntry.State.BY_HAND])
    undecided = Submission.objects.filter(status__in=[Submission.Status.ACTIVE, *pay.IN_REVIEW])
    over = Q(applied=Recruitment.State.STOPPED) | Q(
        applied=Recruitment.State.PAUSED, study__status=Study.Status.CLOSED
    )
    watched = Recruitment.objects.exclude(state=Recruitment.State.DRAFT).filter(
        ~over
        | Q(applied_at__gt=timezone.now() - AFTERMATH)
        | Exists(entries.filter(recruitment=OuterRef("pk")))
        | Exists(undecided.filter(recruitment=OuterRef("pk")))
    )
    if ids := list(watched.values_list("pk", flat=True)):
        DBTaskResult.objects.successful().filter(task_path=sync_recruitment.module_path).delete()
    for recruitment_id in ids:
        request_sync(recruitment_id)
