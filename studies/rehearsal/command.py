import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from studies.bootstrap import open_database, running_site


@click.command()
@click.argument("slug")
@click.option("--participants", type=click.IntRange(1, 10_000), default=20, show_default=True)
@click.option("--url", help="The site's address. By default the running site, or one started for this run.")
def rehearse(slug: str, participants: int, url: str | None) -> None:
    """Send simulated participants through a study, and check that nothing is lost or doubled.

    The run replaces the study's earlier simulated data.
    """
    open_database()
    from tqdm import tqdm

    from studies.design.removal import discard_rehearsal
    from studies.models import Study
    from studies.rehearsal import run

    study = Study.objects.filter(slug=slug).first()
    if study is None:
        raise click.ClickException(f"There is no study called “{slug}”.")
    discard_rehearsal(study)
    with (
        _site(url or running_site()) as address,
        tqdm(total=participants, unit="participant", disable=None) as bar,
    ):
        counts = run.rehearse(study, participants, address, lambda ended: bar.update())
    click.echo(counts)
    sys.exit(0 if counts.ok else 1)


@contextmanager
def _site(url: str | None) -> Iterator[str]:
    if url:
        yield url
        return
    command = [
        sys.executable,
        "-m",
        "evalsite.processes",
        "evalsite",
        "serve",
        "--port=0",
        "--task-workers=0",
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        if not any(line.startswith("Press Ctrl-C") for line in server.stdout) or not (url := running_site()):
            raise click.ClickException("The site could not be started.")
        yield url
