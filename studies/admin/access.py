"""Who may reach what. Every staff user is a researcher, and reaches the studies that they are a member of."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404

from studies.models import Study


def studies_of(user: Any) -> QuerySet[Study]:
    if not (user.is_active and user.is_staff):
        return Study.objects.none()
    return Study.objects.all() if user.is_superuser else Study.objects.filter(members=user)


def study_or_404(request: HttpRequest, slug: str) -> Study:
    """Somebody else's study looks the same as one that does not exist."""
    return get_object_or_404(studies_of(request.user), slug=slug)
