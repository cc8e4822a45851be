"""A study's frozen design and its amendments."""

from django.db import models

from studies.models.snapshot import Snapshot
from studies.models.study import Study


class Version(models.Model):
    """The design as it was frozen at opening (number 0), or as an amendment left it."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField()
    design = models.ForeignKey(Snapshot, models.PROTECT, related_name="+")  # its key is the design's hash
    author = models.CharField(max_length=150, blank=True)  # a name, so that it outlives the account
    reason = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["study", "number"], name="one_version_per_number")]

    def __str__(self) -> str:
        return f"Amendment {self.number}" if self.number else "Frozen at opening"
