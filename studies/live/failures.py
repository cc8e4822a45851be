import logging
import math
import time

from django.db import Error as DatabaseError

log = logging.getLogger(__name__)

QUIET_SECONDS = 30  # an outage fails every socket at once, again and again

_logged_at: dict[tuple[str, type], float] = {}


def log_failure(doing: str, error: Exception) -> None:
    now, kind = time.monotonic(), type(error)
    if now - _logged_at.get((doing, kind), -math.inf) > QUIET_SECONDS:
        _logged_at[doing, kind] = now
        # A database's error text can quote the row, and so the chat.
        expected = isinstance(error, DatabaseError | OSError | ExceptionGroup)
        log.error(
            "%s failed with %s, and is being retried",
            doing,
            kind.__name__,
            exc_info=None if expected else error,
        )
