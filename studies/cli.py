"""`evalsite study`. Each command imports the site only when it runs."""

import click

from studies.exchange import commands as exchange
from studies.rehearsal.command import rehearse


@click.group(commands=[*exchange.COMMANDS, rehearse])
def study() -> None:
    """Load, dump, import into, export or rehearse a study."""
