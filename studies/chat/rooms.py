"""Storing messages. People and bots pass through the same turn check, pacing and normalisation."""

import random
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db import connection
from django.utils import timezone

from studies.chat import personas, text
from studies.chat.rules import Rules, kept_rules
from studies.errors import Refusal
from studies.live.hub import Event, hub
from studies.models import Conversation, Message, Seat

MAX_PACING_SECONDS = 30


@dataclass(frozen=True)
class Draft:
    conversation_id: int
    side: int
    sequence: int
    client_id: str
    raw: str
    served_model: str = ""
    reply_seconds: float | None = None


class _Sitter(NamedTuple):
    participant_id: int | None
    persona: str


@dataclass
class _Room:
    live: bool
    length: int
    turn_since: datetime
    rules: Rules
    sitters: dict[int, _Sitter]


def post_messages(drafts: list[Draft]) -> list[bool | Exception]:
    """Store each draft that is in turn. Gives True for a new message, False for a resend, or the refusal."""
    now = timezone.now()
    rooms = _load({draft.conversation_id for draft in drafts})
    messages: dict[tuple[int, int], Message] = {}
    results: list[bool | Exception] = []
    for draft in drafts:
        room, place = rooms.get(draft.conversation_id), (draft.conversation_id, draft.sequence)
        if room and draft.sequence < room.length and _is_resend(draft, messages.get(place)):
            results.append(False)
        elif room is None or not room.live or room.length >= room.rules.total_messages:
            results.append(Refusal("This conversation is over."))
        elif problem := _problem(draft, room, now):
            results.append(Refusal(problem))
        else:
            message = messages[place] = _compose(draft, room, now)
            room.length, room.turn_since = room.length + 1, message.shown_at or now
            results.append(True)
    if messages:
        _store(list(messages.values()), rooms, now)
    return results


def _load(conversation_ids: set[int]) -> dict[int, _Room]:
    seats = Seat.objects.filter(conversation__in=conversation_ids).order_by()
    sitters: dict[int, dict[int, _Sitter]] = defaultdict(dict)
    rooms = {}
    for pk, side, participant_id, persona, state, length, turn_since, rules in seats.values_list(
        "conversation",
        "side",
        "participant",
        "persona",
        "conversation__state",
        "conversation__length",
        "conversation__turn_since",
        "conversation__rules",
    ):
        sitters[pk][side] = _Sitter(participant_id, persona)
        assert turn_since
        rooms[pk] = _Room(
            state == Conversation.State.LIVE, length, turn_since, kept_rules(rules), sitters[pk]
        )
    return rooms


def _is_resend(draft: Draft, unsaved: Message | None) -> bool:
    if unsaved:
        return (unsaved.side, unsaved.client_id) == (draft.side, draft.client_id)
    return Message.objects.filter(
        conversation=draft.conversation_id,
        sequence=draft.sequence,
        side=draft.side,
        client_id=draft.client_id,
    ).exists()


def _problem(draft: Draft, room: _Room, now: datetime) -> str | None:
    sitter, rules = room.sitters[draft.side], room.rules
    by_person = sitter.participant_id is not None
    if (
        draft.sequence != room.length
        or draft.side != room.length % 2
        or (by_person and now < room.turn_since - timedelta(seconds=0.25))
    ):
        return "It is not your turn yet."
    if not by_person:
        return None
    if problem := text.length_problem(draft.raw, rules.min_words, rules.max_words):
        return problem
    if rules.refuse_copying and personas.copies(draft.raw, sitter.persona):
        return "Please say that in your own words, rather than copying your character."
    return None


def displayed(raw: str, rules: Rules, by_bot: bool) -> str:
    shown = raw.strip()[: text.MAX_CHARACTERS]
    if rules.trim_replies and by_bot:
        shown = text.trim(shown, rules.max_words)
    return text.normalise(shown) if rules.normalise else shown


def _compose(draft: Draft, room: _Room, now: datetime) -> Message:
    rules = room.rules
    shown = displayed(draft.raw, rules, by_bot=room.sitters[draft.side].participant_id is None)
    typing = len(shown) / rules.typing_speed if rules.typing_speed else 0
    pace = min(
        (rules.pause_seconds + typing) * random.uniform(1, 1.5), MAX_PACING_SECONDS, rules.message_seconds / 2
    )
    return Message(
        conversation_id=draft.conversation_id,
        sequence=draft.sequence,
        side=draft.side,
        client_id=draft.client_id,
        raw=draft.raw,
        text=shown,
        served_model=draft.served_model,
        reply_seconds=draft.reply_seconds or max(0, (now - room.turn_since).total_seconds()),
        sent_at=now,
        shown_at=max(now, room.turn_since + timedelta(seconds=pace)),
    )


def _store(messages: list[Message], rooms: dict[int, _Room], now: datetime) -> None:
    Message.objects.bulk_create(messages)
    events: list[Event] = []
    updates = []
    stamp = connection.ops.adapt_datetimefield_value
    for message in messages:
        room = rooms[message.conversation_id]
        over = room.length == room.rules.total_messages
        # After the last message, falling due is what moves both sides on to the questionnaire.
        due_at = room.turn_since + timedelta(seconds=0 if over else room.rules.message_seconds)
        bot_to_reply = not over and room.sitters[room.length % 2].participant_id is None
        updates.append(
            (room.length, stamp(room.turn_since), stamp(due_at), bot_to_reply, message.conversation_id)
        )
        events += [
            (sitter.participant_id, delivery(message, side, room.rules, now))
            for side, sitter in room.sitters.items()
            if sitter.participant_id
        ]
    # bulk_update would build a CASE for every row and column, which costs more than all the rest.
    with connection.cursor() as cursor:
        cursor.executemany(
            "UPDATE studies_conversation SET length = %s, turn_since = %s, due_at = %s,"
            " bot_to_reply = %s, process_id = NULL WHERE id = %s",
            updates,
        )
    hub.announce(events, bot_turn=any(update[3] for update in updates))


def view_of(message: Message, side: int) -> dict[str, Any]:
    """A message as one side sees it: their own as they typed it, their partner's as it was displayed."""
    if message.side == side:
        return {
            "sequence": message.sequence,
            "mine": True,
            "text": message.raw.strip(),
            "id": message.client_id,
        }
    return {"sequence": message.sequence, "mine": False, "text": message.text}


def delivery(message: Message, side: int, rules: Rules, now: datetime) -> dict[str, Any]:
    """The frame for one side, and how long its socket holds it back."""
    pacing = max(0, ((message.shown_at or now) - now).total_seconds())
    own = message.side == side
    frame = {
        "type": "message",
        **view_of(message, side),
        "seconds": rules.message_seconds + (round(pacing) if own else 0),
    }
    return {"conversation": message.conversation_id, "delay": 0 if own else pacing, "frame": frame}
