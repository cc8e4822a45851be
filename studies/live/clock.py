"""Deadlines, and the heartbeat that tells a slow participant from a server that was down."""

import logging
from datetime import datetime, timedelta

from django.db.models import F, Max
from django.utils import timezone

from studies.models import Conversation, Outcome, Participant, Stage, WebProcess
from studies.path import progress

log = logging.getLogger(__name__)

OUTAGE = timedelta(seconds=2)  # no process has beaten for this long
DEAD = timedelta(seconds=5)  # this process has not beaten for this long
TIME_TO_RECONNECT = timedelta(seconds=5)
MAX_EXPIRIES = 50  # in one step, so that a mass time-out stalls no chat


def beat(process: str) -> tuple[datetime, bool]:
    """Record that this process is alive. Returns the time, and whether it was already on record."""
    now = timezone.now()
    last = WebProcess.objects.aggregate(last=Max("seen_at"))["last"]
    if last and now - last > OUTAGE:
        log.info("Deadlines move by an outage of %.0f s", (now - last).total_seconds())
        delay = now - last + TIME_TO_RECONNECT
        Conversation.objects.filter(due_at__isnull=False).update(due_at=F("due_at") + delay)
        Participant.objects.filter(due_at__isnull=False).update(due_at=F("due_at") + delay)
        Participant.objects.filter(stage=Stage.LOBBY).update(stage_since=F("stage_since") + (now - last))
        inside = Participant.objects.filter(stage__in=set(Stage) - {Stage.DONE})
        inside.update(outage_seconds=F("outage_seconds") + (now - last).total_seconds())
    known = bool(WebProcess.objects.filter(pk=process).update(seen_at=now))
    if not known:
        WebProcess.objects.create(pk=process, seen_at=now)
    WebProcess.objects.filter(seen_at__lt=now - DEAD).delete()
    return now, known


def expire(now: datetime) -> None:
    """Act on overdue rows. `now` comes from `beat`, so that no outage lies unforgiven before it."""
    for conversation in Conversation.objects.filter(due_at__lte=now).order_by("due_at")[:MAX_EXPIRIES]:
        progress.end_overdue_chat(conversation)
    for participant in Participant.objects.filter(due_at__lte=now).order_by("due_at")[:MAX_EXPIRIES]:
        still_waiting = participant.stage == Stage.LOBBY and participant.process_id
        progress.finish(participant, Outcome.NO_PARTNER if still_waiting else Outcome.TIMED_OUT)
