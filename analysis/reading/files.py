"""Turn a CSV, TSV, spreadsheet or JSON Lines file into a table of text, indexed by row number."""

import csv
import json
import re
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from analysis.errors import InputError
from analysis.paper_logs import is_paper_chat, parse_paper_chat
from analysis.spreadsheets import unescape

WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}
JSON_LINES = {".jsonl", ".ndjson", ".json"}
SUFFIXES = [".csv", ".tsv", *sorted(WORKBOOKS), ".jsonl", ".ndjson"]
HEADER_WITHIN = 50
BLANKS = " \t\r\n\u00a0\u200b\u202f\u3000\ufeff"


def plain_name(name: object) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


def list_files(paths: Iterable[str | Path], stem: str) -> list[Path]:
    """A folder stands for its `stem.csv` (or .xlsx…) if it has one, else for every table in it."""
    files = []
    for path in map(Path, paths):
        if not path.is_dir():
            files.append(path)
            continue
        tables = sorted(p for p in path.iterdir() if p.suffix.lower() in SUFFIXES and p.name[0] not in ".~")
        named = [p for p in tables if p.stem.lower() == stem]
        if not tables or (not named and any(p.stem in ("ratings", "votes") for p in tables)):
            raise InputError(f"{path}: this folder holds no {stem}.")
        files += sorted(named, key=lambda p: SUFFIXES.index(p.suffix.lower()))[:1] or tables
    if not files:
        raise InputError(f"Name at least one file of {stem}.")
    return list({file.resolve(): file for file in files}.values())


def read_table(path: Path, known: Collection[str], stem: str, encoding: str) -> pd.DataFrame:
    """The header is the early row with the most `known` plain names; what stands above it is dropped."""
    try:
        if path.suffix.lower() in JSON_LINES:
            return as_text(_read_json_lines(path, encoding))
        if path.suffix.lower() in WORKBOOKS:
            cells = _read_workbook(path, known, stem)
        else:
            cells = _read_delimited(path, known, encoding)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}.") from None
    except UnicodeError:
        raise InputError(
            f"{path}: not {encoding.removesuffix('-sig')} text. Save it as UTF-8, or give --encoding."
        ) from None
    except LookupError:
        raise InputError(f"There is no encoding called {encoding!r}.") from None
    if cells.empty:
        raise InputError(f"{path}: the file is empty.")
    header = _find_header(cells.head(HEADER_WITHIN).to_numpy().tolist(), known)[1]
    names = cells.iloc[header].tolist()
    if header and cells.iloc[header - 1, 0] == "V1":  # legacy Qualtrics names its questions one row up
        above = cells.iloc[header - 1]
        names = [low if re.fullmatch(r"V\d+", top) else top for top, low in zip(above, names, strict=True)]
    table = cells.iloc[header + 1 :]
    repeated_header = (table == cells.iloc[header]).all(axis=1)
    return table[(table != "").any(axis=1) & ~repeated_header].set_axis(names, axis=1)


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    return text_columns(table, table.columns)


def text_columns(table: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """These columns as text; one that the table lacks is empty."""
    columns = {name: text_column(table[name]).array if name in table else "" for name in names}
    return pd.DataFrame(columns, index=table.index)


def text_column(column: pd.Series, escaped: bool = False) -> pd.Series:
    """Values as trimmed text, converting each distinct one once. A missing value is empty."""
    codes, values = pd.factorize(column)
    texts = [
        str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
        for value in values.tolist()
    ]
    texts = [(unescape(text) if escaped else text).strip(BLANKS) for text in texts]
    return pd.Series(pd.array([*texts, ""], dtype=str).take(codes), index=column.index)


def _find_header(rows: Sequence[Sequence[Any]], known: Collection[str]) -> tuple[tuple[int, int], int]:
    """How much the likeliest header looks like one, and its position."""
    hits = [sum(plain_name(cell) in known for cell in row) for row in rows] or [0]
    if max(hits):
        return (max(hits), 0), hits.index(max(hits))
    filled = [sum(cell != "" for cell in row) for row in rows] or [0]
    return (0, max(filled)), filled.index(max(filled))


def _read_delimited(path: Path, known: Collection[str], encoding: str) -> pd.DataFrame:
    with path.open(encoding=encoding, newline="") as stream:
        lines = list(islice(stream, HEADER_WITHIN))
    if not any(line.strip() for line in lines):
        return pd.DataFrame()
    try:
        heads = {mark: list(csv.reader(lines, delimiter=mark, skipinitialspace=True)) for mark in ",;\t|"}
        separator = max(heads, key=lambda mark: _find_header(heads[mark], known)[0])
        cells = pd.read_csv(
            path,
            sep=separator,
            names=range(max(map(len, heads[separator]))),
            dtype=str,
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            encoding=encoding,
        )
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(f"{path}: {str(error).split('C error: ')[-1].strip()}.") from None
    cells = cells.apply(text_column, escaped=True).set_axis(cells.index + 1)
    header = heads[separator][_find_header(heads[separator], known)[1]]
    if (spilt := (cells.iloc[:, len(header) :] != "").any(axis=1)).any() and len(header) > 1:
        row = spilt.idxmax()
        if row > heads[separator].index(header) + 1:
            raise InputError(f"{path}, row {row}: more cells than the header; is a {separator!r} unquoted?")
    return cells


def _read_workbook(path: Path, known: Collection[str], stem: str) -> pd.DataFrame:
    from analysis.reading.workbooks import read_workbook

    wanted = re.compile(rf"{stem}( \d+)?", re.IGNORECASE)
    sheets = read_workbook(path, wanted)
    names = list(filter(wanted.fullmatch, sheets))
    if not names:
        fit = {name: _find_header(rows[:HEADER_WITHIN], known)[0] for name, rows in sheets.items() if rows}
        names = [name for name in fit if fit[name] == max(fit.values())]
        if len(names) > 1:
            raise InputError(f"{path}: sheets {', '.join(names)} all look like {stem}. Name one {stem!r}.")
    cells = pd.DataFrame([row for name in names for row in sheets[name]], dtype=object)
    return as_text(cells.set_axis(cells.index + 1))


def _read_json_lines(path: Path, encoding: str) -> pd.DataFrame:
    records, numbers = [], []
    with path.open(encoding=encoding) as stream:
        for number, line in enumerate(stream, 1):
            if not (line := line.strip(BLANKS)):
                continue
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise InputError(f"{path}, line {number}: expected one whole JSON object on the line.")
            if is_paper_chat(record):
                chat = parse_paper_chat(record, f"{path}, line {number}")
                about = chat.model_dump(include={"rater", "system", "conversation", "seconds"})
                rows = [about | {"question": name, "score": score} for name, score in chat.scores.items()]
            else:
                rows = [{k: str(v) if isinstance(v, list | dict) else v for k, v in record.items()}]
            records += rows
            numbers += [number] * len(rows)
    if not records:
        raise InputError(f"{path}: the file is empty.")
    return pd.DataFrame(records, index=numbers, dtype=object)
