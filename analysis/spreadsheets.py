"""Stream rows to CSV and xlsx so that no text runs as a formula."""

import csv
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

Rows = Iterable[Sequence[Any]]

# Text that already starts with apostrophes gets one more, so that removing one always restores it.
FORMULA_START = r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r\n])"
XLSX_ROWS = 1_048_575
_ALREADY_PLAIN = {str, int, bool, type(None)}
_formula = re.compile(FORMULA_START)
_illegal_in_xml = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def escape(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    return f"'{text}" if _formula.match(text) else text


def unescape(text: str) -> str:
    return text[1:] if text.startswith("'") and _formula.match(text) else text


def write_csv(target: str | Path | IO[str], columns: Sequence[str], rows: Rows) -> None:
    """Write to a path, as UTF-8, or to an open text stream. None and NaN become empty cells."""
    if isinstance(target, str | Path):
        with Path(target).open("w", encoding="utf-8", errors="replace", newline="") as stream:
            write_csv(stream, columns, rows)
        return
    csv.writer(target).writerows(
        [escape(cell) if cell and isinstance(cell, str) else cell for cell in _plain_row(row)]
        for row in chain([columns], rows)
    )


def write_xlsx(target: str | Path | IO[bytes], sheets: Mapping[str, tuple[Sequence[str], Rows]]) -> None:
    """Write one sheet per `name: (columns, rows)`; rows past Excel's limit go on to `name 2`, `name 3`…

    Excel holds at most 32,767 characters in a cell, and control characters become U+FFFD.
    """
    from xlsxwriter import Workbook

    with Workbook(target, {"constant_memory": True, "use_zip64": True}) as book:
        for name, (columns, rows) in sheets.items():
            remaining, part = iter(rows), 1
            while (first := list(islice(remaining, 1))) or part == 1:
                sheet = book.add_worksheet(name if part == 1 else f"{name} {part}")
                sheet.freeze_panes(1, 0)
                for at, row in enumerate(chain([columns], first, islice(remaining, XLSX_ROWS - 1))):
                    for column, value in enumerate(_plain_row(row)):
                        if value and isinstance(value, str):
                            sheet.write_string(at, column, _illegal_in_xml.sub("\ufffd", value))
                        elif isinstance(value, bool):
                            sheet.write_boolean(at, column, value)
                        elif value not in (None, ""):
                            sheet.write_number(at, column, value)
                part += 1


def _plain_row(row: Sequence[Any]) -> list[Any]:
    return [value if type(value) in _ALREADY_PLAIN else _plain(value) for value in row]


def _plain(value: Any) -> str | int | float | None:
    if hasattr(value, "item"):  # a NumPy scalar
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    return value.isoformat() if isinstance(value, datetime) else str(value)
