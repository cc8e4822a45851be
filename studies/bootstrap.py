"""Makes the site's database ready for a command that needs it."""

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
