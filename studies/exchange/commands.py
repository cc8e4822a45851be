"""`evalsite study load`, `dump`, `import` and `export`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from studies.bootstrap import open_database
from studies.errors import Refusal

if TYPE_CHECKING:
    from studies.models import Study


@contextmanager
def _site() -> Iterator[None]:
    open_database()
    try:
        yield
    except Refusal as refusal:
        raise click.ClickException(str(refusal)) from None
    except OSError as error:
        raise click.ClickException(f"{error.filename}: {error.strerror}.") from None


def _study(slug: str) -> "Study":
    from studies.models import Study

    if study := Study.objects.filter(slug=slug).first():
        return study
    slugs = ", ".join(Study.objects.order_by("slug").values_list("slug", flat=True))
    raise Refusal(f"There is no study “{slug}”. The site has {slugs or 'none yet'}.")


@click.command("import")
@click.argument("slug")
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--system", default="", help="The system's name, in place of what the files say.")
@click.option("--speaker", default="", help="The speaker who stands for the system, if that is unclear.")
def import_(slug: str, paths: tuple[Path, ...], system: str, speaker: str) -> None:
    """Add conversations and ratings from elsewhere. A new SLUG makes a new draft study.

    Reads the logs of See et al. (2019), ParlAI's Conversations and ACUTE pairings, OpenAI-style
    `messages` JSON Lines, and plain `Speaker: text` transcripts.
    """
    with _site():
        from studies.exchange import design, importing, readers
        from studies.models import Study
        from studies.transactions import exclusive

        contents = readers.read(paths, system, speaker)
        with exclusive():
            study = found = Study.objects.filter(slug=slug).first()
            if not study:
                kind = Study.Kind.COMPARISON if contents.pairs else Study.Kind.CHAT
                study = design.load({"format": design.FORMAT, "slug": slug, "title": slug, "kind": kind})
            imported = importing.store(study, contents)
        click.echo(imported if found else f"Made the draft study “{slug}”. {imported}")


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--slug", help="Load it under this slug, in place of the file's.")
def load(file: Path, slug: str | None) -> None:
    """Make a study from a YAML file, or update the draft that has its slug.

    FILE may also name an example: paper, llm-comparison, speech-events or ab-test.
    """
    with _site():
        from studies.exchange import design, study_files

        path = file if file.is_file() else study_files.EXAMPLES.get(str(file), file)
        try:
            study = design.load(study_files.from_yaml(path.read_bytes()) | ({"slug": slug} if slug else {}))
        except Refusal as refusal:
            raise Refusal(f"{file}: {refusal}") from None
        click.echo(f"Loaded “{study.slug}” ({study.status}).")


@click.command()
@click.argument("slug")
def dump(slug: str) -> None:
    """Print a study's design as YAML."""
    with _site():
        from studies.exchange import design, study_files

        click.echo(study_files.to_yaml(design.dump(_study(slug))).encode(), nl=False)


@click.command()
@click.argument("slug")
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="A folder.")
@click.option("--simulated", is_flag=True, help="Export the rehearsal's data in place of the real data.")
@click.option("--worker-ids", is_flag=True, help="Add the ids and codes that identify participants.")
@click.option("--results/--no-results", default=True, help="Whether to fit and add tables and figures.")
def export(slug: str, out: Path, **options: bool) -> None:
    """Write a study's data, design and results, as a bundle for `evalsite analyze` or `compare`."""
    with _site():
        from tqdm import tqdm

        from studies.exchange import exporting

        with tqdm(total=1, bar_format="{percentage:3.0f}% {desc}", disable=None, leave=False) as bar:

            def progress(share: float, text: str) -> None:
                bar.n = share
                bar.set_description_str(text)

            manifest = exporting.export(_study(slug), out, progress, **options)
        for note in manifest["notes"]:
            click.echo(f"Note: {note}", err=True)
        counts = ", ".join(f"{count:,} {name}" for name, count in manifest["rows"].items() if count)
        click.echo(f"Wrote {out}{' (simulated data)' * manifest['simulated']}: {counts or 'no rows'}.")


COMMANDS: list[click.Command] = [load, dump, import_, export]
