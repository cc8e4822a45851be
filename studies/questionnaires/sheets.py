"""Handing a questionnaire to a participant, and taking it back."""

from typing import Any

from django.core.exceptions import ValidationError
from django.utils import timezone

from studies.errors import Refusal
from studies.models import Participant, Question, Questionnaire, Rating, Seat, Sheet, Snapshot
from studies.models.judging import Place
from studies.questionnaires.fields import MAX_ANSWER_CHARACTERS, Field, Option, Subject, fields_of


def suits(question: Question, pair: bool) -> bool:
    """Whether it can be asked about two conversations, or else about one."""
    return (
        not (question.about_messages or question.kind == Question.Kind.PERSONA)
        if pair
        else not question.compares
    )


def hand_out(
    participant: Participant,
    questionnaire: Questionnaire,
    about: Seat | None = None,
    place: Place | None = None,
) -> Sheet | None:
    """Open a sheet with the questions as they are worded now, or none if there is nothing to ask."""
    questions = Question.objects.filter(study=participant.study_id, questionnaire=questionnaire)
    subject = about or place
    wording = [
        question.wording()
        for question in questions
        if suits(question, pair=bool(place and place.item.second_id))
        and (question.kind != Question.Kind.PERSONA or (subject and subject.distractor))
    ]
    if not wording:
        return None
    return Sheet.objects.create(
        participant=participant,
        questionnaire=questionnaire,
        wording_id=Snapshot.keep(wording),
        seat=about,
        opened_at=timezone.now(),
    )


def in_hand(participant: Participant) -> Sheet:
    return participant.sheets.select_related("seat").get(submitted_at=None)


def context(sheet: Sheet) -> dict[str, Any]:
    """What the sheet's page shows."""
    subject = Subject(sheet)
    shown: dict[str, Any] = {
        "sheet": sheet,
        "fields": fields_of(sheet, subject),
        "max_characters": MAX_ANSWER_CHARACTERS,
    }
    if sheet.questionnaire == Questionnaire.RATING:
        shown["opening"], shown["sides"] = subject.transcripts
        shown["judging"] = subject.place is not None
    if sheet.questionnaire == Questionnaire.CHECK:
        shown["second_try"] = sheet.participant.sheets.filter(questionnaire=Questionnaire.CHECK).count() > 1
    return shown


def read_answers(sheet: Sheet, submitted: dict[str, list[str]]) -> list[Rating]:
    """The unsaved ratings that these values give. Values for follow-ups that were not asked are ignored."""
    chosen: dict[str, list[Option]] = {}
    ratings: dict[str, list[Rating]] = {}
    problems = {}
    for field in fields_of(sheet):
        before = chosen.get(field.parent.name, []) if field.parent else []
        if field.parent and not any(field.parent.options[index] in before for index in field.triggers):
            if before and field.question.about_messages and not field.explains:
                ratings[field.name] = _not_asked(sheet, field)
            continue
        if field.explains and not (chosen.get(field.explains) or field.explains in problems):
            continue
        try:
            options = field.read(submitted.get(field.name, []))
        except ValidationError as error:
            problems[field.name] = error.messages[0]
            continue
        if field.explains:
            for rating in ratings.get(field.explains, []):
                rating.reason = options[0].label if options else ""
        elif not (field.question.follows_when == Question.When.SECOND and options == before):
            chosen[field.name] = options
            ratings[field.name] = _ratings(sheet, field, options) if options else []
    if problems:
        raise Refusal("Some questions need another look.", problems)
    return [rating for group in ratings.values() for rating in group]


def _ratings(sheet: Sheet, field: Field, chosen: list[Option]) -> list[Rating]:
    key = field.question.key
    if field.question.kind == Question.Kind.MARKS:
        return [
            Rating(sheet=sheet, question=key, message_id=option.message_id, score=int(option in chosen))
            for option in field.options
        ]
    message_id = field.line.message_id if field.line else None
    return [
        Rating(sheet=sheet, question=key, message_id=message_id, score=option.score, text=option.label)
        for option in chosen
    ]


def _not_asked(sheet: Sheet, field: Field) -> list[Rating]:
    """A perfect speaker has no offending message, and a reply that makes no sense is not specific."""
    bounds = field.question.bounds
    return _ratings(sheet, field, [Option("", bounds[0])]) if bounds else []


def record_answers(sheet: Sheet, submitted: dict[str, list[str]]) -> bool:
    """Store all the answers or none. Returns whether every question with a correct answer got it."""
    ratings = Rating.objects.bulk_create(read_answers(sheet, submitted))
    sheet.submitted_at = timezone.now()
    sheet.save(update_fields=["submitted_at"])
    scores = {rating.question: rating.score for rating in ratings}
    checks = [question for question in sheet.questions if question.correct is not None]
    return all(scores.get(question.key) == question.correct for question in checks)


def correct_answers(sheet: Sheet) -> dict[str, list[str]]:
    """The values that pass a sheet's comprehension, attention and gold items. For rehearsals."""
    subject, values = Subject(sheet), {}
    for field in fields_of(sheet, subject):
        correct, scores = field.question.correct, [option.score for option in field.options]
        if field.explains:
            continue
        if correct is not None:
            values[field.name] = [
                str(correct if field.widget == Question.Kind.SLIDER else scores.index(correct))
            ]
        elif field.question.compares and subject.place and subject.place.item.gold:
            values[field.name] = [str(len(scores) - 1 if subject.place.swapped else 0)]
    return values
