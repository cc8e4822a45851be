"""`evalsite serve` and `evalsite demo`."""

import os
from collections.abc import Callable
from typing import Any

import click

from evalsite.supervisor import Supervisor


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
    default=2,
    show_default=True,
    help="Processes for fits, exports, rehearsals and recruiter sync.",
)
def serve(port: int, host: str, workers: int, task_workers: int) -> None:
    """Serve the site, with its task workers and model server."""
    if workers > 1 and not os.environ.get("REDIS_URL"):
        raise click.ClickException(
            "Several web processes need REDIS_URL, to tell each other of new messages."
        )
    with Supervisor(host, port) as site:
        site.start(workers, task_workers)
        site.keep_running(_login(site.url, show_password=False))


@click.command()
@_address_options
@click.option("--model", help="A Hugging Face name or a folder, in place of SmolLM2-135M-Instruct.")
def demo(port: int, host: str, model: str | None) -> None:
    """Serve a ready study, and print its link and the login."""
    with Supervisor(host, port) as site:
        from studies.demo import ensure_demo, local_models
        from studies.rehearsal.showcase import ensure_showcase

        study = ensure_demo(model)
        models = local_models(study)
        click.echo(f"Loading {', '.join(models)}. The first run downloads it.", err=True)
        site.start(workers=1, task_workers=2, models=models)
        ensure_showcase()
        if not site.has_loaded(models):
            raise click.ClickException(
                "The demo needs a model. To use another, or a folder, add --model NAME."
            )
        link = f"Take part   {site.url}{study.get_absolute_url()}"
        hint = "            To chat with a person, open it in two windows and press “I am ready” in both."
        site.keep_running([link, hint, *_login(site.url, show_password=True)])


def _login(url: str, show_password: bool) -> list[str]:
    """Create the first superuser, and say how to log in. A server's log gets no password."""
    from django.contrib.auth.models import User

    from evalsite.home import HOME, stored_secret

    lines = [f"Admin       {url}/admin/"]
    if not User.objects.exists():
        User.objects.create_superuser("admin", password=stored_secret("admin-password", 12))
    path, admin = HOME / "admin-password", User.objects.filter(username="admin").first()
    if path.exists() and admin and admin.check_password(password := stored_secret(path.name, 12)):
        lines += ["Username    admin", f"Password    {password if show_password else f'in {path}'}"]
    return [*lines, f"Data        {HOME}"]
