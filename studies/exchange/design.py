"""A study's design as plain data, and back. It follows the models, so a new field needs no change here."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db import models, transaction
from django.db.models.deletion import ProtectedError, RestrictedError

from studies.errors import Refusal
from studies.exchange import values
from studies.judging.setup import new_study_fields
from studies.library import personas, scenarios
from studies.models import Condition, Study
from studies.questionnaires.presets import PRESETS

FORMAT = 1
# Related names of Study, in the order in which they load: a section may refer to those before it.
SECTIONS = ["conditions", "questions", "scenarios", "personas", "judging"]
_NOT_DESIGN = {"study", "members", "paused", "order"}  # a row's place in its list is its order


def dump(study: Study) -> dict[str, Any]:
    """The same design always gives the same data. A field that is blank, as by default, is left out."""
    data = {"format": FORMAT, **_dump_row(study)}
    for name in SECTIONS:
        rows = [_dump_row(row) for row in _rows(study, name)]
        if rows and _relation(name).one_to_one:
            data[name] = rows[0]
        elif rows:
            data[name] = [row["text"] for row in rows] if name == "personas" else rows
    return data


@transaction.atomic
def load(data: dict[str, Any], user: Any = None) -> Study:
    """Make the study, or update the draft that has its slug. A `user` reaches only their own studies."""
    if values.plain(data.get("format")) != FORMAT:
        raise Refusal(f"format: this version of evalsite reads study files that say “format: {FORMAT}”.")
    studies = Study.objects.all() if user is None or user.is_superuser else user.studies.all()
    study = studies.filter(slug=str(data.get("slug"))).first() or Study()
    frozen = study.status != Study.Status.DRAFT and dump(study)
    is_new = study.pk is None
    kind = str(data.get("kind")).lower()
    usual = new_study_fields(kind) if kind in Study.Kind.values else {}
    _fill(study, usual | {k: v for k, v in data.items() if k != "format" and k not in SECTIONS}, "", studies)
    if user and is_new:
        study.members.add(user)
    for name in SECTIONS:
        _load_section(study, name, data.get(name), studies)
    if frozen:
        now = dump(study)
        if changed := [key for key in frozen | now if now.get(key) != frozen.get(key)]:
            raise Refusal(
                f"{changed[0]}: “{study.slug}” has been opened, so its design is frozen."
                " Amend it in the admin, or load the file under another slug."
            )
        transaction.set_rollback(True)
    return study


def _relation(name: str) -> Any:
    return Study._meta.get_field(name)


def _rows(study: Study, name: str) -> models.QuerySet[Any]:
    rows = _relation(name).related_model._default_manager.filter(study=study)
    return rows if rows.ordered else rows.order_by("pk")


def _fields(row: models.Model) -> dict[str, Any]:
    return {
        field.name: field
        for field in (*row._meta.concrete_fields, *row._meta.many_to_many)
        if field.editable and not field.primary_key and field.name not in _NOT_DESIGN
    }


def _dump_row(row: models.Model) -> dict[str, Any]:
    dumped = {name: values.dump(row, field) for name, field in _fields(row).items()}
    defaults = {name: field.get_default() for name, field in _fields(row).items()}
    blank: tuple[Any, ...] = (None, "", [], {})
    return {name: value for name, value in dumped.items() if not (value in blank and defaults[name] in blank)}


def _load_section(study: Study, name: str, given: Any, studies: models.QuerySet[Study]) -> None:
    relation = _relation(name)
    model, key = relation.related_model, values.name_field(relation.related_model)
    entries = [given] if relation.one_to_one and given is not None else list(_expand(name, given))
    old = {
        getattr(row, key) if key else None if relation.one_to_one else row.pk: row
        for row in _rows(study, name)
    }
    if not (relation.one_to_one or (key and study.conversations.exists())):
        _remove(name, old)  # nothing holds them, and new rows take the file's order
    for position, entry in enumerate(entries, 1):
        where = name if relation.one_to_one else f"{name}[{position}]"
        if not isinstance(entry, dict):
            raise Refusal(f"{where}: expected fields, written as “name: value”.")
        row = old.pop(str(entry.get(key)) if key else None, None) or model(study=study)
        if hasattr(row, "order"):
            row.order = position
        _fill(row, entry, f"{where}.", studies)
    # A file that was written before an import cannot know of its conditions.
    _remove(name, {k: row for k, row in old.items() if not _came_by_import(row)})


def _came_by_import(row: Any) -> bool:
    if isinstance(row, Condition):
        return row.partner == Condition.Partner.IMPORTED and row.conversations.exists()
    return hasattr(row, "conversations") and row.conversations.exclude(import_key="").exists()


def _remove(name: str, rows: dict[Any, models.Model]) -> None:
    while rows:
        _, row = rows.popitem()
        try:
            row.delete()
        except (ProtectedError, RestrictedError):
            raise Refusal(f"{name}: “{row}” is in use, so it cannot be left out.") from None


def _expand(name: str, given: Any) -> Iterator[Any]:
    """A list's entries, with `personas: built-in` and each `- preset: NAME` written out."""
    if name == "personas" and given == "built-in":
        given = personas.built_in()
    if not isinstance(given, list | None):
        raise Refusal(f"{name}: expected a list, with a dash before each entry.")
    presets = _presets(name)
    for position, entry in enumerate(given or [], 1):
        if name == "personas":
            yield entry if isinstance(entry, dict) else {"text": entry}
        elif presets and isinstance(entry, dict) and "preset" in entry:
            if str(entry["preset"]) not in presets:
                raise Refusal(f"{name}[{position}].preset: expected one of {', '.join(presets)}.")
            shared = {field: value for field, value in entry.items() if field != "preset"}
            yield from (row | shared for row in presets[entry["preset"]])
        else:
            yield entry


def _presets(section: str) -> dict[str, list[dict[str, Any]]]:
    if section == "scenarios":
        return {name: chosen.scenarios for name, chosen in scenarios.SETS.items()}
    return {name: preset.questions for name, preset in PRESETS.items() if section == "questions"}


def _fill(row: Any, given: dict[Any, Any], where: str, studies: models.QuerySet[Study]) -> None:
    """Set, check and save every field of the design. One that is not given gets its default."""
    fields = _fields(row)
    for name in given:
        if name not in fields:
            raise Refusal(
                f"{where}{name}: {values.unknown('field', name, [*fields, *SECTIONS * (not where)])}"
            )
    many = {}
    for name, field in fields.items():
        with _naming(where + name):
            if field.many_to_many:
                many[name] = values.load(row, field, given.get(name), studies)
            elif name in given:
                setattr(row, name, values.load(row, field, given[name], studies))
            elif name != "seed":
                setattr(row, field.attname, field.get_default())
    with _naming(where.rstrip(".")):
        row.clean_fields(exclude=[field.name for field in row._meta.fields if field.name not in fields])
        row.clean()
        row.validate_unique()
        row.validate_constraints()
    row.save()
    for name, related in many.items():
        getattr(row, name).set(related)


@contextmanager
def _naming(where: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        name, problems = next(iter(error.update_error_dict({}).items()))
        path = ".".join(part for part in (where, name) if part and part != NON_FIELD_ERRORS)
        raise Refusal(f"{path}: {' '.join(problems[0].messages[0].split())}") from None
