"""Running a function in the task worker, with progress, until it is done even if a worker is killed."""

import logging
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from pkgutil import resolve_name
from typing import Any

from django.db import Error, connection, transaction
from django.db.models import F
from django.utils import timezone
from django_tasks import task

from studies.errors import Refusal
from studies.models import Study
from studies.models.jobs import Job

Progress = Callable[[float, str], object]

# The jobs that write participants' words to files. Named here, since importing them takes seconds.
RESULTS = "studies.results.tab:compute"
EXPORT = "studies.exchange.exporting:archive"

BEAT_SECONDS = 5
SILENCE = timedelta(seconds=45)
ATTEMPTS = 3
KEPT = 3  # finished jobs of one kind, since somebody may still be looking at an earlier one

log = logging.getLogger(__name__)


@transaction.atomic
def start(study: Study, function: str, arguments: dict[str, Any] | None = None) -> Job:
    """Have the worker call `function(job, progress)`. A job that is waiting to do the same is reused."""
    waiting = study.jobs.filter(function=function, state=Job.State.QUEUED)
    job = next((job for job in waiting if job.arguments == (arguments or {})), None)
    if not job:
        job = study.jobs.create(function=function, arguments=arguments or {})
        run.enqueue(job.pk)
    return job


def latest(study: Study, function: str) -> Job | None:
    job = study.jobs.filter(function=function).first()
    return job and revive(job)


def revive(job: Job) -> Job:
    """Queue a job again if its worker has gone silent. Call this wherever a job is shown."""
    if job.active and job.seen_at < timezone.now() - SILENCE:
        silent = Job.objects.filter(pk=job.pk, state=job.state, seen_at=job.seen_at)
        with transaction.atomic():
            if job.attempt >= ATTEMPTS:
                error = f"The task worker stopped {ATTEMPTS} times on this. It may be out of memory."
                silent.update(state=Job.State.FAILED, error=error)
            elif silent.update(state=Job.State.QUEUED, seen_at=timezone.now()):
                run.enqueue(job.pk)
            return Job.objects.filter(pk=job.pk).first() or job
    return job


def revive_running() -> None:
    """Every web process calls this each minute, so that a job goes on while nobody is looking."""
    for job in Job.objects.filter(state=Job.State.RUNNING):
        revive(job)


@task()
def run(job_id: int) -> None:
    with transaction.atomic():
        if not Job.objects.filter(pk=job_id, state=Job.State.QUEUED).update(
            state=Job.State.RUNNING, attempt=F("attempt") + 1, share=0, doing="", seen_at=timezone.now()
        ):
            return
        job = Job.objects.get(pk=job_id)
    pulse = _Pulse(job)
    pulse.start()
    ending: dict[str, Any] = {"state": Job.State.FAILED}
    try:
        job.folder.mkdir(parents=True, exist_ok=True)
        result = resolve_name(job.function)(job, pulse.report)
        ending = {"state": Job.State.DONE, "share": 1, "result": result or {}}
    except Refusal as refusal:
        ending["error"] = str(refusal)
    except Exception:
        log.exception("%s of %s failed", job.function, job)
        ending["error"] = "This failed unexpectedly. The server's log has the cause."
    finally:
        pulse.stopped.set()
    Job.objects.filter(pk=job.pk, attempt=job.attempt).update(seen_at=timezone.now(), **ending)
    _tidy(job)


def _tidy(job: Job) -> None:
    finished = Job.objects.filter(
        study=job.study_id, function=job.function, state__in=[Job.State.DONE, Job.State.FAILED]
    )
    Job.objects.filter(pk__in=list(finished.values_list("pk", flat=True)[KEPT:])).delete()
    # A job that was deleted while it ran, as by a withdrawal, may have gone on writing.
    folders = list(job.home.parent.glob("*"))
    known = set(Job.objects.values_list("key", flat=True))
    for folder in folders:
        if folder.name not in known:
            shutil.rmtree(folder, ignore_errors=True)


class _Pulse(threading.Thread):
    """Writes progress on a connection of its own, so that the job can hold a read-only snapshot."""

    def __init__(self, job: Job) -> None:
        super().__init__(daemon=True)
        self.row = Job.objects.filter(pk=job.pk, attempt=job.attempt, state=Job.State.RUNNING)
        self.stopped = threading.Event()
        self.latest = (0.0, "")

    def report(self, share: float, doing: str) -> None:
        self.latest = (share, doing[:200])

    def run(self) -> None:
        written, written_at = self.latest, time.monotonic()
        while not self.stopped.wait(0.5):
            if self.latest != written or time.monotonic() - written_at > BEAT_SECONDS:
                written, written_at = self.latest, time.monotonic()
                with suppress(Error):  # the next beat tries again
                    self.row.update(share=written[0], doing=written[1], seen_at=timezone.now())
        connection.close()
