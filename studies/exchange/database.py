"""Moving many rows without holding up a running study."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

from django.db import connections, models, transaction


def insert(model: type[models.Model], names: str, rows: Iterable[Sequence[Any]], **fixed: Any) -> None:
    """Insert rows of the fields in `names`, whose values the database takes as they are.

    Other fields get their value in `fixed`, or their default. `bulk_create` spends ten times as long,
    in Python, while the write lock is held.
    """
    connection: Any = connections["default"]
    given = [cast(models.Field, model._meta.get_field(name)) for name in names.split()]
    rest = [field for field in model._meta.concrete_fields if field not in given and not field.primary_key]
    blank = model(**fixed)
    constants = [field.get_db_prep_save(field.pre_save(blank, True), connection) for field in rest]
    quote = connection.ops.quote_name
    columns = [quote(str(field.column)) for field in given + rest]
    with connection.cursor() as cursor:
        cursor.executemany(
            f"INSERT INTO {quote(model._meta.db_table)} ({', '.join(columns)})"
            f" VALUES ({', '.join(['%s'] * len(columns))})",
            ((*row, *constants) for row in rows),
        )


@contextmanager
def one_moment() -> Iterator[None]:
    """Every read inside sees the record as it stood at the first one. It takes no lock: do not write."""
    connection: Any = connections["default"]
    if connection.in_atomic_block:
        yield
        return
    connection.ensure_connection()
    if connection.vendor == "postgresql":
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield
        return
    usual, connection.transaction_mode = connection.transaction_mode, "DEFERRED"
    try:
        with transaction.atomic():
            yield
    finally:
        connection.transaction_mode = usual
