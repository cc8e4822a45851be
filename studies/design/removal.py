"""Deleting data on purpose."""

import time
from typing import Any

from django.db.models import Q, QuerySet

from studies.errors import Refusal
from studies.models import Study
from studies.models.judging import Item, JudgingDesign
from studies.models.recruiting import LedgerEntry
from studies.transactions import exclusive

BATCH = 100


def discard_rehearsal(study: Study) -> None:
    """A recruiter's sandbox workers are simulated too, but its ledger needs them."""
    recruited = study.participants.exclude(recruitment=None)
    _delete(study.conversations.filter(simulated=True).exclude(seats__participant__in=recruited))
    _delete(study.participants.filter(simulated=True, recruitment=None))


def delete_study(study: Study, confirmation: str) -> None:
    """Delete a study and all that it holds. `confirmation` is its link name, typed by a person."""
    if confirmation != study.slug:
        raise Refusal(f"Nothing was deleted. To delete the study, type “{study.slug}”.")
    shown = Item.objects.filter(Q(first__conversation__study=study) | Q(second__conversation__study=study))
    for holding, reason in [
        (Study.objects.filter(pk=study.pk, status__in=["open", "paused"]), "Close the study first."),
        (study.participants.filter(simulated=False, outcome=""), "Participants are still at work."),
        (LedgerEntry.objects.filter(recruitment__study=study), "Its ledger has to be kept."),
        (JudgingDesign.objects.filter(source=study), "Another study judges its conversations."),
        (shown.exclude(study=study), "Another study has judged its conversations."),
    ]:
        if holding.exists():
            raise Refusal(f"Nothing was deleted. {reason}")
    for rows in (study.items, study.conversations, study.participants):  # each holds on to the next
        _delete(rows.all())
    _delete(Study.objects.filter(pk=study.pk))


def _delete(rows: QuerySet[Any]) -> None:
    """A few at a time, so that chats in other studies get their turn at the write lock."""
    ids = list(rows.values_list("pk", flat=True))
    for start in range(0, len(ids), BATCH):
        time.sleep(0.1 if start else 0)
        with exclusive():
            rows.model.objects.filter(pk__in=ids[start : start + BATCH]).delete()
