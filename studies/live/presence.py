"""Which window a participant is using (they have one at a time), and what its socket asks of the record.

Functions that take a list serve every socket that asked at the same moment, with a fixed number of reads.
"""

from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import F

from studies.errors import Refusal
from studies.live import frames
from studies.live.hub import hub
from studies.models import Participant, Stage
from studies.path import actions, screens, tokens


class OpenElsewhere(Refusal):
    def __init__(self) -> None:
        super().__init__("This study is open in another window.")


@dataclass(frozen=True)
class Socket:
    participant_id: int
    name: str


def connect(participant: Participant, window: str, socket: str, take_over: bool) -> None:
    if participant.process_id and participant.stage != Stage.DONE:
        if participant.window != window and not take_over:
            raise OpenElsewhere
        hub.announce([(participant.pk, None)])  # the older socket then sees that it has been replaced
    participant.process_id, participant.window, participant.socket = hub.process, window, socket
    participant.save(update_fields=["process", "window", "socket"])


def greet(greetings: list[tuple[str, frames.Hello]]) -> list[screens.Screen | Exception]:
    keys = [tokens.key_in(hello.token) for _, hello in greetings]
    known = Participant.objects.prefetch_related("study").in_bulk(set(keys), field_name="key")
    admitted: list[Participant | Exception] = []
    for key, (socket, hello) in zip(keys, greetings, strict=True):
        try:
            if key not in known:
                raise Refusal(tokens.NOT_VALID)
            connect(known[key], hello.window, socket, hello.take_over)
            admitted.append(known[key])
        except Refusal as refusal:
            admitted.append(refusal)
    return _screens(admitted)


def look(sockets: list[Socket]) -> list[screens.Screen | Exception]:
    return _screens(_participants_at(sockets))


def act(submissions: list[tuple[Socket, frames.Submit]]) -> list[Exception | None]:
    results: list[Exception | None] = []
    participants = _participants_at([socket for socket, _ in submissions])
    for participant, (_, frame) in zip(participants, submissions, strict=True):
        try:
            if isinstance(participant, Exception):
                raise participant
            if participant.stage == Stage.CHAT:
                participant.refresh_from_db()  # their partner's exit may have come just before in this list
            with transaction.atomic():
                actions.submit(participant, frame.step, frame.action, frame.fields)
            results.append(None)
        except Refusal as refusal:
            results.append(refusal)
    return results


def disconnect(sockets: list[Socket]) -> list[Exception | None]:
    leaving = Participant.objects.filter(
        pk__in=[socket.participant_id for socket in sockets], socket__in=[socket.name for socket in sockets]
    )
    leaving.update(process=None)
    return [None] * len(sockets)


def places(participant_ids: list[int]) -> list[tuple[Any, ...]]:
    """Where the record has each participant: id, socket, step and the length of their conversation."""
    found = Participant.objects.filter(pk__in=participant_ids)
    return list(found.values_list("pk", "socket", "step", "seat__conversation__length"))


def count_signal(participant_id: int, counter: str) -> None:
    inside = Participant.objects.filter(pk=participant_id).exclude(stage=Stage.DONE)
    inside.update(**{counter: F(counter) + 1})


def _participants_at(sockets: list[Socket]) -> list[Participant | Exception]:
    known = Participant.objects.prefetch_related("study").in_bulk(
        {socket.participant_id for socket in sockets}
    )
    found = ((known.get(socket.participant_id), socket.name) for socket in sockets)
    return [
        Refusal(tokens.NOT_VALID)
        if participant is None
        else participant
        if participant.socket == name
        else OpenElsewhere()
        for participant, name in found
    ]


def _screens(found: list[Participant | Exception]) -> list[screens.Screen | Exception]:
    rendered = iter(screens.render_all([item for item in found if isinstance(item, Participant)]))
    return [item if isinstance(item, Exception) else next(rendered) for item in found]
