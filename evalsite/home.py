"""The one folder that holds a site's state, and the secrets that are made on first run."""

import os
import secrets
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path

HOME = Path(os.environ.get("EVALSITE_HOME") or user_data_path("evalsite")).expanduser().resolve()


def stored_secret(name: str, length: int) -> str:
    HOME.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = HOME / name
    # Processes that start together must agree on one value.
    with FileLock(HOME / ".lock"):
        if not path.exists() or not path.stat().st_size:
            path.touch(mode=0o600)
            path.write_text(secrets.token_urlsafe(length))
        return path.read_text().strip()
