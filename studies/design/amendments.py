"""Opening a study freezes its design. Every later change goes through `amending`, which records it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from studies.design import meaning
from studies.design.checklist import blockers
from studies.errors import Refusal
from studies.models import Snapshot, Study
from studies.models.design import Version
from studies.transactions import exclusive


def freeze(study: Study, author: Any = None) -> None:
    """Call it inside `exclusive()`. A study is frozen once."""
    if not study.versions.exists():
        _record(study, 0, _keep_design(study), author, "")


@contextmanager
def amending(study: Study, author: Any = None, reason: str = "") -> Iterator[None]:
    """Change the design in this block.

    Raises Refusal, and undoes the change, if answers would change meaning or an open study would break.
    """
    is_open = Study.objects.filter(pk=study.pk, status=Study.Status.OPEN).exists()
    known = blockers(study) if is_open else []
    with exclusive():
        with meaning.preserved(study):
            yield
        if is_open and len(problems := blockers(study)) > len(known):
            new = " ".join(problem for problem in problems if problem not in known)
            raise Refusal(f"The study is open, and could not run after that change. {new}")
        if (last := study.versions.last()) and (digest := _keep_design(study)) != last.design_id:
            _record(study, last.number + 1, digest, author, reason)


def _keep_design(study: Study) -> str:
    from studies.exchange.design import dump  # which itself loads through `amending`

    design = dump(Study.objects.get(pk=study.pk))
    design.pop("admission_cap", None)  # it paces arrivals, and is turned up and down while the study runs
    return Snapshot.keep(design)


def _record(study: Study, number: int, digest: str, author: Any, reason: str) -> None:
    Version.objects.create(
        study=study, number=number, design_id=digest, author=str(author or ""), reason=reason
    )


class Change(NamedTuple):
    where: str
    old: Any  # None where it was added
    new: Any  # None where it was removed


def changes(old: Any, new: Any, where: str = "") -> Iterator[Change]:
    """The differences between two designs, field by field."""
    if old == new:
        return
    if isinstance(old or new, list) and isinstance(new or old, list):
        old, new = _by_name(old or []), _by_name(new or [])
        if old == new:
            yield Change(f"{where} › order", ", ".join(old), ", ".join(new))
        for name in old | new:
            if name in old and name in new:
                yield from changes(old[name], new[name], f"{where} › {name}")
            else:
                yield Change(where, name if name in old else None, name if name in new else None)
    elif isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from changes(old.get(name), new.get(name), f"{where} › {name}" if where else name)
    else:
        yield Change(where, old, new)


def _by_name(rows: list[Any]) -> dict[str, Any]:
    def name(row: Any) -> Any:
        return (row.get("name") or row.get("key") or row.get("text") or row) if isinstance(row, dict) else row

    return {str(name(row)): row for row in rows}
