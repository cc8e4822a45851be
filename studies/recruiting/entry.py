"""Who is arriving, by the recruiter's account."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from studies.models import Study


@dataclass(frozen=True)
class Arrival:
    worker_id: str = ""
    submission_id: str = ""  # with the worker's id, proof enough to resume a place
    recruiter: dict[str, Any] = field(default_factory=dict)


async def identify(study: Study, query: Mapping[str, Any]) -> Arrival:
    return Arrival()
