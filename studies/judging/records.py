"""A judging study's answers as the tidy rows that `analysis` reads."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from studies.models import Outcome, Participant, Question, Rating, Snapshot, Study
from studies.models.judging import JudgingDesign

VOTE_COLUMNS = (
    "rater", "item", "system_a", "system_b", "question", "winner", "grade", "scenario", "reason",
    "conversation_a", "conversation_b", "seconds", "expected", "wording",
)  # fmt: skip
ANNOTATION_COLUMNS = (
    "rater", "system", "conversation", "question", "score", "label", "message", "scenario", "reason",
    "seconds", "expected", "wording",
)  # fmt: skip

Row = dict[str, Any]


@lru_cache(maxsize=256)
def _questions(wording: str) -> dict[str, Question]:
    return {fields["key"]: Question(**fields) for fields in Snapshot.read(wording)}


def deciding_question(wording: str) -> str | None:
    """The key of the question on which a gold pair is passed or failed."""
    return next((key for key, question in _questions(wording).items() if question.compares), None)


def _answers(study: Study, simulated: bool) -> Iterator[tuple[Question, Row]]:
    item = "sheet__places__item"
    columns = {
        "number": "sheet__participant__number",
        "wording": "sheet__wording",
        "opened_at": "sheet__opened_at",
        "submitted_at": "sheet__submitted_at",
        "swapped": "sheet__places__swapped",
        "item": item,
        "first": f"{item}__first__conversation",
        "second": f"{item}__second__conversation",
        "message": "message__sequence",
        **{name: f"{item}__{name}" for name in ("first_system", "second_system", "scenario", "gold")},
        **{name: name for name in ("question", "score", "text", "reason")},
    }
    ratings = Rating.objects.filter(sheet__places__study=study, sheet__participant__simulated=simulated)
    for values in ratings.order_by("pk").values_list(*columns.values()).iterator():
        row = dict(zip(columns, values, strict=True))
        row["rater"] = Participant.pseudonym(row["number"], simulated)
        row["seconds"] = round((row["submitted_at"] - row["opened_at"]).total_seconds(), 1)
        yield _questions(row["wording"])[row["question"]], row


def votes(study: Study, simulated: bool = False) -> Iterator[Row]:
    """Side a was on the left, and a grade above 0 favours it. A gold pair gives its deciding answer only."""
    for question, row in _answers(study, simulated):
        if not question.compares or (row["gold"] and question.key != deciding_question(row["wording"])):
            continue
        left, right = ("second", "first") if row["swapped"] else ("first", "second")
        row |= {
            "system_a": row[f"{left}_system"],
            "system_b": row[f"{right}_system"],
            "conversation_a": row[left],
            "conversation_b": row[right],
            "winner": "tie" if row["score"] == 0 else "a" if row["score"] < 0 else "b",
            "grade": -int(row["score"]) if question.kind == Question.Kind.GRADES else None,
            "expected": "ab"[row["swapped"]] if row["gold"] else None,
        }
        yield {name: row[name] for name in VOTE_COLUMNS}


def annotations(study: Study, simulated: bool = False) -> Iterator[Row]:
    """Scores and categories. `message` counts a conversation's messages from 1."""
    for question, row in _answers(study, simulated):
        if row["second"] or question.kind == Question.Kind.TEXT:
            continue
        row |= {
            "system": row["first_system"],
            "conversation": row["first"],
            "label": row["text"] if question.kind == Question.Kind.CATEGORY else None,
            "message": None if row["message"] is None else row["message"] + 1,
            "expected": question.correct,
        }
        yield {name: row[name] for name in ANNOTATION_COLUMNS}


def analysis_settings(study: Study, simulated: bool = False) -> dict[str, Any]:
    """Fields of `analysis.Settings`. Those whose votes do not count are exactly those who were stopped."""
    design = JudgingDesign.of(study)
    stopped = study.participants.filter(simulated=simulated, outcome=Outcome.SCREENED_OUT, completed__gt=0)
    ssa = ("sensible", "specific")
    return {
        "baseline": design.baseline or None,
        "min_gold": 1 - design.gold_mistakes / design.gold_per_judge if design.gold_per_judge else 1,
        "ssa": ssa if study.questions.filter(key__in=ssa).count() == len(ssa) else None,
        "exclude_raters": {
            Participant.pseudonym(number, simulated): "failed the gold pairs"
            for number in stopped.values_list("number", flat=True)
        },
    }
