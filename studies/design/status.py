"""A study is a draft, open, paused or closed. Whoever is inside may finish, whatever the status."""

from typing import Any

from studies.design.amendments import freeze
from studies.design.checklist import blockers
from studies.errors import Refusal
from studies.judging import planning
from studies.models import Condition, Study
from studies.recruiting import tasks as recruiters
from studies.transactions import exclusive

Status = Study.Status


def open_study(study: Study, author: Any = None) -> None:
    """Admit participants, if the checklist allows it. This calls no bot: `trial.greet_bots` does."""
    if problems := blockers(study):
        raise Refusal(f"The study cannot open yet. {' '.join(problems)}")
    if study.kind != Study.Kind.CHAT:
        planning.refresh(study)  # or the first judge would wait for it
    with exclusive():
        freeze(study, author)
        _move(study, Status.OPEN, list(Status))


def pause_study(study: Study) -> None:
    _move(study, Status.PAUSED, [Status.OPEN, Status.PAUSED])


def close_study(study: Study) -> None:
    _move(study, Status.CLOSED, [Status.OPEN, Status.PAUSED, Status.CLOSED])


def _move(study: Study, status: Study.Status, origins: list[Study.Status]) -> None:
    moved = Study.objects.filter(pk=study.pk, status__in=origins).update(status=status)
    study.refresh_from_db(fields=["status"])
    if not moved:
        raise Refusal(f"The study is not open, so it cannot be {status}.")
    recruiters.schedule()  # which pauses or resumes the study's listings


def set_admission_cap(study: Study, cap: int) -> None:
    Study.objects.filter(pk=study.pk).update(admission_cap=cap)


def set_paused(condition: Condition, paused: bool) -> None:
    """A bot that is resumed starts with a clean count of failures."""
    Condition.objects.filter(pk=condition.pk).update(paused=paused, failures=0)
