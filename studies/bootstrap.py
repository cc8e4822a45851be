"""What a command needs before it can work on the site."""

import click


def open_database() -> None:
    import django
    from django.conf import settings
    from django.core.management import call_command
    from django.db import Error, connection
    from django.db.migrations.executor import MigrationExecutor
    from filelock import FileLock

    django.setup()
    try:
        with FileLock(settings.HOME / ".migrate.lock"):
            executor = MigrationExecutor(connection)
            if executor.migration_plan(executor.loader.graph.leaf_nodes()):
                click.echo("Preparing the database…", err=True)
                call_command("migrate", verbosity=0)
    except Error as error:
        raise click.ClickException(f"The database cannot be opened: {str(error).splitlines()[0]}") from error


def running_site() -> str | None:
    """The address at which this machine reaches the site, if it is being served."""
    from django.conf import settings
    from django.utils import timezone

    from studies.live.clock import DEAD
    from studies.models import WebProcess

    if not WebProcess.objects.filter(seen_at__gt=timezone.now() - DEAD).exists():
        return None
    return settings.PUBLIC_URL or (
        settings.ADDRESS_FILE.read_text() if settings.ADDRESS_FILE.exists() else None
    )
