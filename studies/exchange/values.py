"""One field's value, as plain data and back. A related row goes by its slug, name or key."""

import math
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import ProhibitNullCharactersValidator
from django.db import models

from studies.models import Study


class Unquoted(str):
    """A YAML scalar such as `no` or `1.10`. Text fields take it as written, and other fields its value."""

    value: Any


def plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return value.value if isinstance(value, Unquoted) else value


def name_field(model: type[models.Model]) -> str:
    names = {field.name for field in model._meta.fields}
    return next((name for name in ("slug", "name", "key") if name in names), "")


def unknown(what: str, name: Any, known: Iterable[str]) -> str:
    close = get_close_matches(str(name), list(known), 1)
    return f"There is no {what} called “{name}”." + (f" Did you mean “{close[0]}”?" if close else "")


def dump(row: models.Model, field: Any) -> Any:
    value = getattr(row, field.name)
    if field.many_to_many:
        return sorted(value.values_list(name_field(field.related_model), flat=True))
    if field.is_relation:
        return value and getattr(value, name_field(field.related_model))
    if isinstance(value, bool | int | float | list | dict | None):
        return value
    return str(value).replace("\r\n", "\n")


def load(row: Any, field: Any, given: Any, studies: models.QuerySet[Study]) -> Any:
    """Raises ValidationError."""
    if field.many_to_many:
        names = given if isinstance(given, list) else [] if given is None else [given]
        return [_related(row, field, name, studies) for name in names]
    if field.is_relation:
        return None if given in (None, "") else _related(row, field, given, studies)
    if isinstance(field, models.CharField | models.TextField):
        return _text(field, given)
    value = plain(given)
    if isinstance(field, models.JSONField):
        default = field.get_default()
        if not (value is None or default is None or isinstance(value, type(default))):
            raise ValidationError("Expected a list." if default == [] else "Expected “name: value” entries.")
        return default if value is None else value
    if value in (None, ""):
        if not field.null:
            raise ValidationError("This needs a value. Leave the line out for the default.")
        return None
    if isinstance(value, list | dict) or (
        isinstance(value, bool) and not isinstance(field, models.BooleanField)
    ):
        raise ValidationError("Expected a single value of this field's kind, such as a number.")
    # Through text, so that 2.5 is refused as a whole number and not cut to 2.
    value = field.to_python(str(value))
    if isinstance(value, float) and not math.isfinite(value):
        raise ValidationError("Expected a finite number.")
    return value


def _text(field: Any, given: Any) -> str:
    lines = given if isinstance(given, list) and isinstance(field, models.TextField) else [given]
    if any(isinstance(line, list | dict) for line in lines):
        raise ValidationError("Expected text. Put it in quotes if it holds a colon or starts with a bracket.")
    text = "\n".join("" if line is None else str(line) for line in lines).encode(errors="replace").decode()
    ProhibitNullCharactersValidator()(text)
    choices = [str(value) for value, _ in field.flatchoices]
    if choices and text:
        spelt = {choice.casefold(): choice for choice in choices}
        if text.casefold() not in spelt:
            raise ValidationError(f"“{text}” is none of {', '.join(choices)}.")
        return spelt[text.casefold()]
    return text


def _related(row: Any, field: Any, name: Any, studies: models.QuerySet[Study]) -> models.Model:
    model, key = field.related_model, name_field(field.related_model)
    rows: Any = studies if model is Study else model._default_manager.all()
    if hasattr(model, "study"):
        rows = rows.filter(study=row.study)
    if found := rows.filter(**{key: str(name)}).first():
        return found
    raise ValidationError(unknown(model._meta.verbose_name, name, rows.values_list(key, flat=True)))
