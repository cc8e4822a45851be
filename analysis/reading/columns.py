"""Find a table's columns by their roles, and read their values with errors that name the row."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.errors import InputError
from analysis.reading.files import list_files, plain_name, read_table
from analysis.reading.platforms import unwrap
from analysis.settings import SETTINGS_FILE, Settings

Roles = Mapping[str, str]  # role: other names for its column, the likeliest first

SHARED_ROLES = {
    "rater": "workerid prolificpid participant annotator judge worker evaluator subject user responseid",
    "question": "metric aspect criterion dimension",
    "scenario": "speechevent",
    "seconds": "worktimeinseconds durationinseconds",
    "expected": "correctanswer",
}
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—", "."}
TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
MAX_SYSTEMS, MAX_QUESTIONS = 300, 100
_NOT_ANSWERS = re.compile(r"|unnamed\d*|id|index|row|no|order|age|time|timestamp|(start|end)time|date")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,2})?")
# A survey's options carry their own worth: "4 - Agree", "4 = Agree", "4 (Agree)" or "Agree (4)".
_NUMBERED_OPTION = re.compile(r"([+-]?\d+) *[-–—=:.(] *[^\W\d]\D*|[^\W\d]\D*\(([+-]?\d+)\)")
_TOTAL = re.compile(r"(?i)(grand )?(total|sum|mean|average|avg|median)s?[:.]?")
_STATISTIC_OR_NAME = re.compile(r"(?i)(sd|std|stdev|min|max|n|count)[:.]?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[,.]\d{3}")


@dataclass
class Sheet:
    path: Path
    table: pd.DataFrame  # the columns that have a role, named by it
    others: pd.DataFrame
    not_answers: set[str]
    notes: list[str]

    def require(self, *roles: str) -> None:
        for role in roles:
            if role not in self.table:
                names = ", ".join([*self.table.columns, *filter(None, self.others.columns)][:40])
                raise InputError(
                    f"{self.path}: no {role} column among {names}. Name it with --column {role}=NAME."
                    + " If each system has a column, name each with --system." * (role == "system")
                )

    def question_columns(
        self, named: Sequence[str], settings: Settings, readable: Callable[[str], bool]
    ) -> dict[str, pd.Series]:
        """Each question's column: those named, else all in which most of what is filled in is readable."""
        headers = self.others.columns[self.others.columns != ""]
        if headers.has_duplicates:
            raise InputError(f"{self.path}: two columns are called {headers[headers.duplicated()][0]!r}.")
        wanted = {plain_name(name): name for name in named or settings.questions}
        asked, skipped = {}, []
        for header in headers:
            column, bare = self.others[header], re.sub(r"(?i)^answer\.", "", header)
            if name := wanted.get(plain_name(header)) or wanted.get(plain_name(bare)):
                asked[name] = column
            elif not named and header not in self.not_answers:
                counts = column[column != ""].value_counts()
                is_id = _NOT_ANSWERS.fullmatch(plain_name(bare)) or re.search(r"(?i)[\W_]id$", bare)
                if not is_id and counts[[readable(text) for text in counts.index]].sum() > counts.sum() / 2:
                    asked[bare.lower()] = column
                else:
                    skipped.append(header)
        if not asked:
            raise InputError(
                f"{self.path}: no question found among the columns {', '.join(headers) or '(none left)'}."
                " Name one with --question, and say what words are worth with --label."
            )
        if skipped:
            self.notes.append(f"These columns were not read as questions: {', '.join(skipped)}.")
        return asked


def read_sheets(
    paths: Sequence[str | Path], stem: str, roles: Roles, columns: Mapping[str, str], encoding: str
) -> Iterator[Sheet]:
    if unknown := columns.keys() - roles.keys():
        raise InputError(f"{min(unknown)!r} is no role for a column. The roles are {', '.join(roles)}.")
    names = {
        role: [plain_name(columns[role])] if role in columns else _spellings(role, others)
        for role, others in roles.items()
    }
    known = {name for spellings in names.values() for name in spellings}
    for path in list_files(paths, stem):
        table, not_answers, notes = unwrap(read_table(path, known, stem, encoding))
        table = table.set_axis(
            pd.MultiIndex.from_product([[str(path)], table.index], names=["file", "row"]), axis=0
        )
        plain = [plain_name(name) for name in table.columns]
        found: dict[str, int] = {}
        for role in sorted(names, key=lambda role: role not in columns):
            free = [name for name in names[role] if name in plain and plain.index(name) not in found.values()]
            if free and plain.count(free[0]) > 1:
                raise InputError(f"{path}: two columns are called {table.columns[plain.index(free[0])]!r}.")
            if free:
                found[role] = plain.index(free[0])
            elif role in columns:
                raise InputError(f"{path}: no column {columns[role]!r} among {', '.join(table.columns)}.")
        if "rater" in found:
            table = _without_summaries(table, found["rater"], notes)
        others = table.iloc[:, [i for i in range(len(plain)) if i not in found.values()]]
        named = table.iloc[:, list(found.values())].set_axis(list(found), axis=1)
        yield Sheet(path, named, others, not_answers, notes)


def _without_summaries(table: pd.DataFrame, rater: int, notes: list[str]) -> pd.DataFrame:
    """Rows such as "Average" under a spreadsheet's answers would count as one more rater."""
    titles = table.iloc[:, rater].copy()
    nameless = (titles == "").to_numpy()
    titles[nameless] = [next(filter(None, row), "") for row in table[nameless].to_numpy()]
    distinct = titles.unique().tolist()
    if not (totals := list(filter(_TOTAL.fullmatch, distinct))):
        return table
    summary, doubtful = titles.isin(totals), list(filter(_STATISTIC_OR_NAME.fullmatch, distinct))
    # A block is a run of rows with such titles. A statistic stands under a total, and as often as one.
    in_block = titles.isin(totals + doubtful)
    blocks = summary.groupby((in_block != in_block.shift()).cumsum().to_numpy())
    beside_total, under_total = blocks.transform("any"), blocks.cummax()
    total_counts = set(titles[summary].value_counts())
    for title in doubtful:
        rows = titles == title
        if not beside_total[rows].all():
            continue
        if not (under_total[rows].all() and rows.sum() in total_counts):
            raise InputError(
                f"{place(table, rows)}: is {title!r} a rater or a summary of the ratings?"
                " Delete the rows of totals and other statistics."
            )
        summary = summary | rows
    notes.append(f"Rows of totals or averages are left out ({summary.sum()}), from {place(table, summary)}.")
    return table[~summary]


def _spellings(role: str, others: str) -> list[str]:
    names = [plain_name(role), *others.split()]
    return [start + name + end for name in names for start in ("", "input") for end in ("", "id", "name")]


def settings_beside(paths: Sequence[str | Path]) -> Settings:
    """The settings of the first path that is an export bundle, else the defaults."""
    bundles = [path for path in paths if (Path(path) / SETTINGS_FILE).is_file()]
    return Settings.load(bundles[0]) if bundles else Settings()


def handed_over(table: pd.DataFrame, required: int, settings: Settings, notes: list[str]) -> pd.DataFrame:
    """What a reader returns: the first `required` columns, and those of the rest that hold anything."""
    unused = [name for name in table.columns[required:] if (table[name].isna() | (table[name] == "")).all()]
    table = table.drop(columns=unused).reset_index(drop=True)
    table.attrs = {"settings": settings, "notes": list(dict.fromkeys(notes))}
    return table


def place(table: pd.DataFrame | pd.Series, rows: np.ndarray | pd.Series) -> str:
    """Where the first of the marked rows came from."""
    label = table.index[int(np.argmax(np.asarray(rows)))]
    return f"{label[0]}, row {label[1]}" if table.index.names == ["file", "row"] else f"Index {label}"


def parse_number(text: str, labels: Mapping[str, float]) -> float | None:
    """NaN for a missing answer, None for an unreadable one. `labels` has case-folded keys."""
    text = text.casefold()
    if text in labels or text in TRUTH:
        return labels[text] if text in labels else TRUTH[text]
    if text in MISSING:
        return np.nan
    text = unicodedata.normalize("NFKC", text).replace("−", "-").removeprefix("'")
    if option := _NUMBERED_OPTION.fullmatch(text):
        return float(option[1] or option[2])
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def numbers(texts: pd.Series, what: str, labels: Mapping[str, float] | None = None) -> np.ndarray:
    codes, values = pd.factorize(texts)
    distinct = values.tolist()
    worth = {label.strip().casefold(): value for label, value in (labels or {}).items()}
    parsed = [parse_number(text, worth) for text in distinct]
    if None in parsed:
        bad = parsed.index(None)
        hint = "" if labels is None else " Say what it is worth with --label, or use --nominal."
        raise InputError(f"{place(texts, codes == bad)}: {what} {distinct[bad][:60]!r} is no number.{hint}")
    commas = [text for text in distinct if re.search(r",\d", text) and text.casefold() not in worth]
    # 1,234 is settled by another decimal comma in the column, and 1.234 is unsettled by one.
    decimal_commas = not all(_THOUSANDS.fullmatch(text) for text in commas)
    unsure = (
        [text for text in distinct if "." in text and _THOUSANDS.fullmatch(text)]
        if decimal_commas
        else commas
    )
    if unsure:
        raise InputError(
            f"{place(texts, texts == unsure[0])}: the separator in {unsure[0]} could mark decimals or"
            " thousands. Use decimal points throughout, and nothing between thousands."
        )
    return np.array(parsed, dtype=float)[codes]


def only_questions(table: pd.DataFrame, questions: Sequence[str]) -> pd.DataFrame:
    if absent := set(questions) - set(table["question"].unique()):
        raise InputError(f"There is no question {min(absent)!r}.")
    return table[table["question"].isin(questions)] if questions else table


def require_columns(table: pd.DataFrame, columns: list[str], what: str) -> None:
    if absent := [column for column in columns if column not in table]:
        raise InputError(f"The {what} have no {absent[0]} column.")
    if table.empty:
        raise InputError(f"There are no {what}.")


def leave_out_blanks(table: pd.DataFrame, blank: pd.Series, notes: list[str]) -> pd.DataFrame:
    if blank.all():
        raise InputError("Every answer is blank.")
    if blank.any():
        notes.append(f"{blank.sum():,} of {len(table):,} answers were blank, and count as missing.")
    return table[~blank]


def require_values(table: pd.DataFrame, *columns: str) -> None:
    for column in columns:
        if (blank := table[column] == "").any():
            raise InputError(f"{place(table, blank)}: the {column} is blank.")


def refuse_duplicates(table: pd.DataFrame, key: list[str], what: str) -> None:
    if (again := table.duplicated(key)).any():
        row = table[again].iloc[0]
        first = place(table, (table[key] == row[key]).all(axis=1))
        named = ", ".join(f"{column} {row[column]!r}" for column in key if row[column])
        raise InputError(f"{place(table, again)}: a duplicate of the {what} at {first} ({named}).")


def check_counts(systems: pd.Series, questions: pd.Series) -> None:
    for what, column, limit in (("systems", systems, MAX_SYSTEMS), ("questions", questions, MAX_QUESTIONS)):
        if (count := column.nunique()) > limit:
            raise InputError(f"There are {count:,} {what} and the limit is {limit}. Is it the right column?")


def refuse_lookalikes(names: pd.Series, what: str, declared: Collection[str]) -> None:
    """One name typed in two ways would silently become two systems, or two questions."""
    seen: dict[str, str] = {}
    for name in names.unique():
        plain = " ".join(unicodedata.normalize("NFKC", name).casefold().replace("\0", "").split()).rstrip(".")
        if (first := seen.setdefault(plain, name)) != name and not (first in declared and name in declared):
            raise InputError(
                f"{place(names, names == name)}: is the {what} {name!r} the same as {first!r}?"
                " Spell them alike, or list both in the settings."
            )
