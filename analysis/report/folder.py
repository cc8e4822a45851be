"""Write a result's whole output folder."""

from base64 import b64encode
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader

from analysis.calibration import Calibration
from analysis.comparison import Comparison
from analysis.flags import FLAG_MEANINGS
from analysis.quality import exclusion_rule
from analysis.report import latex
from analysis.report.figures import Figures
from analysis.report.layout import Section, Table
from analysis.report.ratings import RatingsReport
from analysis.report.votes import VotesReport
from analysis.spreadsheets import write_csv

MOST_ROWS_SHOWN = 1000
_PAGE = Environment(
    loader=PackageLoader("analysis.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
).get_template("report.html", globals={"most_rows": MOST_ROWS_SHOWN})


def write_report(
    result: Calibration | Comparison,
    folder: str | Path,
    progress: Callable[[float, str], object] | None = None,
) -> Path:
    """Write the tables, figures and `report.html`, and return the page's path.

    `progress` is called with the share done and what is being done.
    """
    tell = progress or (lambda share, text: None)
    folder, settings = Path(folder), result.settings
    tell(0.0, "Writing tables")
    write_tables(result, folder)
    tell(0.3, "Drawing figures")
    shown = sections(result, Figures(folder / "figures", settings.simulated))
    tell(0.9, "Writing the page")
    page = _PAGE.render(
        title=settings.title or ("Ratings" if isinstance(result, Calibration) else "Votes"),
        simulated=settings.simulated,
        notes=result.notes,
        sections=shown,
        embed=lambda name: b64encode((folder / "figures" / f"{name}.svg").read_bytes()).decode(),
    )
    (folder / "report.html").write_text(page, encoding="utf-8")
    tell(1.0, "Done")
    return folder / "report.html"


def write_tables(result: Calibration | Comparison, folder: str | Path) -> None:
    """Write the CSV and LaTeX tables, the methods paragraph and the settings as used."""
    folder, settings, report = Path(folder), result.settings, _report(result)
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in report.files().items():
        if table is not None:
            table = table.assign(simulated=True) if settings.simulated else table
            write_csv(folder / f"{name}.csv", list(table), table.itertuples(index=False))
        elif name.endswith("_all_raters"):  # an earlier run's would pass for this one's
            (folder / f"{name}.csv").unlink(missing_ok=True)
    for name, shown in report.latex().items():
        source = latex.render(shown, name, "Simulated data. " * settings.simulated)
        (folder / f"{name}.tex").write_text(source, encoding="utf-8")
    (folder / "methods.txt").write_text(result.methods + "\n", encoding="utf-8")
    (folder / "settings.json").write_text(settings.model_dump_json(indent=2) + "\n", encoding="utf-8")


def sections(result: Calibration | Comparison, figures: Figures) -> list[Section]:
    """What the page shows, in order."""
    return [
        *(section for section in _report(result).sections(figures) if section.tables or section.figures),
        _raters(result.raters, exclusion_rule(result.settings, result.raters)),
        Section("Methods", text=result.methods),
    ]


def table_html(table: Table) -> str:
    """In the markup of `report.html`."""
    macros: Any = _PAGE.module
    return macros.show(table)


def _report(result: Calibration | Comparison) -> RatingsReport | VotesReport:
    return RatingsReport(result) if isinstance(result, Calibration) else VotesReport(result)


def _raters(raters: pd.DataFrame, rule: str) -> Section:
    counts = Table(["Raters who", "Count"], [])
    for flag, meaning in FLAG_MEANINGS.items():
        if n := raters["flags"].str.contains(flag).sum():
            counts.rows.append([meaning, f"{n:,}"])
    marked = raters[(raters["flags"] != "") | raters["excluded"]]
    listed = Table(
        ["Rater", "Answers", "Excluded", "Flags"],
        [
            [row.rater, f"{row.n:,}", "yes" if row.excluded else "no", row.flags]
            for row in marked.itertuples()
        ],
        remarks=1,
        folded="Flagged and excluded raters",
    )
    text = f"Flagged: {(raters['flags'] != '').sum():,} of {len(raters):,}. {rule}"
    return Section("Raters", [table for table in (counts, listed) if table.rows], text=text)
