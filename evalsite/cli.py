"""The `evalsite` command. Each subcommand is imported only when it is run, so help is instant."""

import os
import sys
from difflib import get_close_matches
from pkgutil import resolve_name

import click

COMMANDS = {
    "demo": ("evalsite.serving:demo", "Serve a ready study and print its link and login."),
    "serve": ("evalsite.serving:serve", "Serve the site, with its task worker and model server."),
    "study": ("studies.cli:study", "Load, dump, import into, export or rehearse a study."),
    "analyze": ("analysis.cli:analyze", "Turn ratings into raw and calibrated tables."),
    "compare": ("analysis.cli:compare", "Turn pairwise votes into win rates and a ranking."),
    "plan": ("analysis.cli:plan", "Find how many conversations detect a difference."),
    "stand-in": ("studies.recruiting.stand_ins.cli:stand_in", "Run a local stand-in for Prolific or MTurk."),
    "backup": ("evalsite.backup:backup", "Copy the site into a new folder, even while it runs."),
    "restore": ("evalsite.backup:restore", "Restore a backup into an empty site."),
    "bots": ("bots.cli:bots", "Chat with, serve, measure and train models."),
}


class LazyGroup(click.Group):
    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name in COMMANDS:
            return resolve_name(COMMANDS[name][0])
        if meant := get_close_matches(name, COMMANDS, 1, cutoff=0.8):
            ctx.fail(f"There is no command {name!r}. Did you mean {meant[0]!r}?")
        return click.Command(
            name,
            callback=run_django_command,
            params=[click.Argument(["arguments"], nargs=-1, type=click.UNPROCESSED)],
            context_settings={"ignore_unknown_options": True},
            add_help_option=False,
        )

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])


@click.pass_context
def run_django_command(ctx: click.Context, /, arguments: tuple[str, ...]) -> None:
    from django.core.management import execute_from_command_line

    execute_from_command_line([sys.argv[0], str(ctx.info_name), *arguments])


@click.group(cls=LazyGroup, epilog="Django's commands work too: check, changepassword, createsuperuser…")
def main() -> None:
    """Human evaluation of chatbots in multi-turn conversation."""
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "evalsite.settings")
