"""Each kind of question as a form field: what is offered, and what an answer is worth."""

import hashlib
from dataclasses import dataclass

from django import forms

from studies.models import Question, Sheet

MAX_ANSWER_CHARACTERS = 5000


@dataclass(frozen=True)
class Option:
    label: str
    score: float | None


@dataclass(frozen=True)
class Field:
    name: str  # a position, since a key such as "attention" would tell what the question is for
    question: Question
    options: list[Option]

    def read(self, values: list[str]) -> Option | None:
        """The answer that these submitted values give, if any. Raises Django's ValidationError."""
        question = self.question
        if len(values) > 1:
            raise forms.ValidationError("Please give one answer.")
        value = values[0].strip() if values else ""
        if not value:
            if question.required:
                raise forms.ValidationError("Please answer this question.")
            return None
        if question.kind == Question.Kind.TEXT:
            forms.CharField(max_length=MAX_ANSWER_CHARACTERS).clean(value)
            return Option(values[0], None)
        if question.kind == Question.Kind.SLIDER:
            return Option(
                "", forms.IntegerField(min_value=question.low, max_value=question.high).clean(value)
            )
        return self.options[forms.IntegerField(min_value=0, max_value=len(self.options) - 1).clean(value)]


def fields_of(sheet: Sheet) -> list[Field]:
    return [
        Field(f"q{index}", question, _options(question, sheet))
        for index, question in enumerate(sheet.questions)
    ]


def _options(question: Question, sheet: Sheet) -> list[Option]:
    if question.kind != Question.Kind.PERSONA:
        return [Option(label, score) for score, label in enumerate(question.labels, question.low)]
    assert sheet.seat
    both = [Option(sheet.seat.persona, 1), Option(sheet.seat.distractor, 0)]
    # The order follows from the two texts alone, so it cannot tell which is right.
    return sorted(both, key=lambda option: hashlib.sha256(f"{sheet.pk}:{option.label}".encode()).digest())
