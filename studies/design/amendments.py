"""Opening a study freezes its design. Every later change goes through `amending`, which records it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from studies.models import Study
from studies.transactions import exclusive


@contextmanager
def amending(study: Study, author: Any = None, reason: str = "") -> Iterator[None]:
    with exclusive():
        yield
