"""`evalsite bots train` and `evalsite bots fetch`."""

from pathlib import Path
from typing import Any

import click

from bots.convai2 import DataError
from bots.dialogue import BotError
from bots.training import download
from bots.training.settings import BUCKETS, DEFAULTS

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument("data", nargs=-1, required=True, type=FILE)
@click.option("--out", required=True, type=FOLDER, help="The folder for the model.")
@click.option("--model", type=click.Choice(list(DEFAULTS)), help="Default: that of --from, or seq2seq.")
@click.option("--from", "start", help="A trained folder, or a Hugging Face causal model, to start from.")
@click.option(
    "--control", "controls", multiple=True, type=click.Choice(list(BUCKETS)), help="Repeat for both."
)
@click.option("--persona", type=click.Choice(["none", "self", "their", "both"]), help="Default: self.")
@click.option("--valid", multiple=True, type=FILE, help="Data to stop early on. Default: a part of DATA.")
@click.option("--speaker", "speakers", multiple=True, help="In exports, learn only this speaker's replies.")
@click.option("--glove", type=FILE, help="Word vectors to start from, in GloVe's text format.")
@click.option("--epochs", type=float, help="The most passes over DATA; may be a fraction.")
@click.option("--patience", type=int, help="Stop after this many checks without a gain.")
@click.option("--batch", type=int, help="Dialogues in a step.")
@click.option("--learning-rate", type=float)
@click.option("--dropout", type=float)
@click.option("--embedding", type=int, help="The size of a word vector.")
@click.option("--hidden", type=int, help="The size of an LSTM layer.")
@click.option("--layers", type=int, help="LSTM layers, or the top layers of a causal model to train.")
@click.option("--min-count", type=int, help="Rarer words are unknown to the model.")
@click.option("--seed", type=int)
def train(data: tuple[Path, ...], out: Path, **options: Any) -> None:
    """Train a model on ConvAI2 text or exported conversations (.jsonl).

    Repeat the command to resume a run that was interrupted.
    """
    from bots.training import run

    try:
        progress = run.train(
            data, out, **{name: given for name, given in options.items() if given is not None}
        )
    except (BotError, DataError, OSError) as error:
        raise click.ClickException(str(error)) from error
    if progress:
        click.echo(
            f"Best held-out loss {min(progress.losses):.3f}; {progress.step:,} steps on {progress.targets:,}"
            f" targets took {progress.cpu_seconds / 60:.1f} CPU minutes."
        )
    click.echo(f"Saved the model in {out}")


@click.command()
@click.option("--out", default="convai2", show_default=True, type=FOLDER, help="The folder for the files.")
@click.option("--url", default=download.URL, show_default=True, help="The archive, or a mirror of it.")
@click.option("--sha256", default=download.SHA256, help="The archive's checksum, if it is another one.")
def fetch(out: Path, url: str, sha256: str) -> None:
    """Download the ConvAI2 (PersonaChat) data from its publisher."""
    try:
        files = download.fetch(out, url, sha256)
    except (BotError, OSError) as error:
        raise click.ClickException(str(error)) from error
    click.echo("\n".join(map(str, files)))
