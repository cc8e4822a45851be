"""Each kind of question as form fields: what is offered, and what an answer is worth."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

from django import forms

from studies.judging import display
from studies.judging.display import Line
from studies.models import Message, Question, Sheet
from studies.models.judging import Place
from studies.models.questionnaire import PAIR_OPTIONS

MAX_ANSWER_CHARACTERS = 5000
MOST_BUTTONS = 10  # a longer list of categories is a menu

Kind = Question.Kind


@dataclass(frozen=True)
class Option:
    label: str
    score: float | None
    definition: str = ""
    message_id: int | None = None  # of a message that can be ticked


@dataclass(frozen=True)
class Field:
    name: str  # a position, since a key such as "attention" would tell what the question is for
    question: Question
    options: list[Option]
    line: Line | None = None  # the message that it is about
    exchange: tuple[Line, ...] = ()  # quoted above the first question on that message
    parent: "Field | None" = None
    explains: str = ""  # a field that asks for a reason names the field that it explains

    @property
    def widget(self) -> str:
        if self.explains:
            return Kind.TEXT
        many = self.question.kind == Kind.CATEGORY and len(self.options) > MOST_BUTTONS
        return "menu" if many else self.question.kind

    @property
    def first(self) -> bool:
        """Whether it is about the first of the messages."""
        return self.name.endswith("m0")

    @property
    def required(self) -> bool:
        return self.question.reason == Question.Reason.REQUIRED if self.explains else self.question.required

    @property
    def triggers(self) -> list[int]:
        """The parent's options after which this follow-up is asked."""
        assert self.parent
        question, when = self.parent.question, self.question.follows_when
        best = question.bounds[1] if question.best is None and question.bounds else question.best
        return [
            index
            for index, option in enumerate(self.parent.options)
            if when == Question.When.SECOND or (option.score == best) == (when == Question.When.BEST)
        ]

    def read(self, values: list[str]) -> list[Option]:
        """What these submitted values choose. Raises Django's ValidationError."""
        if len(values) > 1 and self.widget != Kind.MARKS:
            raise forms.ValidationError("Please give one answer.")
        values = [value for value in values if value.strip()]
        if self.required and not values:
            missing = (
                "Please tick at least one." if self.widget == Kind.MARKS else "Please answer this question."
            )
            raise forms.ValidationError("Please give a reason." if self.explains else missing)
        return [self._option(value) for value in values]

    def _option(self, value: str) -> Option:
        if self.widget == Kind.TEXT:
            forms.CharField(max_length=MAX_ANSWER_CHARACTERS).clean(value)
            return Option(value, None)
        if self.widget == Kind.SLIDER:
            question = self.question
            return Option(
                "", forms.IntegerField(min_value=question.low, max_value=question.high).clean(value)
            )
        return self.options[forms.IntegerField(min_value=0, max_value=len(self.options) - 1).clean(value)]


class Subject:
    """The speaker whom a sheet asks about: a partner in a chat, or the one shown to a judge."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet

    @cached_property
    def place(self) -> Place | None:
        return display.place_of(self.sheet)

    @cached_property
    def transcripts(self) -> tuple[list[Line], list[list[Line]]]:
        if self.place:
            return display.transcripts(self.place)
        seat = self.sheet.seat
        assert seat
        return [], [
            [
                Line(message.pk, message.text, True)
                if message.side == seat.side
                else Line(message.pk, message.raw.strip(), False)
                for message in Message.objects.filter(conversation=seat.conversation_id)
            ]
        ]

    @property
    def exchanges(self) -> list[tuple[Line, ...]]:
        """Each of the speaker's messages, after the one that it answers."""
        lines = self.transcripts[1][0]
        return [
            tuple(lines[max(0, index - 1) : index + 1]) for index, line in enumerate(lines) if line.judged
        ]

    @property
    def personas(self) -> list[Option]:
        seat = self.place.item.first if self.place else self.sheet.seat
        assert seat
        both = [Option(seat.persona, 1), Option((self.place or seat).distractor, 0)]
        # The order follows from the two texts alone, so it cannot tell which is right.
        return sorted(
            both, key=lambda option: hashlib.sha256(f"{self.sheet.pk}:{option.label}".encode()).digest()
        )


def fields_of(sheet: Sheet, subject: Subject | None = None) -> list[Field]:
    """In the order shown. Neighbouring questions about messages are asked message by message."""
    subject = subject or Subject(sheet)
    fields: list[Field] = []
    earlier: dict[tuple[str, Line | None], Field] = {}
    for per_message, group in groupby(enumerate(sheet.questions), lambda numbered: numbered[1].per_message):
        questions = list(group)
        for number, exchange in enumerate(subject.exchanges if per_message else [()]):
            line = exchange[-1] if exchange else None
            for index, question in questions:
                name = f"q{index}m{number}" if line else f"q{index}"
                parent = earlier.get((question.follows, line)) or earlier.get((question.follows, None))
                quoted = exchange if index == questions[0][0] else ()
                fields.append(
                    field := Field(name, question, _options(question, subject), line, quoted, parent)
                )
                if question.kind in (Kind.SCALE, Kind.CATEGORY):
                    earlier[question.key, line] = field
                if question.reason:
                    fields.append(replace(field, name=f"{name}r", exchange=(), explains=name))
    return fields


def _options(question: Question, subject: Subject) -> list[Option]:
    if question.compares:
        usual = PAIR_OPTIONS[question.kind]
        return list(map(Option, question.labels or usual.values(), usual))
    if question.kind == Kind.PERSONA:
        return subject.personas
    if question.kind == Kind.MARKS:
        return [Option(line.text, 1, message_id=line.message_id) for *_, line in subject.exchanges]
    if question.kind == Kind.CATEGORY:
        parts = (label.partition(": ") for label in question.labels)
        return [Option(name, None, definition) for name, _, definition in parts]
    return [Option(label, score) for score, label in enumerate(question.labels, question.low)]
