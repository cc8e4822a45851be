"""Requests to Prolific's API, and what each failure means for money."""

import os
import time
from collections.abc import Iterator
from itertools import count
from typing import Any

import urllib3

from studies.recruiting import recruiter
from studies.recruiting.recruiter import Declined, Unanswered, Unavailable

CONNECTIONS = 32

_pool = urllib3.PoolManager(maxsize=CONNECTIONS, retries=False)


def origins() -> tuple[str, str]:
    """Those of the API and of the participants' site."""
    chosen = os.environ.get("EVALSITE_PROLIFIC_URL", "").rstrip("/")
    return chosen or "https://api.prolific.com", chosen or "https://app.prolific.com"


def call(method: str, path: str, body: Any = None, *, spends: bool = False) -> Any:
    """Only a throttled request is repeated. Without an answer, one that `spends` may have done so."""
    token = recruiter.credential("EVALSITE_PROLIFIC_TOKEN")
    silence = Unanswered if spends else Unavailable
    for pause in (0, *recruiter.THROTTLE_PAUSES):
        time.sleep(pause)
        try:
            response = _pool.request(
                method,
                f"{origins()[0]}/api/v1/{path}",
                json=body,
                headers={"Authorization": f"Token {token}"},
                timeout=recruiter.TIMEOUT_SECONDS,
            )
            if 200 <= response.status < 300:
                return None if spends else response.json()
        except urllib3.exceptions.ConnectTimeoutError:
            raise Unavailable("Prolific cannot be reached.") from None
        except (urllib3.exceptions.HTTPError, ValueError):
            raise silence("Prolific did not answer.") from None
        if response.status in (401, 403):
            raise Unavailable("Prolific does not accept EVALSITE_PROLIFIC_TOKEN for this.")
        if not 400 <= response.status < 500:
            raise silence(f"Prolific answered with a fault of its own ({response.status}).")
        if response.status != 429:
            raise Declined(f"Prolific says: {recruiter.without(_detail(response), token)}")
    raise Unavailable("Prolific asks for fewer requests.")


def listing(path_and_query: str) -> Iterator[dict[str, Any]]:
    for number in count(1):
        page = call("GET", f"{path_and_query}&page={number}&page_size=100")
        yield from page["results"]
        if not (page.get("_links", {}).get("next") or {}).get("href"):  # a page past the end is an error
            return


def _detail(response: urllib3.BaseHTTPResponse) -> str:
    try:
        return str(response.json()["error"]["detail"])
    except (ValueError, KeyError, TypeError):
        return f"error {response.status}"
