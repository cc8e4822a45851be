"""Removing a participant's words and ratings, and keeping what their pay needs."""

import re

from django.db.models import Q, QuerySet
from django.utils import timezone

from studies.judging.withdrawal import forget
from studies.models import Conversation, Message, Outcome, Participant, Seat, Study
from studies.models.jobs import Job
from studies.path import progress
from studies.results import jobs
from studies.transactions import exclusive

WITHDRAWN = "[withdrawn]"


def known_as(study: Study, name: str) -> QuerySet[Participant]:
    """Those who go by this pseudonym, completion code or worker id."""
    name = name.strip()
    named = Q(worker_id__iexact=name) | Q(completion_code=name.upper())
    if pseudonym := re.fullmatch(r"(simulated-)?p(\d{1,9})", name.lower()):
        named |= Q(number=pseudonym[2], simulated=bool(pseudonym[1]))
    return study.participants.filter(named) if name else study.participants.none()


def withdraw(participant: Participant) -> None:
    """A bot's replies go too, since they echo what it was told. A human partner's words and ratings stay."""
    with exclusive():
        participant = Participant.objects.get(pk=participant.pk)
        progress.finish(participant, Outcome.STOPPED)
        held = list(participant.seats.values_list("conversation", flat=True))
        forget(held)
        participant.sheets.all().delete()
        silenced = Seat.objects.filter(
            Q(participant=participant) | Q(participant=None), conversation__in=held
        )
        for conversation, side in silenced.values_list("conversation", "side"):
            Message.objects.filter(conversation=conversation, side=side).update(raw=WITHDRAWN, text=WITHDRAWN)
        Conversation.objects.filter(pk__in=held).update(state=Conversation.State.ABANDONED, error="")
        Participant.objects.filter(pk=participant.pk).update(
            withdrawn_at=participant.withdrawn_at or timezone.now(), report="", address=""
        )
        affected = Q(study=participant.study_id) | Q(study__judging__source=participant.study_id)
        Job.objects.filter(affected, function__in=[jobs.RESULTS, jobs.EXPORT]).delete()
