"""What a participant sees at each stage. Nothing here may depend on the condition."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.template.loader import render_to_string
from django.utils import timezone

from studies.chat import rooms, text
from studies.chat.rules import kept_rules
from studies.models import Outcome, Participant, Seat, Stage
from studies.questionnaires import sheets

_PARTNER_GONE = (
    "Your partner is no longer here",
    "The conversation could not go on. That is not your fault.",
)
ENDINGS = {
    Outcome.FINISHED: ("Thank you!", "You have finished the study."),
    Outcome.DECLINED: ("You are not taking part", "Thank you for considering this study."),
    Outcome.SCREENED_OUT: (
        "The study ends here",
        "Your answers did not meet this study's conditions for going on.",
    ),
    Outcome.NO_PARTNER: ("No partner was free", "Thank you for waiting. That is not your fault."),
    Outcome.PARTNER_LEFT: _PARTNER_GONE,
    Outcome.BOT_FAILED: _PARTNER_GONE,  # the same words, or they would tell which partner it was
    Outcome.TIMED_OUT: ("Time ran out", "The time limit for that step passed, so your part has ended."),
    Outcome.LEFT: ("You have left the study", "Thank you for your time."),
    Outcome.REPORTED: (
        "Thank you for your report",
        "The conversation has ended, and the researchers can read what you wrote.",
    ),
    Outcome.STUDY_FULL: (
        "The study is full",
        "The last place was taken before you could start. That is not your fault.",
    ),
    Outcome.INELIGIBLE: (
        "You cannot take part",
        "This study is only for people who have not taken part in it, or in a related one, before.",
    ),
    Outcome.STOPPED: ("The researchers ended this session", "Thank you for your time."),
}


@dataclass
class Chat:
    """What a socket needs to know of its conversation. None of it is sent."""

    conversation_id: int
    side: int
    sent: int  # messages that the browser has
    known: int  # those, and one that is being held back
    held: dict[str, Any] | None


@dataclass
class Screen:
    participant_id: int
    step: int
    frame: dict[str, Any]
    chat: Chat | None = None


def render(participant: Participant) -> Screen:
    return render_all([participant])[0]


def render_all(participants: list[Participant]) -> list[Screen]:
    chatting = [participant.seat_id for participant in participants if participant.stage == Stage.CHAT]
    seats = (
        Seat.objects.select_related("conversation")
        .prefetch_related("conversation__messages")
        .in_bulk(chatting)
        if chatting
        else {}
    )
    return [_render(participant, seats.get(participant.seat_id)) for participant in participants]


def _render(participant: Participant, seat: Seat | None) -> Screen:
    now, study, stage = timezone.now(), participant.study, participant.stage
    context: dict[str, Any] = {
        "study": study,
        "participant": participant,
        "number": min(participant.completed + 1, study.per_participant),
    }
    frame = {
        "type": "screen",
        "step": participant.step,
        "stage": stage,
        "seconds": _seconds(participant.due_at, now),
    }
    screen, template = Screen(participant.pk, participant.step, frame), stage
    if seat:
        context |= _add_chat(screen, seat, now)
    elif stage == Stage.LOBBY:
        frame["seconds"] = None  # the wait is not theirs to hurry
        context["minutes"] = (study.pairing_seconds + 2 * study.lobby_seconds) // 60 + 1
    elif stage == Stage.DONE:
        context["heading"], context["explanation"] = ENDINGS[Outcome(participant.outcome)]
    elif stage != Stage.BRIEFING:
        context |= sheets.context(sheets.in_hand(participant))
        template = "sheet"
    frame["html"] = render_to_string(f"participant/{template}.html", context)
    return screen


def _seconds(due_at: datetime | None, now: datetime) -> int | None:
    return None if due_at is None else max(0, round((due_at - now).total_seconds()))


def _add_chat(screen: Screen, seat: Seat, now: datetime) -> dict[str, Any]:
    conversation, side, due_at = seat.conversation, seat.side, seat.conversation.due_at
    rules = kept_rules(conversation.rules_id)
    messages = list(conversation.messages.all())
    known, held = len(messages), None
    if messages and (delivery := rooms.delivery(messages[-1], side, rules, now))["delay"]:
        # Pacing holds the last message back, and the deadline that it set would give it away.
        held = delivery
        messages.pop()
        turn_since = (messages and messages[-1].shown_at) or conversation.started_at
        due_at = turn_since + timedelta(seconds=rules.message_seconds)
    screen.chat = Chat(conversation.pk, side, len(messages), known, held)
    screen.frame["seconds"] = _seconds(due_at, now)
    screen.frame["chat"] = {
        "side": side,
        "turns": rules.turns,
        "min_words": rules.min_words,
        "max_words": rules.max_words,
        "messages": [rooms.view_of(message, side) for message in messages],
    }
    return {
        "brief": seat.brief,
        "most_words": text.MOST_WORDS.pattern,
        "fewest_words": text.FEWEST_WORDS.pattern,
        "max_characters": text.MAX_CHARACTERS,
    }
