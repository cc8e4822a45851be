import hashlib
import json
from functools import lru_cache
from typing import Any

from django.db import models


class Snapshot(models.Model):
    """Wording or settings as they stood when they were used, stored once under their own hash."""

    digest = models.CharField(primary_key=True, max_length=64)
    content = models.JSONField()

    def __str__(self) -> str:
        return self.digest[:12]

    @staticmethod
    def keep(content: Any) -> str:
        digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
        Snapshot.objects.bulk_create([Snapshot(digest=digest, content=content)], ignore_conflicts=True)
        return digest

    @staticmethod
    @lru_cache(maxsize=4096)
    def read(digest: str) -> Any:
        """The content, shared between callers: do not change it."""
        return Snapshot.objects.get(pk=digest).content
