"""Throwaway PostgreSQL and Redis servers on loopback.

`python -m benchmarks.services COMMAND...` runs a command with DATABASE_URL and REDIS_URL set to them.
"""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import psycopg
import redis


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Service:
    url: str
    command: list[Any]
    user: str | None = None
    crash = signal.SIGKILL

    def ping(self) -> None:
        raise NotImplementedError

    def start(self) -> None:
        self.process = subprocess.Popen(
            self.command, user=self.user, cwd="/", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        while self.process.poll() is None:
            try:
                return self.ping()
            except (psycopg.Error, redis.RedisError):
                time.sleep(0.1)
        raise RuntimeError(f"{self.command[0]} did not start")

    def kill(self) -> None:
        self.process.send_signal(self.crash)
        self.process.wait()


class Postgres(Service):
    crash = signal.SIGQUIT  # no checkpoint, so the next start recovers as after a power cut

    def __init__(self, folder: Path) -> None:
        initdb = Path(shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb")))
        port, password = free_port(), secrets.token_hex(8)
        (folder / "password").write_text(password)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            self.user = "postgres"
            shutil.chown(folder, self.user)
        options = [
            "--username=evalsite",
            f"--pwfile={folder / 'password'}",
            "--auth=md5",
            "--encoding=UTF8",
            "--no-sync",
        ]
        subprocess.run(
            [initdb, folder / "data", *options], user=self.user, cwd="/", check=True, capture_output=True
        )
        self.command = [
            initdb.with_name("postgres"),
            "-D",
            folder / "data",
            "-h",
            "127.0.0.1",
            "-p",
            str(port),
            "-k",
            "",
        ]
        self.url = f"postgres://evalsite:{password}@127.0.0.1:{port}/postgres"

    def ping(self) -> None:
        psycopg.connect(self.url).close()


class Redis(Service):
    def __init__(self) -> None:
        port = free_port()
        self.command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
        self.url = f"redis://127.0.0.1:{port}"

    def ping(self) -> None:
        with redis.Redis.from_url(self.url) as client:
            client.ping()


@contextmanager
def services() -> Iterator[tuple[Postgres, Redis]]:
    with ExitStack() as stack:
        database, notifier = Postgres(Path(stack.enter_context(tempfile.TemporaryDirectory()))), Redis()
        for service in (database, notifier):
            service.start()
            stack.callback(service.kill)
        os.environ.update(DATABASE_URL=database.url, REDIS_URL=notifier.url)
        yield database, notifier


if __name__ == "__main__":
    with services():
        sys.exit(subprocess.call(sys.argv[1:]))
