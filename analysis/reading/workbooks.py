"""A workbook's sheets as rows of values."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from analysis.errors import InputError

Rows = list[list[Any]]
Merge = tuple[int, int, int]  # its column, its first row and its last
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def read_workbook(path: Path, wanted: re.Pattern[str]) -> dict[str, Rows]:
    """The sheets with a wanted name, or else all of them.

    A cell that is merged downwards, such as a rater's id beside their rows, holds for each of them.
    """
    is_ods, sheets = path.suffix.lower() == ".ods", {}
    try:
        book = CalamineWorkbook.from_path(path)
        ods_merges = _ods_merges(path) if is_ods else {}
        for name in list(filter(wanted.fullmatch, book.sheet_names)) or book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=not is_ods)
            rows = sheets[name] = sheet.to_python(skip_empty_area=False)
            for column, top, bottom in ods_merges.get(name, []) if is_ods else _excel_merges(sheet):
                for row in rows[top + 1 : bottom + 1]:
                    row[column : column + 1] = rows[top][column : column + 1]
    except (CalamineError, ElementTree.ParseError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: not a readable workbook ({error}).") from None
    return sheets


def _excel_merges(sheet: CalamineSheet) -> list[Merge]:
    return [(column, top, bottom) for (top, column), (bottom, _) in sheet.merged_cell_ranges or ()]


def _ods_merges(path: Path) -> dict[str, list[Merge]]:
    """By sheet. Calamine reads them from Excel's formats alone."""
    with zipfile.ZipFile(path) as archive, archive.open("content.xml") as content:
        merges: dict[str, list[Merge]] = {}
        found: list[Merge] = []
        top = 0
        for _, element in ElementTree.iterparse(content):
            if element.tag == f"{_ODS}table-row":
                found += _merges_from(element, top)
                top += int(element.get(f"{_ODS}number-rows-repeated", 1))
                element.clear()
            elif element.tag == f"{_ODS}table":
                merges[element.get(f"{_ODS}name", "")], found, top = found, [], 0
    return merges


def _merges_from(row: ElementTree.Element, top: int) -> Iterator[Merge]:
    column = 0
    for cell in row:
        if (height := int(cell.get(f"{_ODS}number-rows-spanned", 1))) > 1:
            yield column, top, top + height - 1
        column += int(cell.get(f"{_ODS}number-columns-repeated", 1))
