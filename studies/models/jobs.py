"""Work that the task worker does for a researcher, and the choices behind a study's results."""

import shutil
from functools import partial
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.validators import MinValueValidator
from django.db import models, transaction
from django.dispatch import receiver
from django.utils import timezone

from studies.models.participant import new_key
from studies.models.study import Study


class Job(models.Model):
    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"

    study = models.ForeignKey(Study, models.CASCADE, related_name="jobs")
    key = models.CharField(max_length=32, unique=True, default=new_key)  # names its folder
    function = models.CharField(max_length=200)  # "module:name"
    arguments = models.JSONField(default=dict)
    state = models.CharField(max_length=20, choices=State, default=State.QUEUED)
    attempt = models.PositiveIntegerField(default=0)
    share = models.FloatField(default=0)
    doing = models.CharField(max_length=200, blank=True)
    result = models.JSONField(default=dict)
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    seen_at = models.DateTimeField(default=timezone.now)  # its worker's last sign of life

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"Job {self.pk}"

    @property
    def active(self) -> bool:
        return self.state in (self.State.QUEUED, self.State.RUNNING)

    @property
    def home(self) -> Path:
        return Path(settings.MEDIA_ROOT) / "jobs" / self.key

    @property
    def folder(self) -> Path:
        """Each attempt has its own, in case an earlier one was only stalled."""
        return self.home / str(self.attempt)


@receiver(models.signals.post_delete, sender=Job)
def _remove_files(instance: Job, **_: Any) -> None:
    transaction.on_commit(partial(shutil.rmtree, instance.home, ignore_errors=True))


class AnalysisChoices(models.Model):
    """The method and exclusions that the Results tab and every export follow."""

    class Method(models.TextChoices):
        HIERARCHICAL = "hierarchical", "Hierarchical (recommended)"
        ORDINAL = "ordinal", "Ordinal (takes minutes)"
        PAPER = "paper", "As in See et al. (2019)"

    study = models.OneToOneField(Study, models.CASCADE, related_name="+")
    method = models.CharField(
        max_length=20,
        choices=Method,
        default=Method.HIERARCHICAL,
        help_text="How scores are corrected for who gave them.",
    )
    exclude = models.JSONField(default=list, blank=True)  # names of rater flags
    min_seconds = models.FloatField(
        "too fast below (s)",
        null=True,
        blank=True,
        validators=[MinValueValidator(0)],
        help_text="A rater's median time per questionnaire. Empty means a quarter of the usual rater's.",
    )
    exclude_raters = models.JSONField(default=dict, blank=True)  # pseudonym: reason

    def __str__(self) -> str:
        return f"Analysis of {self.study}"

    @classmethod
    def of(cls, study: Study) -> "AnalysisChoices":
        return cls.objects.filter(study=study).first() or cls(study=study)
