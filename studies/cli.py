"""`evalsite study`. Each command imports the site only when it runs."""

import click

from studies.exchange import commands as exchange


@click.group(commands=[*exchange.COMMANDS])
def study() -> None:
    """Load, dump, import into, export or rehearse a study."""
