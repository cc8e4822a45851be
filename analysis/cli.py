"""`evalsite analyze`, `compare` and `plan`. They need no database, and import their libraries when run."""

import gc
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import analysis
from analysis.errors import InputError
from analysis.flags import FLAG_MEANINGS

OUTPUTS = (
    "(raw|calibrated|differences|raters|correlations|agreement|labels|scenarios|diagnostics|pairs|ranking"
    r"|position|grades|reasons)(_all_raters)?\.csv"
)
EXISTING = click.Path(exists=True, path_type=Path)


class Command(click.Command):
    def invoke(self, ctx: click.Context) -> Any:
        gc.set_threshold(100_000)  # pandas and matplotlib make many objects and little garbage
        try:
            return super().invoke(ctx)
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from None


def parse_scale(text: str) -> "analysis.Scale":
    low, high, *best = map(float, text.split(":", 2))
    return analysis.Scale(low, high, *best)


def assignments(flag: str, name: str, form: str, parse: Callable[[str], Any], help: str) -> Callable:
    """A repeatable NAME=VALUE option, given to the command as a dict."""

    def collect(ctx: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, Any]:
        try:
            pairs = [text.split("=", 1) if parse is str else text.rsplit("=", 1) for text in texts]
            return {key.strip(): parse(value) for key, value in pairs}
        except ValueError as error:
            raise click.BadParameter(
                str(error) if isinstance(error, InputError) else f"write {form}."
            ) from None

    return click.option(flag, name, multiple=True, metavar=form, callback=collect, help=help)


def shared_options(command: Callable) -> Callable:
    options = [
        click.argument("paths", nargs=-1, required=True, type=EXISTING),
        click.option(
            "--out",
            required=True,
            type=click.Path(file_okay=False, path_type=Path),
            help="The folder to write.",
        ),
        click.option(
            "--settings", "settings_file", type=EXISTING, help="Default: analysis.json in a folder read."
        ),
        assignments("--column", "columns", "ROLE=NAME", str, "Name a column, as in system=Input.model."),
        click.option("--question", "questions", multiple=True, help="Read only this question, or column."),
        assignments("--label", "labels", "WORDS=NUMBER", float, "What an answer in words is worth."),
        click.option("--encoding", default="utf-8-sig", help="Of text files. Default: UTF-8."),
        click.option(
            "--exclude",
            multiple=True,
            type=click.Choice(FLAG_MEANINGS),
            help="Leave out raters with this flag.",
        ),
        assignments("--exclude-rater", "exclude_raters", "RATER=REASON", str, "Leave out this rater."),
        click.option("--min-seconds", type=float, help="A rater whose median time is less is too_fast."),
        click.option("--min-gold", type=float, help="The share of gold items to get right. Default: 1."),
        click.option("--title", help="The report's heading."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _settings(paths: tuple[Path, ...], file: Path | None, changes: dict[str, Any]) -> "analysis.Settings":
    from analysis.reading.columns import settings_beside

    settings = analysis.Settings.load(file) if file else settings_beside(paths)
    return settings.changed(**{name: value for name, value in changes.items() if value not in ((), {})})


def _reading(options: dict[str, Any]) -> dict[str, Any]:
    return {name: options.pop(name) for name in ("columns", "questions", "labels", "encoding")}


def _write(result: "analysis.Calibration | analysis.Comparison", out: Path) -> None:
    from analysis.report.folder import write_report

    for note in result.notes:
        click.echo(f"Note: {note}", err=True)
    click.echo(f"Wrote {write_report(result, out, _progress)}")


def _progress(share: float, text: str) -> None:
    if share < 1 and sys.stderr.isatty():
        click.echo(f"{text}…", err=True)


def _keep_apart(paths: tuple[Path, ...], out: Path) -> None:
    """Results must neither overwrite what was read, nor be read as input the next time."""
    for path in paths:
        shares_folder = path.resolve().parent == out.resolve() and re.fullmatch(OUTPUTS, path.name.lower())
        if path.resolve() == out.resolve() or shares_folder:
            raise InputError(f"Writing to {out} could overwrite {path}. Give --out another folder.")


@click.command(cls=Command)
@shared_options
@click.option(
    "--method", type=click.Choice(["hierarchical", "paper", "ordinal"]), help="Default: hierarchical."
)
@click.option("--seed", type=int, help="Default: 0.")
@assignments(
    "--scale", "scales", "QUESTION=LOW:HIGH[:BEST]", parse_scale, "A question's scale; * is every one."
)
@assignments("--chance", "chances", "QUESTION=RATE", float, "How often guessing gets a 0/1 question right.")
@click.option("--nominal", multiple=True, metavar="QUESTION", help="Its answers are unordered labels.")
@click.option("--ssa", nargs=2, metavar="SENSIBLE SPECIFIC", help="Add Meena's SSA from these questions.")
@click.option("--bad-system", help="A control that was made bad on purpose.")
@click.option("--bad-question", "bad_questions", multiple=True, help="A question on which it is bad.")
@click.option("--randomised", is_flag=True, default=None, help="Raters were assigned to systems at random.")
@click.option("--system", "systems", multiple=True, metavar="COLUMN", help="It holds one system's answers.")
@click.option("--system-from-file", is_flag=True, help="Each file holds one system, and is named after it.")
def analyze(
    paths: tuple[Path, ...],
    out: Path,
    settings_file: Path | None,
    scales: dict[str, "analysis.Scale"],
    chances: dict[str, float],
    nominal: tuple[str, ...],
    systems: tuple[str, ...],
    system_from_file: bool,
    **options: Any,
) -> None:
    """Turn ratings into raw and calibrated tables, figures and a report.

    PATHS are CSV, TSV, xlsx or JSON Lines files, folders of them, or an export bundle.
    """
    _keep_apart(paths, out)
    reading, every = _reading(options), scales.pop("*", None)
    reading |= {"systems": systems, "system_from_file": system_from_file}
    scales |= {name: analysis.Scale(0, 1, chance=rate) for name, rate in chances.items()}
    settings = _settings(paths, settings_file, options).with_questions(
        scale=scales, nominal=dict.fromkeys(nominal, True)
    )
    ratings = analysis.read_ratings(*paths, settings=settings, **reading)
    if unknown := {*scales, *nominal, *settings.bad_questions} - set(ratings["question"].unique()):
        raise InputError(
            f"There is no question {min(unknown)!r} among {', '.join(ratings['question'].unique())}."
        )
    if every:  # the questions are known only now; reading again names any row that is off the scale
        others = set(ratings["question"][ratings["score"].notna()].unique()) - set(scales)
        settings = settings.with_questions(scale=dict.fromkeys(sorted(others), every))
        ratings = analysis.read_ratings(*paths, settings=settings, **reading)
    _progress(0, f"Fitting {len(ratings):,} ratings")
    _write(analysis.calibrate(ratings), out)


@click.command(cls=Command)
@shared_options
@click.option("--baseline", help="Give each other system's win rate against this one.")
def compare(paths: tuple[Path, ...], out: Path, settings_file: Path | None, **options: Any) -> None:
    """Turn pairwise votes into win rates, a ranking and a report.

    PATHS are CSV, TSV, xlsx or JSON Lines files, folders of them, or an export bundle.
    """
    _keep_apart(paths, out)
    reading = _reading(options)
    votes = analysis.read_votes(*paths, settings=_settings(paths, settings_file, options), **reading)
    _write(analysis.compare(votes), out)


@click.command(cls=Command)
@click.option("--difference", type=float, required=True, help="The least difference that matters, in points.")
@click.option("--systems", default=2, show_default=True)
@click.option("--per-participant", type=int, help="Conversations each. Default: one per system, up to 5.")
@click.option(
    "--pilot", multiple=True, type=EXISTING, help="Ratings to take variances from. Default: the paper's."
)
@click.option("--question", help="Of the pilot, or of the paper. Default: enjoy.")
@click.option(
    "--scale", type=parse_scale, metavar="LOW:HIGH", help="Stretch the paper's variances to this scale."
)
@click.option("--power", default=0.8, show_default=True)
@click.option("--comparisons", default=1, show_default=True, help="How many comparisons share the 5% level.")
@click.option("--pay", type=float, help="Per conversation.")
@click.option("--fee", default=0.0, help="The platform's share on top of pay, such as 0.2.")
def plan(pilot: tuple[Path, ...], **options: Any) -> None:
    """Find how many participants and conversations detect a difference, and their cost."""
    click.echo(analysis.plan(pilot=analysis.read_ratings(*pilot) if pilot else None, **options).summary)
