"""`evalsite analyze`."""

from pathlib import Path

import click

import analysis
from analysis.errors import InputError
from analysis.spreadsheets import write_csv


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path))
@click.option("--method", type=click.Choice(["hierarchical", "paper"]))
def analyze(paths: tuple[Path, ...], out: Path, method: str | None) -> None:
    """Turn ratings into raw and calibrated tables."""
    try:
        result = analysis.calibrate(analysis.read_ratings(*paths), method)
    except InputError as error:
        raise click.ClickException(str(error)) from None
    out.mkdir(parents=True, exist_ok=True)
    names = {"raw": "raw", "calibrated": "scores", "differences": "differences", "raters": "raters"}
    for name, attribute in names.items():
        table = getattr(result, attribute)
        write_csv(out / f"{name}.csv", list(table), table.itertuples(index=False))
