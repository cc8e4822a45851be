"""`evalsite backup` and `evalsite restore`: the database, and the key that signs participants' links."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import click

DUMPS = {"sqlite": "evalsite.sqlite3", "postgresql": "evalsite.pgdump"}
KEY = "secret-key"


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
def backup(folder: Path) -> None:
    """Copy the site, as it is at one moment, into a new folder. Safe while a study runs."""
    import django
    from django.conf import settings
    from django.db import Error, connection

    django.setup()
    if folder.exists():
        raise click.ClickException(f"{folder} exists already. Name a new folder.")
    try:
        if not connection.introspection.table_names():
            raise click.ClickException(f"There is no site to back up in {settings.HOME}.")
        folder.parent.mkdir(parents=True, exist_ok=True)
        # It gets its name only when it is whole, and only its owner can read it.
        with tempfile.TemporaryDirectory(dir=folder.parent) as partial:
            dump = Path(partial, DUMPS[connection.vendor])
            if connection.vendor == "sqlite":
                connection.cursor().execute("VACUUM INTO %s", [str(dump)])
            else:
                _postgres("pg_dump", "--format=custom", f"--file={dump}")
            Path(partial, KEY).write_text(settings.SECRET_KEY)
            Path(partial).rename(folder)
    except (Error, OSError) as error:
        raise click.ClickException(f"The backup failed: {str(error).splitlines()[0]}") from error
    click.echo(f"Backed up to {folder}.")


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def restore(folder: Path) -> None:
    """Restore a backup into an empty site. Nothing is ever overwritten."""
    import django
    from django.conf import settings
    from django.db import Error, connection

    django.setup()
    dump = folder / DUMPS[connection.vendor]
    if not (dump.exists() and (folder / KEY).exists()):
        raise click.ClickException(f"{folder} is not a backup of a {connection.display_name} site.")
    try:
        if connection.introspection.table_names():
            raise click.ClickException("This site has data. Restore into a new EVALSITE_HOME or database.")
        if connection.vendor == "sqlite":
            with closing(sqlite3.connect(dump)) as source:
                source.backup(connection.connection)
        else:
            _postgres(
                "pg_restore",
                "--single-transaction",
                "--no-owner",
                "--no-privileges",
                "--dbname=",
                str(dump.resolve()),
            )
        shutil.copyfile(folder / KEY, settings.HOME / KEY)
    except (Error, sqlite3.Error, OSError) as error:
        raise click.ClickException(f"The restore failed: {str(error).splitlines()[0]}") from error
    click.echo(f"Restored into {settings.HOME}.")


def _postgres(*command: str) -> None:
    from django.db import connection

    # Through the environment, since anybody on the machine can read a command line.
    names = {
        "PGDATABASE": "NAME",
        "PGUSER": "USER",
        "PGPASSWORD": "PASSWORD",
        "PGHOST": "HOST",
        "PGPORT": "PORT",
    }
    access = {
        variable: str(connection.settings_dict[name])
        for variable, name in names.items()
        if connection.settings_dict[name]
    }
    result = subprocess.run(command, env=os.environ | access, capture_output=True, text=True)
    if result.returncode:
        raise OSError(result.stderr or f"{command[0]} ended with status {result.returncode}")
