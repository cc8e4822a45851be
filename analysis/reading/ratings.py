"""Read ratings, one per row or one conversation per row, into a checked tidy table."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from analysis import paper_logs
from analysis.errors import InputError
from analysis.reading import columns as cells
from analysis.reading.files import plain_name, text_columns
from analysis.settings import Settings

ROLES = {
    **cells.SHARED_ROLES,
    "system": "model condition bot chatbot agent",
    "conversation": "dialogue dialog chat conv item hitid",
    "message": "turn utterance",
    "score": "rating answer value response",
    "label": "",
}
TEXT = ["rater", "system", "conversation", "question", "message", "scenario", "label"]


def read_ratings(
    *paths: str | Path,
    columns: Mapping[str, str] | None = None,
    questions: Sequence[str] = (),
    labels: Mapping[str, float] | None = None,
    systems: Sequence[str] = (),
    system_from_file: bool = False,
    settings: Settings | None = None,
    encoding: str = "utf-8-sig",
) -> pd.DataFrame:
    """Read files or folders into the columns rater, system, conversation, question and score.

    `columns` maps a role to the file's name for it, `questions` picks questions (or their columns) and
    `labels` says what answers in words are worth. `systems` names columns that each hold one system's
    answers. A blank answer is NaN. The table's `attrs` carry a bundle's settings and the reader's notes
    on to `calibrate`.
    """
    settings = settings or cells.settings_beside(paths)
    parts, notes = [], []
    for sheet in cells.read_sheets(paths, "ratings", ROLES, columns or {}, encoding):
        if system_from_file:
            sheet.table["system"] = sheet.path.stem
        if systems:
            sheet.table = _one_system_a_row(sheet, systems)
        sheet.require("rater", "system")
        parts.append(_one_rating_a_row(sheet, questions, labels or {}, settings))
        notes += sheet.notes
    ratings = tidy_ratings(cells.only_questions(pd.concat(parts), questions), settings, labels)
    cells.refuse_lookalikes(ratings["system"], "system", settings.systems)
    cells.refuse_lookalikes(ratings["question"], "question", settings.questions)
    return cells.handed_over(ratings, 5, settings, notes)


def _one_system_a_row(sheet: cells.Sheet, systems: Sequence[str]) -> pd.DataFrame:
    table = sheet.table if "question" in sheet.table else sheet.table.assign(question="overall")
    headers = [plain_name(header) for header in sheet.others.columns]
    parts = []
    for name in systems:
        if headers.count(plain_name(name)) != 1:
            raise InputError(f"{sheet.path}: no one column {name!r} among {', '.join(sheet.others.columns)}.")
        parts.append(table.assign(system=name, score=sheet.others.iloc[:, headers.index(plain_name(name))]))
    return pd.concat(parts)


def _one_rating_a_row(
    sheet: cells.Sheet, questions: Sequence[str], labels: Mapping[str, float], settings: Settings
) -> pd.DataFrame:
    table = sheet.table
    if "question" in table:
        sheet.require("label" if "label" in table else "score")
        return table
    for role in ("score", "label"):
        if role in table:
            sheet.others = sheet.others.assign(**{role: table.pop(role)})
    worth = {label.strip().casefold(): value for label, value in labels.items()}
    asked = sheet.question_columns(
        questions, settings, lambda text: cells.parse_number(text, worth) is not None
    )
    return pd.concat([table.assign(question=name, score=column) for name, column in asked.items()])


def tidy_ratings(
    table: pd.DataFrame, settings: Settings, labels: Mapping[str, float] | None = None
) -> pd.DataFrame:
    """Check a table that has the tidy columns, and give it the optional ones that it lacks."""
    needed = ["rater", "system", "question", *(["score"] if "label" not in table else [])]
    cells.require_columns(table, needed, "ratings")
    text = text_columns(table, ROLES)
    cells.require_values(text, "rater", "system", "question")
    if (unnamed := text["conversation"] == "").any():
        rows = text[unnamed]
        nth = rows.groupby(["rater", "system", "question", "message"]).cumcount().to_numpy() + 1
        text.loc[unnamed, "conversation"] = (rows["rater"] + " #" + nth.astype(str)).to_numpy()
    cells.refuse_duplicates(text, ["rater", "system", "conversation", "message", "question"], "rating")

    score, expected = np.full((2, len(text)), np.nan)
    label = text["label"].array.copy()
    for name, positions in text.groupby("question").indices.items():
        question, rows = settings.question(str(name)), text[["score", "expected"]].iloc[positions]
        if question.nominal or ((rows["score"] == "").all() and (label[positions] != "").any()):
            label[positions] = chosen = np.where(rows["score"] != "", rows["score"], label[positions])
            gold = (rows["expected"] != "").to_numpy() & (chosen != "")  # scored 1 if right, else 0
            score[positions[gold]], expected[positions[gold]] = (
                (chosen == rows["expected"].to_numpy())[gold],
                1,
            )
            continue
        worth = {**(labels or {}), **question.labels}
        score[positions] = given = cells.numbers(rows["score"], f"the answer to {name}", worth)
        expected[positions] = cells.numbers(rows["expected"], "the expected answer", worth)
        if (scale := question.scale) and (outside := (given < scale.low) | (given > scale.high)).any():
            raise InputError(
                f"{cells.place(rows, outside)}: {given[outside][0]:g} is outside the scale of {name},"
                f" {scale.low:g} to {scale.high:g}."
            )
    seconds = cells.numbers(text["seconds"], "the time")
    tidy = text.assign(score=score, label=label, seconds=seconds, expected=expected)
    return tidy[[*TEXT[:4], "score", *TEXT[4:], "seconds", "expected"]]


def with_paper_names(settings: Settings, ratings: pd.DataFrame) -> Settings:
    """Fill in the paper's scales and titles where the ratings are recognisably the paper's."""
    questions, systems = set(ratings["question"].unique()), set(ratings["system"].unique())
    ours = systems <= paper_logs.SYSTEMS.keys() and len(systems) > 1
    if ours and not settings.systems:
        settings = settings.changed(systems={k: v for k, v in paper_logs.SYSTEMS.items() if k in systems})
    if questions <= paper_logs.QUESTIONS.keys() and (ours or len(questions) >= 8):
        ranges = ratings.groupby("question")["score"].agg(["min", "max"])
        known = {
            name: question
            for name, question in paper_logs.QUESTIONS.items()
            if name in questions
            and question.scale
            and question.scale.low <= ranges["min"][name] <= ranges["max"][name] <= question.scale.high
        }
        settings = settings.changed(questions=known | settings.questions)
    return settings
