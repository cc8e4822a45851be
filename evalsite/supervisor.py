"""Starts the processes that a site needs, keeps them running, and stops them again."""

import json
import os
import signal
import socket
import time
import urllib.request
from collections.abc import Sequence
from contextlib import suppress

import click

from evalsite.processes import Child, stop
from studies.bootstrap import open_database

BACKGROUND_NICENESS = 10  # models and fits yield to people who are chatting


class Supervisor:
    def __init__(self, host: str, port: int) -> None:
        try:
            self.listener = socket.create_server((host, port), backlog=4096)
        except OSError as error:
            reason = os.strerror(error.errno or 0)
            raise click.ClickException(
                f"Cannot listen on {host}:{port} ({reason}). Try another --port."
            ) from error
        self.listener.setblocking(False)
        open_database()
        from django.conf import settings

        self.settings = settings
        self.local_url = (
            f"http://{'127.0.0.1' if host == '0.0.0.0' else host}:{self.listener.getsockname()[1]}"
        )
        self.url = settings.PUBLIC_URL or self.local_url
        self.children: list[Child] = []
        self.model_server: Child | None = None

    def __enter__(self) -> "Supervisor":
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> bool | None:
        stop(self.children)
        return kind is KeyboardInterrupt or None

    def start(self, workers: int, task_workers: int, models: Sequence[str] = ()) -> None:
        self.settings.ADDRESS_FILE.write_text(self.local_url)
        os.environ["EVALSITE_MODEL_TOKEN"] = self.settings.MODEL_SERVER_TOKEN
        if not self.settings.MODEL_SERVER_URL:
            with socket.create_server(("127.0.0.1", 0)) as probe:
                port = probe.getsockname()[1]
            os.environ["EVALSITE_MODEL_URL"] = f"http://127.0.0.1:{port}/v1"
            arguments = [
                "evalsite",
                "bots",
                "serve",
                f"--port={port}",
                *(f"--model={model}" for model in models),
            ]
            self.model_server = self._launch(Child("model server", arguments, niceness=BACKGROUND_NICENESS))
        fd = self.listener.fileno()
        web = [
            self._launch(Child("web process", ["evalsite.web", f"--fd={fd}"], (fd,))) for _ in range(workers)
        ]
        if not _answers(web[0], f"{self.local_url}/health", {"Host": "127.0.0.1"}):
            raise click.ClickException("The web process could not start, for the reason given above.")
        for _ in range(task_workers):
            self._launch(
                Child(
                    "task worker",
                    ["evalsite", "db_worker", "--no-reload", "-v", "0"],
                    niceness=BACKGROUND_NICENESS,
                )
            )

    def has_loaded(self, models: Sequence[str]) -> bool:
        """Wait for the local model server, which says why if it cannot load them."""
        authorization = {"Authorization": f"Bearer {self.settings.MODEL_SERVER_TOKEN}"}
        url = f"{os.environ['EVALSITE_MODEL_URL']}/models"
        return self.model_server is None or _answers(self.model_server, url, authorization, models)

    def keep_running(self, banner: list[str]) -> None:
        from django.db import connection

        connection.close()
        click.echo("\n".join(["", *banner, "", "Press Ctrl-C to stop."]))
        while True:
            time.sleep(1)
            for child in self.children:
                if not child.running:
                    click.echo(
                        f"The {child.name} ended with status {child.process.returncode}; starting another.",
                        err=True,
                    )
                    child.start()

    def _launch(self, child: Child) -> Child:
        child.start()
        self.children.append(child)
        return child


def _answers(child: Child, url: str, headers: dict[str, str], naming: Sequence[str] = ()) -> bool:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while child.running:
        with (
            suppress(OSError),
            opener.open(urllib.request.Request(url, headers=headers), timeout=2) as response,
        ):
            body = response.read().decode()
            if all(json.dumps(name) in body for name in naming):
                return True
        time.sleep(0.1)
    return False
