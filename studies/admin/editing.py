"""One page for editing any part of a design, which makes the change an amendment once the study is frozen."""

from collections.abc import Iterator
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db.models import Model, ProtectedError, RestrictedError
from django.http import HttpRequest, HttpResponse

from studies.admin.pages import go_to, page_url, render_page
from studies.design import meaning
from studies.design.amendments import amending
from studies.design.removal import discard_rehearsal
from studies.errors import Refusal
from studies.models import Study


class DesignForm(forms.ModelForm):
    sections: dict[str, list[str]] = {}  # headings and their fields; any other field comes first

    def lock(self, field: str) -> None:
        if field in self.fields:
            self.fields[field].disabled, self.fields[field].required = True, False

    def grouped(self) -> Iterator[tuple[str, list[forms.BoundField]]]:
        placed = {name for names in self.sections.values() for name in names} | {"amendment"}
        for heading, names in (
            {"": [name for name in self.fields if name not in placed]} | self.sections
        ).items():
            if names:
                yield heading, [self[name] for name in names]

    def clean(self) -> dict[str, Any]:
        # Browsers send line breaks as CR LF, and fields strip their ends: neither is a change.
        for name, value in self.cleaned_data.items():
            if isinstance(value, str):
                old, value = self.initial.get(name), value.replace("\r\n", "\n")
                self.cleaned_data[name] = old if isinstance(old, str) and old.strip() == value else value
        return self.cleaned_data

    def save(self, commit: bool = True) -> Any:
        """Write only what the form holds, since a running study changes the other columns meanwhile."""
        row = super().save(commit=False)
        row.validate_constraints()
        own = [field.name for field in row._meta.concrete_fields if field.name in self.cleaned_data]
        row.save(update_fields=None if row._state.adding else own)
        self.save_m2m()
        return row


def edit(
    request: HttpRequest,
    study: Study,
    form_class: type[DesignForm],
    instance: Model,
    back: str,
    heading: str = "",
    removable: bool = False,
) -> HttpResponse:
    """Show or save the form for a new or stored row, and then go to the page `back`."""
    if instance is study:  # a form that is refused leaves its values on its instance
        instance = Study.objects.get(pk=study.pk)
    form = form_class(request.POST if request.method == "POST" else None, instance=instance)
    locks = [part for part in meaning.settled(study) if part.row == instance]
    locks = [part for part in locks if removable or form.fields.keys() & part.fields]
    for part in locks:
        for field in part.fields:
            form.lock(field)
    if study.versions.exists():
        hint = "The design is frozen, so this change is recorded as an amendment."
        form.fields["amendment"] = forms.CharField(label="Reason", max_length=500, help_text=hint)
    removable = removable and bool(instance.pk) and all(part.removable for part in locks)
    removing = removable and "remove" in request.POST
    if form.is_valid() or (removing and "amendment" not in form.errors):
        try:
            with amending(study, request.user, form.cleaned_data.get("amendment", "")):
                _remove(study, instance) if removing else form.save()
        except (Refusal, ValidationError) as error:
            form.add_error(None, error.messages if isinstance(error, ValidationError) else str(error))
        else:
            messages.success(request, "Removed." if removing else "Saved.")
            return go_to(study, back)
    context = {"form": form, "heading": heading, "locks": locks, "removable": removable}
    return render_page(request, study, "console/edit.html", context | {"back": page_url(study, back)})


def _remove(study: Study, row: Model) -> None:
    if hasattr(row, "conversations"):  # a rehearsal's would hold on to it
        discard_rehearsal(study)
    try:
        row.delete()
    except (ProtectedError, RestrictedError) as error:
        raise Refusal("Real conversations belong to it, so it cannot be removed.") from error
