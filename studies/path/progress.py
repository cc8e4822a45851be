"""The order of a participant's screens, and every way out. Call these inside `exclusive()`.

check → before → briefing → lobby → chat → rating → (briefing again, or) after → done

Judges go from their one briefing straight to rating, and stay there from sheet to sheet.
"""

from django.utils import timezone

from studies.chat import closing, personas
from studies.chat.rules import kept_rules
from studies.judging import tasks as judging
from studies.models import Conversation, Outcome, Participant, Questionnaire, Seat, Sheet, Stage, Study
from studies.path.stages import move
from studies.questionnaires import sheets

CHECK_TRIES = 2
LOBBY_MARGIN_SECONDS = 30  # the lobby itself ends a wait; this deadline is for those who vanish from it


def begin(participant: Participant) -> None:
    if not (_ask(participant, Questionnaire.CHECK) or _ask(participant, Questionnaire.BEFORE)):
        _brief(participant)


def get_ready(participant: Participant) -> None:
    study = participant.study
    if study.kind == Study.Kind.CHAT:
        move(participant, Stage.LOBBY, study.pairing_seconds + 2 * study.lobby_seconds + LOBBY_MARGIN_SECONDS)
    else:
        _judge(participant)


def hand_in(participant: Participant, sheet: Sheet, all_correct: bool) -> None:
    """Go on from a sheet whose answers are stored."""
    match sheet.questionnaire:
        case Questionnaire.CHECK if not all_correct:
            if participant.sheets.filter(
                questionnaire=Questionnaire.CHECK
            ).count() >= CHECK_TRIES or not _ask(participant, Questionnaire.CHECK):
                finish(participant, Outcome.SCREENED_OUT)
        case Questionnaire.CHECK:
            if not _ask(participant, Questionnaire.BEFORE):
                _brief(participant)
        case Questionnaire.BEFORE:
            _brief(participant)
        case Questionnaire.RATING:
            _complete_one(participant)
        case Questionnaire.AFTER:
            finish(participant, Outcome.FINISHED)


def run_out(participant: Participant) -> None:
    """The study has nothing left for this participant."""
    if participant.completed:
        _wrap_up(participant)
    else:
        finish(participant, Outcome.STUDY_FULL)


def finish(participant: Participant, outcome: Outcome, report: str = "") -> None:
    """End a participant's part for this reason, wherever they are, and free whatever they hold."""
    if participant.stage == Stage.CHAT and participant.seat:
        conversation = Conversation.objects.get(pk=participant.seat.conversation_id)
        if conversation.state == Conversation.State.LIVE:
            _end_chat(conversation, outcome, leaver=participant)
    if participant.stage == Stage.DONE:
        return
    if participant.seat:
        closing.vacate(participant.seat, rated=False)
    participant.sheets.filter(submitted_at=None).delete()
    move(participant, Stage.DONE, None, outcome=outcome, report=report, ended_at=timezone.now(), seat=None)


def end_overdue_chat(conversation: Conversation) -> None:
    if _all_said(conversation):
        _end_chat(conversation, Outcome.FINISHED)
    elif late := conversation.seats.get(side=conversation.length % 2).participant:
        finish(late, Outcome.TIMED_OUT)
    else:
        lose_bot(conversation, "No reply came within the study's time per message.")


def lose_bot(conversation: Conversation, error: str) -> None:
    _end_chat(conversation, Outcome.BOT_FAILED, error=error)


def stop_chat(conversation: Conversation) -> None:
    """A researcher ends a live conversation. Its participants are owed their time."""
    if conversation.state == Conversation.State.LIVE:
        _end_chat(conversation, Outcome.STOPPED)


def _all_said(conversation: Conversation) -> bool:
    assert conversation.rules_id
    return conversation.length == kept_rules(conversation.rules_id).total_messages


def _end_chat(
    conversation: Conversation, reason: Outcome, leaver: Participant | None = None, error: str = ""
) -> None:
    # Somebody who leaves after the last message costs their partner nothing.
    whole = _all_said(conversation) and reason not in (Outcome.STOPPED, Outcome.REPORTED)
    closing.close(conversation, Outcome.FINISHED if whole else reason, error)
    seats = list(conversation.seats.select_related("participant__study"))
    for seat in seats:
        participant = seat.participant
        if participant is None or participant == leaver:
            continue
        participant.seat = seat
        if not whole:
            finish(participant, Outcome.PARTNER_LEFT if leaver else reason)
        elif not _ask(participant, Questionnaire.RATING, about=seats[1 - seat.side]):
            _complete_one(participant)


def _ask(participant: Participant, questionnaire: Questionnaire, about: Seat | None = None) -> bool:
    """Show this questionnaire, if the study has one."""
    if questionnaire not in participant.study.questionnaires:
        return False
    sheet = sheets.hand_out(participant, questionnaire, about)
    if sheet:
        move(participant, questionnaire, participant.study.questionnaire_seconds)
    return sheet is not None


def _brief(participant: Participant) -> None:
    study = participant.study
    persona = (
        personas.deal(study, participant.number, participant.completed)
        if study.kind == Study.Kind.CHAT
        else ""
    )
    move(participant, Stage.BRIEFING, study.instructions_seconds, persona=persona)


def _judge(participant: Participant) -> None:
    if judging.hand_out_next(participant):
        move(participant, Stage.RATING, participant.study.questionnaire_seconds)
    else:
        run_out(participant)


def _complete_one(participant: Participant) -> None:
    if participant.seat:
        closing.vacate(participant.seat, rated=True)
    participant.completed, participant.seat = participant.completed + 1, None
    participant.save(update_fields=["completed", "seat"])
    study = participant.study
    if study.kind != Study.Kind.CHAT and judging.has_failed_gold(participant):
        finish(participant, Outcome.SCREENED_OUT)
    elif participant.completed >= study.per_participant:
        _wrap_up(participant)
    elif study.kind == Study.Kind.CHAT:
        _brief(participant)
    else:
        _judge(participant)


def _wrap_up(participant: Participant) -> None:
    if not _ask(participant, Questionnaire.AFTER):
        finish(participant, Outcome.FINISHED)
