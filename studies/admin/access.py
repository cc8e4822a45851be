"""Who may reach what. Every staff user is a researcher, and reaches the studies that they are a member of."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from unfold.admin import ModelAdmin

from studies.models import Study


def studies_of(user: Any) -> QuerySet[Study]:
    if not (user.is_active and user.is_staff):
        return Study.objects.none()
    return Study.objects.all() if user.is_superuser else Study.objects.filter(members=user)


def study_or_404(request: HttpRequest, slug: str) -> Study:
    """Somebody else's study looks the same as one that does not exist."""
    return get_object_or_404(studies_of(request.user), slug=slug)


def _path_to_study(model: Any) -> str | None:
    """The look-up from a model to the study that owns its rows, through required foreign keys."""
    if model is Study:
        return "pk"
    parents = [field for field in model._meta.fields if field.is_relation and not field.null]
    for parent in sorted(parents, key=lambda field: field.related_model is not Study):
        if rest := _path_to_study(parent.related_model):
            return f"{parent.name}__{rest}"
    return None


def visible(rows: QuerySet[Any], user: Any) -> QuerySet[Any]:
    """Those of the rows that belong to the user's studies, or to no study at all."""
    path = _path_to_study(rows.model)
    return rows.filter(**{f"{path}__in": studies_of(user).values("pk")}) if path else rows


class MemberAdmin(ModelAdmin):
    """For a model whose rows belong to a study. Lists, look-ups, history and actions all use the queryset."""

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return visible(super().get_queryset(request), request.user)

    def get_field_queryset(self, db: Any, db_field: Any, request: HttpRequest) -> QuerySet[Any]:
        return visible(db_field.related_model._default_manager.all(), request.user)

    def get_list_filter(self, request: HttpRequest) -> list[Any]:
        from django.contrib.admin import RelatedOnlyFieldListFilter
        from django.contrib.admin.utils import get_fields_from_path

        def is_relation(item: Any) -> bool:
            return isinstance(item, str) and get_fields_from_path(self.model, item)[-1].is_relation

        return [
            (item, RelatedOnlyFieldListFilter) if is_relation(item) else item for item in self.list_filter
        ]

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.admin_site.has_permission(request)

    has_module_permission = has_add_permission = has_view_permission
    has_change_permission = has_delete_permission = has_view_permission
