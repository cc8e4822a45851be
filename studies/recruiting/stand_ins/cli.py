"""`evalsite stand-in`: try recruiting and paying with no account and no money."""

import threading
from contextlib import suppress

import click


@click.command("stand-in")
@click.argument("service", type=click.Choice(["prolific", "mturk"]))
@click.option("--port", type=click.IntRange(0, 65535), default=8100, show_default=True, help="0 takes any.")
@click.option(
    "--currency",
    type=click.Choice(["USD", "GBP"]),
    default="USD",
    show_default=True,
    help="Of the Prolific workspace.",
)
def stand_in(service: str, port: int, currency: str) -> None:
    """Run a local stand-in for Prolific or MTurk. It forgets everything when it stops."""
    from studies.recruiting.stand_ins.mturk import MTurkStandIn
    from studies.recruiting.stand_ins.prolific import ProlificStandIn

    running = ProlificStandIn(currency) if service == "prolific" else MTurkStandIn()
    credentials = (
        f"EVALSITE_PROLIFIC_TOKEN={running.token}"
        if isinstance(running, ProlificStandIn)
        else "AWS_ACCESS_KEY_ID=stand-in AWS_SECRET_ACCESS_KEY=stand-in"
    )
    try:
        with suppress(KeyboardInterrupt), running.serving(port):
            address = f"EVALSITE_{service.upper()}_URL={running.url}"
            click.echo(f"Start the site with\n  {address} {credentials} evalsite serve")
            click.echo(f"Take part at {running.url}/ once you have published. Press Ctrl-C to stop.")
            threading.Event().wait()
    except OSError as error:
        raise click.ClickException(
            f"Cannot listen on port {port} ({error.strerror}). Try another --port."
        ) from error
