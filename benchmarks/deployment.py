"""`evalsite serve` in a throwaway home, with this process's ORM on the same database."""

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import psutil

from studies.bootstrap import open_database, running_site


@dataclass
class Deployment:
    url: str
    supervisor: psutil.Process

    def processes(self, named: str) -> list[psutil.Process]:
        running = [child for child in self.supervisor.children() if child.status() != psutil.STATUS_ZOMBIE]
        return [child for child in running if named in child.cmdline()]


@contextmanager
def throwaway_home() -> Iterator[None]:
    """Call it before importing any model. It ignores the caller's own site and services."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 20_000), most))
    for name in ("DATABASE_URL", "REDIS_URL", "EVALSITE_URL", "EVALSITE_MODEL_URL"):
        os.environ.pop(name, None)
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(
            EVALSITE_HOME=home,
            EVALSITE_JOINS_PER_HOUR="1000000",  # the whole crowd shares one address
            EVALSITE_LOG_LEVEL="WARNING",
            DJANGO_SETTINGS_MODULE="evalsite.settings",
        )
        yield


@contextmanager
def serving(*options: str) -> Iterator[Deployment]:
    open_database()
    command = [sys.executable, "-m", "evalsite.processes", "evalsite", "serve", "--port=0", *options]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as supervisor:
        assert supervisor.stdout and any(line.startswith("Press Ctrl-C") for line in supervisor.stdout)
        yield Deployment(running_site() or "", psutil.Process(supervisor.pid))
