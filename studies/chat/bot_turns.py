"""A bot's pending turn is a row, so any web process can take it over after a crash."""

from collections import defaultdict
from dataclasses import dataclass, replace

from django.utils import timezone

from bots import endpoint as client
from studies.chat.rules import address_of, kept_rules
from studies.models import Condition, Conversation, Endpoint, Message, Notice, Seat
from studies.path import progress


@dataclass(frozen=True)
class Turn:
    conversation_id: int
    sequence: int
    condition_id: int
    served_model: str  # the name that the condition's endpoint gave last
    endpoint: client.Endpoint
    request: client.Request
    seconds: float


def claim(process: str, running: set[tuple[int, int]]) -> list[Turn]:
    """Take the turns that no process is working on. Each request is built from the stored messages."""
    # Neither look-up here asks for a NULL: SQLite would go by that index, through every past conversation.
    pending = Conversation.objects.filter(bot_to_reply=True).values_list("pk", "length", "process")
    ids = [pk for pk, length, owner in pending if owner in (None, process) and (pk, length) not in running]
    if not ids:
        return []
    Conversation.objects.filter(pk__in=ids).update(process=process)
    history = defaultdict(list)
    for pk, side, raw, text in Message.objects.filter(conversation__in=ids).values_list(
        "conversation", "side", "raw", "text"
    ):
        history[pk].append((side, raw, text))
    endpoints = {endpoint.name: endpoint for endpoint in Endpoint.objects.all()}
    turns, now = [], timezone.now()
    seats = Seat.objects.filter(conversation__in=ids, evaluated=True)
    for pk, bot_side, persona, digest, prompt, due_at, condition_id, served_model in seats.values_list(
        "conversation",
        "side",
        "persona",
        "conversation__rules",
        "conversation__prompt",
        "conversation__due_at",
        "conversation__condition",
        "conversation__condition__served_model",
    ):
        rules = kept_rules(digest)
        assert rules.bot and due_at
        # As in the paper, the bot reads what the person typed. Of its own replies it reads what was shown.
        said = [(side == bot_side, text if side == bot_side else raw) for side, raw, text in history[pk]]
        name = rules.bot["endpoint"]
        # An endpoint that was renamed or removed meanwhile fails like one that cannot be reached.
        address = client.Endpoint("") if name and name not in endpoints else address_of(endpoints.get(name))
        address = replace(address, extra_body=rules.bot["extra_body"])
        turns.append(
            Turn(
                pk,
                len(said),
                condition_id,
                served_model,
                address,
                rules.request(prompt, persona, said),
                (due_at - now).total_seconds(),
            )
        )
    return turns


def fail(turn: Turn, error: str) -> None:
    still_pending = Conversation.objects.filter(
        pk=turn.conversation_id, length=turn.sequence, bot_to_reply=True
    )
    if conversation := still_pending.first():
        progress.lose_bot(conversation, error)


def note_served_model(condition_id: int, name: str) -> None:
    condition = Condition.objects.get(pk=condition_id)
    if condition.served_model not in ("", name):
        text = f"“{condition}” is now served by {name}, and was served by {condition.served_model}."
        Notice.objects.get_or_create(study_id=condition.study_id, text=text)
    Condition.objects.filter(pk=condition_id).update(served_model=name)
