"""Completed conversations in ParlAI's Conversations format, which `bots train` and imports read too."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.utils import timezone

from studies.models import Conversation, Message, Seat
from studies.results.record import Record

_CHUNK = 200


def write(record: Record, path: Path) -> None:
    metadata = path.with_suffix(".metadata")
    speakers: set[str] = set()
    with path.open("w", encoding="utf-8") as stream:
        for line in _lines(record):
            speakers.update(act["id"] for exchange in line["dialog"] for act in exchange)
            print(json.dumps(line | {"metadata_path": metadata.name}), file=stream)
    opt = {"study": record.study.slug, "simulated": record.simulated}
    about = {"date": str(timezone.now()), "opt": opt, "self_chat": False, "speakers": sorted(speakers)}
    metadata.write_text(json.dumps(about | {"version": "0.1"}), encoding="utf-8")


def _lines(record: Record) -> Iterator[dict[str, Any]]:
    complete = record.conversations.filter(state=Conversation.State.COMPLETE).order_by("pk")
    headings, last = complete.values_list("pk", "condition__name", "scenario__name"), 0
    while chunk := list(headings.filter(pk__gt=last)[:_CHUNK]):
        ids, last = [pk for pk, _, _ in chunk], chunk[-1][0]
        seats: dict[int, list[Seat]] = {pk: [] for pk in ids}
        for seat in Seat.objects.filter(conversation__in=ids):
            seats[seat.conversation_id].append(seat)
        said: dict[int, list[tuple[int, str]]] = {pk: [] for pk in ids}
        for pk, side, text in Message.objects.filter(conversation__in=ids).values_list(
            "conversation", "side", "text"
        ):
            said[pk].append((side, text))
        for pk, system, scenario in chunk:
            yield _line(seats[pk], said[pk]) | {"conversation": pk, "system": system, "scenario": scenario}


def _line(seats: list[Seat], said: list[tuple[int, str]]) -> dict[str, Any]:
    names = ["bot" if seat.evaluated and not seat.participant_id else "human" for seat in seats]
    if names[0] == names[1]:
        names = [f"{name}_{number}" for number, name in enumerate(names, 1)]
    acts = [{"id": names[side], "text": text} for side, text in said]
    return {
        "dialog": [acts[at : at + 2] for at in range(0, len(acts), 2)],
        "context": [
            {"id": names[seat.side], "text": f"your persona: {line}"}
            for seat in seats
            for line in seat.persona.splitlines()
        ],
        "evaluated": [names[seat.side] for seat in seats if seat.evaluated],
    }
