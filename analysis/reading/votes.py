"""Read pairwise votes, one per row or one pair per row, into a checked tidy table."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.errors import InputError
from analysis.reading import columns as cells
from analysis.reading.files import text_columns
from analysis.settings import Settings

ROLES = {
    **cells.SHARED_ROLES,
    "item": "pair hitid",
    "system_a": "modela system1 model1 leftsystem leftmodel left",
    "system_b": "modelb system2 model2 rightsystem rightmodel right",
    "conversation_a": "",
    "conversation_b": "",
    "winner": "vote choice preference answer",
    "grade": "",
    "reason": "comment",
}
SIDES = {
    **dict.fromkeys(["a", "left", "model_a", "system_a", "model a", "system a"], 1.0),
    **dict.fromkeys(["b", "right", "model_b", "system_b", "model b", "system b"], -1.0),
    **dict.fromkeys(["tie", "draw", "equal", "both", "neither", "same", "tie (bothbad)"], 0.0),
}
TOP_GRADE = 3


def read_votes(
    *paths: str | Path,
    columns: Mapping[str, str] | None = None,
    questions: Sequence[str] = (),
    labels: Mapping[str, float] | None = None,
    settings: Settings | None = None,
    encoding: str = "utf-8-sig",
) -> pd.DataFrame:
    """Read files or folders into the columns rater, item, system_a, system_b, question and winner.

    The options are those of `read_ratings`. A label worth more than 0 is a vote for system_a.
    """
    settings = settings or cells.settings_beside(paths)
    parts, notes = [], []
    for sheet in cells.read_sheets(paths, "votes", ROLES, columns or {}, encoding):
        sheet.require("rater", "system_a", "system_b")
        table = sheet.table
        if "question" not in table and (questions or not {"winner", "grade"} & set(table)):
            asked = sheet.question_columns(
                questions, settings, lambda text: _side(text, labels or {}) is not None
            )
            table = pd.concat([table.assign(question=name, winner=column) for name, column in asked.items()])
        elif "question" not in table:
            table = table.assign(question="overall")
        parts.append(table)
        notes += sheet.notes
    votes = tidy_votes(cells.only_questions(pd.concat(parts), questions), labels)
    cells.refuse_lookalikes(pd.concat([votes["system_a"], votes["system_b"]]), "system", settings.systems)
    cells.refuse_lookalikes(votes["question"], "question", settings.questions)
    return cells.handed_over(votes, 6, settings, notes)


def tidy_votes(table: pd.DataFrame, labels: Mapping[str, float] | None = None) -> pd.DataFrame:
    """Check a table that has the tidy columns, and give it the optional ones that it lacks."""
    needed = ["rater", "system_a", "system_b", "question", *(["winner"] if "grade" not in table else [])]
    cells.require_columns(table, needed, "votes")
    text = text_columns(table, ROLES)
    cells.require_values(text, "rater", "system_a", "system_b", "question")
    named = (text["item"] != "") | ((text["conversation_a"] != "") & (text["conversation_b"] != ""))
    key = ["rater", "item", "system_a", "system_b", "conversation_a", "conversation_b", "question"]
    cells.refuse_duplicates(text[named & (text["expected"] == "")], key, "vote")

    grade = cells.numbers(text["grade"], "the grade", labels or None)
    if (outside := abs(grade) > TOP_GRADE).any():
        raise InputError(
            f"{cells.place(text, outside)}: a grade runs from −3 to 3, not {grade[outside][0]:g}."
        )
    side = _sides(text, "winner", labels or {})
    if (clash := abs(side - np.sign(grade)) > 0).any():
        raise InputError(
            f"{cells.place(text, clash)}: the winner contradicts the grade, which is above 0 for a."
        )
    return text.assign(
        winner=_named(np.where(np.isnan(side), np.sign(grade), side)),
        expected=_named(_sides(text, "expected", labels or {})),
        grade=grade,
        seconds=cells.numbers(text["seconds"], "the time"),
    )[[*key[:4], "question", "winner", "grade", *key[4:6], "scenario", "reason", "seconds", "expected"]]


def _side(text: str, labels: Mapping[str, float]) -> float | None:
    known = SIDES | {label.strip().casefold(): np.sign(worth) for label, worth in labels.items()}
    return known.get(text.casefold(), np.nan if text.casefold() in cells.MISSING else None)


def _sides(table: pd.DataFrame, column: str, labels: Mapping[str, float]) -> np.ndarray:
    """1 for a, −1 for b, 0 for a tie and NaN for a blank. The winner may also be given by name."""
    codes, values = pd.factorize(table[column])
    parsed = [_side(text, labels) for text in values]
    side = np.array(parsed, dtype=float)[codes]
    is_a, is_b = ((table[column] == table[name]).to_numpy() for name in ("system_a", "system_b"))
    unread = np.array([value is None for value in parsed])[codes]
    if (bad := unread & (is_a == is_b)).any():
        raise InputError(
            f"{cells.place(table, bad)}: the {column} {table[column][bad].iloc[0][:60]!r} is not a, b, tie or"
            " one of the two systems. Say what it means with --label: 1 for a, -1 for b, 0 for a tie."
        )
    by_name = is_a * 1.0 - is_b
    # Systems called A and B: the column holds either sides or names, and the two readings must agree.
    if (clash := (is_a != is_b) & (side != by_name) & ~unread & ~table[column].isin(["a", "b", "tie"])).any():
        raise InputError(
            f"{cells.place(table, clash)}: the {column} {table[column][clash].iloc[0]!r} could be a side or a"
            " system's name. Write the side in lower case (a or b), or rename the systems."
        )
    return np.where(unread, by_name, side)


def _named(side: np.ndarray) -> np.ndarray:
    return np.select([side > 0, side < 0, side == 0], ["a", "b", "tie"], "")
