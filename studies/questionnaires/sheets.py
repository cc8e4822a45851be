"""Handing a questionnaire to a participant, and taking it back."""

from typing import Any

from django.core.exceptions import ValidationError
from django.utils import timezone

from studies.chat import rooms
from studies.errors import Refusal
from studies.models import Message, Participant, Question, Questionnaire, Rating, Seat, Sheet, Snapshot
from studies.questionnaires.fields import MAX_ANSWER_CHARACTERS, fields_of


def hand_out(
    participant: Participant, questionnaire: Questionnaire, about: Seat | None = None
) -> Sheet | None:
    """Open a sheet with the questions as they are worded now, or none if there is nothing to ask."""
    questions = Question.objects.filter(study=participant.study_id, questionnaire=questionnaire)
    wording = [
        question.wording()
        for question in questions
        if question.kind != Question.Kind.PERSONA or (about and about.distractor)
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
    shown: dict[str, Any] = {
        "sheet": sheet,
        "fields": fields_of(sheet),
        "max_characters": MAX_ANSWER_CHARACTERS,
    }
    if sheet.seat:
        messages = Message.objects.filter(conversation=sheet.seat.conversation_id)
        shown["transcript"] = [rooms.view_of(message, 1 - sheet.seat.side) for message in messages]
    if sheet.questionnaire == Questionnaire.CHECK:
        shown["second_try"] = sheet.participant.sheets.filter(questionnaire=Questionnaire.CHECK).count() > 1
    return shown


def record_answers(sheet: Sheet, submitted: dict[str, list[str]]) -> bool:
    """Store all the answers or none. Returns whether every question with a correct answer got it."""
    ratings, problems, all_correct = [], {}, True
    for field in fields_of(sheet):
        try:
            answer = field.read(submitted.get(field.name, []))
        except ValidationError as error:
            problems[field.name] = error.messages[0]
            continue
        if answer:
            ratings.append(
                Rating(sheet=sheet, question=field.question.key, score=answer.score, text=answer.label)
            )
        if field.question.correct is not None:
            all_correct &= answer is not None and answer.score == field.question.correct
    if problems:
        raise Refusal("Some questions need another look.", problems)
    Rating.objects.bulk_create(ratings)
    sheet.submitted_at = timezone.now()
    sheet.save(update_fields=["submitted_at"])
    return all_correct
