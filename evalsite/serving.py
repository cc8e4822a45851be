"""`evalsite serve` and `evalsite demo`: start what a site needs, keep it running, and stop it again."""

import json
import os
import signal
import socket
import sys
import time
import urllib.request
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import click

from evalsite.processes import Child, stop
from studies.bootstrap import open_database

BACKGROUND_NICENESS = 10  # models and fits yield to people who are chatting


def _address_options(command: Callable[..., Any]) -> Callable[..., Any]:
    port = click.option(
        "--port",
        type=click.IntRange(0, 65535),
        default=8000,
        show_default=True,
        help="0 takes any free port.",
    )
    host = click.option(
        "--host", default="127.0.0.1", show_default=True, help="The IPv4 address to listen on."
    )
    return port(host(command))


@click.command()
@_address_options
@click.option(
    "--workers",
    type=click.IntRange(1, 64),
    default=1,
    show_default=True,
    help="Web processes. More than one needs REDIS_URL.",
)
@click.option(
    "--task-workers",
    type=click.IntRange(0, 64),
    default=1,
    show_default=True,
    help="Processes for fits, exports and recruiter sync.",
)
def serve(port: int, host: str, workers: int, task_workers: int) -> None:
    """Serve the site, with its task worker and model server."""
    if workers > 1 and not os.environ.get("REDIS_URL"):
        raise click.ClickException(
            "Several web processes need REDIS_URL, to tell each other of new messages."
        )
    listener = _listen(host, port)
    open_database()
    _supervise(listener, workers, task_workers, [], _login(listener))


@click.command()
@_address_options
@click.option("--model", help="A Hugging Face name or a folder, in place of SmolLM2-135M-Instruct.")
def demo(port: int, host: str, model: str | None) -> None:
    """Serve a ready study, and print its link and the login."""
    listener = _listen(host, port)
    open_database()
    from studies.demo import MODEL, ensure_demo

    study = ensure_demo(model or MODEL)
    local = study.conditions.filter(partner="bot", endpoint=None)
    if model:
        local.update(model=model)
    link = f"Take part   {_site_url(listener)}{study.get_absolute_url()}"
    hint = "            To chat with a person, open it in two windows and press “I am ready” in both."
    _supervise(
        listener,
        1,
        1,
        sorted(set(local.values_list("model", flat=True))),
        [link, hint, *_login(listener, always=True)],
    )


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), backlog=4096)
    except OSError as error:
        raise click.ClickException(
            f"Cannot listen on {host}:{port} ({os.strerror(error.errno or 0)}). Try another --port."
        ) from error
    listener.setblocking(False)
    return listener


def _local_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()
    return f"http://{'127.0.0.1' if host == '0.0.0.0' else host}:{port}"


def _site_url(listener: socket.socket) -> str:
    from django.conf import settings

    return settings.PUBLIC_URL or _local_url(listener)


def _login(listener: socket.socket, always: bool = False) -> list[str]:
    """Create the first superuser. A server's log gets the password only on that first run."""
    from django.contrib.auth.models import User

    from evalsite.home import HOME, stored_secret

    lines = [f"Admin       {_site_url(listener)}/admin/"]
    if first_run := not User.objects.exists():
        User.objects.create_superuser("admin", password=stored_secret("admin-password", 12))
    if (first_run or always) and (HOME / "admin-password").exists():
        password, admin = stored_secret("admin-password", 12), User.objects.filter(username="admin").first()
        if first_run or (admin and admin.check_password(password)):
            lines += ["Username    admin", f"Password    {password}"]
    return [*lines, f"Data        {HOME}"]


def _supervise(
    listener: socket.socket, workers: int, task_workers: int, models: Sequence[str], banner: list[str]
) -> None:
    from django.conf import settings
    from django.db import connection

    connection.close()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    os.environ["EVALSITE_MODEL_TOKEN"] = settings.MODEL_SERVER_TOKEN
    fd = listener.fileno()
    web = [Child("web process", ["evalsite.web", "--fd", str(fd)], (fd,)) for _ in range(workers)]
    tasks = [
        Child(
            "task worker", ["evalsite", "db_worker", "--no-reload", "-v", "0"], niceness=BACKGROUND_NICENESS
        )
        for _ in range(task_workers)
    ]
    model_server = [] if settings.MODEL_SERVER_URL else [_model_server(models)]
    children: list[Child] = []
    try:
        for child in web + model_server + tasks:
            child.start()
            children.append(child)
        _await_answer(web[0], f"{_local_url(listener)}/health", {"Host": "127.0.0.1"}, [])
        if models and model_server:
            click.echo(f"Loading {', '.join(models)}. The first run downloads it.", err=True)
            authorization = {"Authorization": f"Bearer {settings.MODEL_SERVER_TOKEN}"}
            _await_answer(
                model_server[0], f"{os.environ['EVALSITE_MODEL_URL']}/models", authorization, models
            )
        click.echo("\n".join(["", *banner, "", "Press Ctrl-C to stop."]))
        while True:
            time.sleep(1)
            for child in children:
                if not child.running:
                    click.echo(
                        f"The {child.name} ended with status {child.process.returncode}; starting another.",
                        err=True,
                    )
                    child.start()
    except KeyboardInterrupt:
        pass
    finally:
        stop(children)


def _model_server(models: Sequence[str]) -> Child:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    os.environ["EVALSITE_MODEL_URL"] = f"http://127.0.0.1:{port}/v1"
    preloads = [f"--model={model}" for model in models]
    return Child(
        "model server",
        ["evalsite", "bots", "serve", "--port", str(port), *preloads],
        niceness=BACKGROUND_NICENESS,
    )


def _await_answer(child: Child, url: str, headers: dict[str, str], naming: Sequence[str]) -> None:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while child.running:
        with (
            suppress(OSError),
            opener.open(urllib.request.Request(url, headers=headers), timeout=2) as response,
        ):
            body = response.read().decode()
            if all(json.dumps(name) in body for name in naming):
                return
        time.sleep(0.2)
    raise click.ClickException(f"The {child.name} could not start, for the reason given above.")
