"""`evalsite bots`. Heavy libraries are imported inside the commands, so that help is instant."""

import json
import os
import random
import runpy
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TextIO

import click
from pydantic import ValidationError

from bots import convai2, offline
from bots.controls import Controls, describe
from bots.dialogue import BotError, Dialogue, Generator, Turn
from bots.presets import PRESETS

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DEFAULT_PRESET = "repetition-controlled"
TRAINING_COMMANDS = ("fetch", "train")
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted([*self.commands, *TRAINING_COMMANDS])

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return (
            resolve_name(f"bots.training.cli:{name}")
            if name in TRAINING_COMMANDS
            else self.commands.get(name)
        )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (BotError, convai2.DataError) as error:
            raise click.ClickException(str(error)) from error
        except ValidationError as error:
            raise click.ClickException(describe(error)) from error


@click.group(cls=Commands)
def bots() -> None:
    """Chat with, serve, measure and train models."""
    # By default torch's threads spin so long that sharing a core with the site makes a reply twice as slow.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")


def _options(*options: Callable) -> Callable:
    def decorate(command: Callable) -> Callable:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _export(ctx: click.Context, option: click.Parameter, path: Path | None) -> None:
    if path:
        os.environ[str(option.envvar)] = str(path)


def _run_plugins(ctx: click.Context, option: click.Parameter, paths: Sequence[Path]) -> None:
    for path in paths:
        runpy.run_path(str(path))


def _file_option(name: str, callback: Callable, help: str, multiple: bool = False) -> Callable:
    settings: dict[str, Any] = {
        "envvar": f"EVALSITE_{name.upper()}",
        "show_envvar": True,
        "expose_value": False,
    }
    return click.option(f"--{name}", type=FILE, callback=callback, help=help, multiple=multiple, **settings)


word_options = _options(
    _file_option("corpus", _export, "Take word rarity from this ConvAI2 file, or one utterance a line."),
    _file_option("glove", _export, "Take word vectors from this GloVe file."),
    _file_option("plugin", _run_plugins, "A Python file that defines features of your own.", multiple=True),
)
control_options = _options(
    click.option(
        "--preset", help=f"See `bots presets`.  [default: {DEFAULT_PRESET}; none for a ranking model]"
    ),
    click.option("--set", "changes", multiple=True, metavar="CONTROL=VALUE", help="Change one control."),
    word_options,
)
model_option = click.option(
    "--model", default=DEFAULT_MODEL, show_default=True, help="A Hugging Face name, or a folder."
)


def _controls(preset: str | None, changes: Sequence[str]) -> Controls:
    preset = preset or DEFAULT_PRESET
    if preset not in PRESETS:
        raise BotError(f"There is no preset {preset!r}; `evalsite bots presets` lists them.")
    fields = PRESETS[preset].controls.model_dump()
    for change in changes:
        name, equals, value = change.partition("=")
        if not equals:
            raise BotError(f"--set takes CONTROL=VALUE, such as nidf=4, not {change!r}.")
        target = fields["custom"] if name.startswith("custom.") else fields
        target[name.removeprefix("custom.")] = None if value.lower() == "none" else value
    return Controls.model_validate(fields)


@contextmanager
def _bot(
    name: str, preset: str | None, changes: Sequence[str]
) -> Iterator[tuple[Any, Controls, offline.Bot]]:
    controls = _controls(preset, changes)
    from bots.engine import Engine
    from bots.loading import load

    model = load(name)
    if not preset and not isinstance(model, Generator):
        controls = _controls("beam", changes)
    with Engine() as engine:
        yield model, controls, engine.bot(model, controls)


@bots.command()
def presets() -> None:
    """List the 28 configurations of the paper's Table 5."""
    for name, preset in PRESETS.items():
        changed = preset.controls.model_dump(mode="json", exclude_defaults=True)
        settings = " ".join(f"{control}={value}" for control, value in changed.items())
        note = " (needs a model with conditional training)" * preset.needs_training
        click.echo(f"{name:<24}{preset.title}{note}" + (f"\n{'':<26}{settings}" if settings else ""))


@bots.command()
@model_option
@click.option("--persona", multiple=True, help="A sentence of the bot's persona.")
@control_options
def chat(model: str, persona: tuple[str, ...], preset: str | None, changes: Sequence[str]) -> None:
    """Talk to a configuration in the terminal."""
    with _bot(model, preset, changes) as (_, _, bot):
        click.echo("Type a message, or an empty line to let the bot open. Ctrl-D ends the chat.", err=True)
        turns: tuple[Turn, ...] = ()
        with suppress(EOFError):
            while True:
                if text := input("you> ").strip():
                    turns += (Turn(False, text),)
                elif turns:
                    continue
                turns += (Turn(True, bot(Dialogue(turns, persona))),)
                click.echo(f"bot> {turns[-1].text}")


@bots.command()
@click.argument("personas", type=FILE)
@model_option
@click.option("--conversations", type=click.IntRange(1), default=10, show_default=True)
@click.option("--turns", type=click.IntRange(1), default=6, show_default=True, help="For each side.")
@click.option("--name", help="The system's name in the output.  [default: model and preset]")
@click.option("--seed", default=0, show_default=True, help="Draws the personas.")
@click.option("--out", type=click.File("x", "utf-8", lazy=True), default="-", help="A new JSONL file.")
@control_options
def selfchat(
    personas: Path,
    model: str,
    conversations: int,
    turns: int,
    name: str | None,
    seed: int,
    out: TextIO,
    preset: str | None,
    changes: Sequence[str],
) -> None:
    """Write a bot's chats with itself, in the personas of a ConvAI2 file."""
    cast = sorted({tuple(sorted(dialogue.persona)) for dialogue in convai2.read(personas)} - {()})
    if len(cast) < 2:
        raise BotError(f"{personas} holds fewer than two personas.")
    # Two chats between the same pair would be the same chat.
    possible = len(cast) * (len(cast) - 1)
    if conversations > possible:
        raise BotError(f"The {len(cast)} personas of {personas} give only {possible} different chats.")
    draws = (
        divmod(draw, len(cast) - 1) for draw in random.Random(seed).sample(range(possible), conversations)
    )
    pairs = [(cast[first], cast[second + (second >= first)]) for first, second in draws]
    about = {"system": name or " ".join(filter(None, [Path(model).name, preset, *changes])), "model": model}
    with _bot(model, preset, changes) as (_, controls, bot):
        out.flush()  # opens the file, so that a bad path is reported before the long work
        chats = offline.side_by_side(lambda pair: offline.self_chat(bot, pair, turns), pairs)
        for pair, said in zip(pairs, chats, strict=True):
            line = offline.messages(said) | {"persona": pair[1], "controls": controls.model_dump(mode="json")}
            print(json.dumps(about | line, ensure_ascii=False), file=out, flush=True)


@bots.command()
@click.argument("file", type=FILE)
@click.option("--model", help="Measure this model's answers to the file, not the file's own replies.")
@click.option("--dialogues", type=click.IntRange(1), help="Measure a random sample of this many.")
@click.option("--seed", default=0, show_default=True, help="Draws the sample and any distractors.")
@click.option(
    "--replies", type=click.File("x", "utf-8", lazy=True), help="Save the exchanges in this new file."
)
@click.option("--scores/--no-scores", default=True, help="Add a model's perplexity, F1 and hits@1.")
@control_options
def measure(
    file: Path,
    model: str | None,
    dialogues: int | None,
    seed: int,
    replies: TextIO | None,
    scores: bool,
    preset: str | None,
    changes: Sequence[str],
) -> None:
    """Print the paper's automatic metrics for a ConvAI2 file."""
    from bots import metrics
    from bots.lexicon import default_lexicon

    if not model and (preset or changes):
        raise BotError("--preset and --set apply to a model; name one with --model.")
    if not (chosen := offline.sample([one for one in convai2.read(file) if one.turns], dialogues, seed)):
        raise BotError(f"{file} holds personas but no replies.")
    default_lexicon().prepare()
    if replies:
        replies.flush()
    if model:
        with _bot(model, preset, changes) as (loaded, controls, bot):
            conversations = list(offline.side_by_side(lambda one: offline.answer(one, bot), chosen))
    else:
        conversations = [one.view().turns for one in chosen]
    if replies:
        replies.writelines(
            f"{json.dumps(offline.messages(turns), ensure_ascii=False)}\n" for turns in conversations
        )
    said = [text for turns in conversations for own, text in turns if own]
    click.echo(f"{len(said):,} replies in {len(chosen):,} dialogues")
    for column, value in metrics.table_6(conversations).items():
        click.echo(f"{metrics.COLUMNS[column]:<32}{metrics.show(column, value)}")
    if model and scores:
        evaluate = resolve_name("bots.training.evaluation:scores")
        for label, shown in evaluate(loaded, chosen, said, controls.z, seed).items():
            click.echo(f"{label:<31} {shown}")


@bots.command()
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", type=click.IntRange(0, 65535), default=8001, show_default=True, help="0 takes any.")
@click.option("--model", "models", multiple=True, help="Load this model now; others load on first use.")
@click.option("--queue", type=click.IntRange(1), default=64, show_default=True, help="Replies held at once.")
@word_options
def serve(host: str, port: int, models: Sequence[str], queue: int) -> None:
    """Serve models over OpenAI's protocol. The token is EVALSITE_MODEL_TOKEN."""
    import asyncio
    import signal

    from bots.lexicon import default_lexicon
    from bots.server import ModelServer

    if not (token := os.environ.get("EVALSITE_MODEL_TOKEN")):
        token = secrets.token_urlsafe()
        click.echo(f"EVALSITE_MODEL_TOKEN is not set, so this run's token is {token}", err=True)
    server = ModelServer(token, queue)

    async def ready(url: str) -> None:
        click.echo(f"The model server is listening at {url}", err=True)
        if (lexicon := default_lexicon()).utterances or lexicon.glove:
            await asyncio.to_thread(lexicon.prepare)  # a bad file is reported now, not in mid-chat
        for name in models:
            click.echo(f"Loading {name}, after downloading it if this is its first use", err=True)
            await server.model(name)
            click.echo(f"{name} is ready", err=True)

    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            asyncio.run(server.serve(host, port, ready))
    except OSError as error:
        raise BotError(f"Cannot listen on {host}:{port}: {error.strerror}") from error
