"""Which window a participant is using. They have one at a time."""

from typing import Any

from django.db.models import F

from studies.errors import Refusal
from studies.live.hub import hub
from studies.models import Participant, Stage
from studies.path import tokens


class OpenElsewhere(Refusal):
    def __init__(self) -> None:
        super().__init__("This study is open in another window.")


def connect(token: str, window: str, socket: str, take_over: bool) -> Participant:
    participant = tokens.participant_for(token)
    if participant.process_id and participant.stage != Stage.DONE:
        if participant.window != window and not take_over:
            raise OpenElsewhere
        hub.announce([(participant.pk, None)])  # the older socket then sees that it has been replaced
    participant.process_id, participant.window, participant.socket = hub.process, window, socket
    participant.save(update_fields=["process", "window", "socket"])
    return participant


def disconnect(sockets: list[tuple[int, str]]) -> list[Any]:
    ids, names = zip(*sockets, strict=True)
    Participant.objects.filter(pk__in=ids, socket__in=names).update(process=None)
    return [None] * len(sockets)


def participant_at(participant_id: int, socket: str) -> Participant:
    participant = (
        Participant.objects.filter(pk=participant_id, socket=socket).select_related("study").order_by()[:1]
    )
    if not participant:
        raise OpenElsewhere
    return participant[0]


def places(participant_ids: list[int]) -> list[tuple[Any, ...]]:
    """Where the record has each participant: id, socket, step and the length of their conversation."""
    found = Participant.objects.filter(pk__in=participant_ids)
    return list(found.values_list("pk", "socket", "step", "seat__conversation__length"))


def count_signal(participant_id: int, counter: str) -> None:
    inside = Participant.objects.filter(pk=participant_id).exclude(stage=Stage.DONE)
    inside.update(**{counter: F(counter) + 1})
