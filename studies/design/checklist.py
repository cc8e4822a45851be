"""What stops a study from opening. Each subject adds its own checks."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from studies.models import Study


@dataclass(frozen=True)
class Item:
    ok: bool
    text: str  # what holds, or what is wrong and how to put it right
    page: str = "design"  # the study's page on which to do that
    blocks: bool = True  # otherwise it is only a warning


Check = Callable[[Study], Iterable[Item]]
_checks: list[Check] = []


def check(function: Check) -> Check:
    """Add to the checklist of every study. A check looks at `study.kind` itself, and only reads."""
    _checks.append(function)
    return function


def checklist(study: Study) -> list[Item]:
    return [item for function in _checks for item in function(study)]
