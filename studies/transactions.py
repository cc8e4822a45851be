from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, transaction

_LOCK = 0x6576616C


@contextmanager
def exclusive() -> Iterator[None]:
    """A transaction that runs alone among those that change participants' state.

    SQLite's IMMEDIATE mode gives this by itself. PostgreSQL takes one lock to match it, so quotas,
    seats and turns are settled the same way on both, and no two of these transactions can deadlock.
    """
    with transaction.atomic():
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK])
        yield
