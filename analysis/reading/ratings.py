"""Read ratings, one per row or one conversation per row, into a checked tidy table."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from analysis import paper_logs
from analysis.errors import InputError
from analysis.reading import columns as cells
from analysis.reading.files import plain_name, text_column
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
NOT_QUESTIONS = re.compile(r"|unnamed\d*|id|index|row|no|order|age|.*time(stamp)?|.*date")


def read_ratings(
    *paths: str | Path,
    columns: Mapping[str, str] | None = None,
    questions: Sequence[str] = (),
    labels: Mapping[str, float] | None = None,
    system_from_file: bool = False,
    settings: Settings | None = None,
    encoding: str = "utf-8-sig",
) -> pd.DataFrame:
    """Read files or folders into the columns rater, system, conversation, question and score.

    `columns` maps a role to the file's name for it, `questions` picks questions (or their columns) and
    `labels` says what answers in words are worth. A blank answer is NaN. The table's `attrs` carry a
    bundle's settings and the reader's notes on to `calibrate`.
    """
    settings = settings or cells.settings_beside(paths)
    parts, notes = [], []
    for sheet in cells.read_sheets(paths, "ratings", ROLES, columns or {}, encoding):
        if system_from_file:
            sheet.table["system"] = sheet.path.stem
        sheet.require("rater", "system")
        parts.append(_one_rating_a_row(sheet, questions, labels or {}, settings))
        notes += sheet.notes
    table = pd.concat(parts).fillna("")
    if absent := set(questions) - set(table["question"].unique()) if "question" in table else set():
        raise InputError(f"There is no question {min(absent)!r}.")
    ratings = tidy_ratings(table, settings, labels)
    ratings.attrs = {"settings": settings, "notes": list(dict.fromkeys(notes))}
    return ratings


def _one_rating_a_row(
    sheet: cells.Sheet, questions: Sequence[str], labels: Mapping[str, float], settings: Settings
) -> pd.DataFrame:
    table, others = sheet.table, sheet.others
    if "question" in table:
        sheet.require("label" if "label" in table else "score")
        return table[table["question"].isin(questions)] if questions else table
    for role in ("score", "label"):
        if role in table:
            others = others.assign(**{role: table.pop(role)})
    if "conversation" not in table:
        table["conversation"] = ""
    names = {name: re.sub(r"(?i)^answer\.", "", name) for name in others.columns}
    wanted = {plain_name(name): name for name in questions or settings.questions}
    asked = {
        column: wanted[key]
        for column, name in names.items()
        for key in (plain_name(column), plain_name(name))
        if key in wanted
    }
    if others.columns[others.columns != ""].has_duplicates:
        twice = others.columns[others.columns.duplicated() & (others.columns != "")][0]
        raise InputError(f"{sheet.path}: two columns are called {twice!r}.")
    if not questions:
        worth = {label.casefold(): value for label, value in labels.items()}
        rest = [column for column in names if column and column not in {*sheet.not_answers, *asked}]
        asked |= {c: names[c].casefold() for c in rest if _holds_answers(c, others[c], worth)}
        if skipped := [column for column in rest if column not in asked]:
            sheet.notes.append(f"These columns were not read as questions: {', '.join(skipped)}.")
    if not asked:
        raise InputError(
            f"{sheet.path}: no question found among the columns {', '.join(filter(None, names))}."
            " Name one with --question, and say what words are worth with --label."
        )
    return pd.concat([table.assign(question=name, score=others[column]) for column, name in asked.items()])


def _holds_answers(name: str, column: pd.Series, worth: Mapping[str, float]) -> bool:
    """Whether most of what is filled in reads as a number. The rest is then refused, row by row."""
    if NOT_QUESTIONS.fullmatch(plain_name(name)) or re.search(r"(?i)[\W_]id$", name):
        return False
    counts = column[column != ""].value_counts()
    readable = sum(n for text, n in counts.items() if cells.parse_number(str(text), worth) is not None)
    return readable > counts.sum() / 2


def tidy_ratings(
    table: pd.DataFrame, settings: Settings, labels: Mapping[str, float] | None = None
) -> pd.DataFrame:
    """Check a table that has the tidy columns, and give it the optional ones that it lacks."""
    needed = ["rater", "system", "question", *(["score"] if "label" not in table else [])]
    if absent := [column for column in needed if column not in table]:
        raise InputError(f"The ratings have no {absent[0]} column.")
    if table.empty:
        raise InputError("There are no ratings.")
    text = pd.DataFrame(
        {name: text_column(table[name]).array if name in table else "" for name in ROLES}, index=table.index
    )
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
        if question.nominal:
            label[positions] = np.where(rows["score"] != "", rows["score"], label[positions])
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
