"""Every screen of a study. A simulated participant walks the real path, and the walk is rolled back."""

import random
from collections.abc import Iterator
from copy import copy
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Max
from django.template.loader import render_to_string
from django.utils import timezone

from studies.chat.seating import Seating
from studies.models import Condition, Conversation, Message, Outcome, Participant, Snapshot, Stage, Study
from studies.path import progress, screens
from studies.questionnaires import sheets
from studies.transactions import exclusive

_EXAMPLE = [
    "Hello! This is an example of a message.",
    "And this is an example of a reply.",
    "Participants write their own messages here.",
    "Their partner answers, turn by turn.",
]
_CHAT_ENDINGS = {Outcome.NO_PARTNER, Outcome.PARTNER_LEFT, Outcome.BOT_FAILED, Outcome.REPORTED}


class Screen(NamedTuple):
    title: str
    frame: dict[str, Any]  # as the participant's socket would get it


def screens_of(study: Study) -> list[Screen]:
    consent = render_to_string(
        "participant/consent.html", {"study": study, "recruitment": study.recruitments.last()}
    )
    with exclusive():
        walked = list(_walk(study))
        transaction.set_rollback(True)
    return [Screen("Consent", {"html": consent, "stage": "consent"}), *walked]


def _walk(study: Study) -> Iterator[Screen]:
    participant = Participant.objects.create(
        study=study,
        number=study.participants.aggregate(last=Max("number", default=0))["last"] + 1,
        simulated=True,
        joined_at=timezone.now(),
        consent_id=Snapshot.keep(study.consent),
        completion_code="EXAMPLE",
        completed=study.per_participant - 1,  # one round shows every screen
    )
    progress.begin(participant)
    while (participant := Participant.objects.get(pk=participant.pk)).stage != Stage.DONE:
        as_newcomer = copy(participant)
        as_newcomer.completed = 0
        yield Screen(participant.get_stage_display(), screens.render(as_newcomer).frame)
        _go_on(participant)
    consent = participant.consent_id
    for outcome in Outcome:
        if study.kind == Study.Kind.CHAT or outcome not in _CHAT_ENDINGS:
            participant.outcome = outcome
            participant.consent_id = None if outcome == Outcome.DECLINED else consent
            yield Screen(f"End: {outcome.label.lower()}", screens.render(participant).frame)


def _go_on(participant: Participant) -> None:
    if participant.stage == Stage.BRIEFING:
        progress.get_ready(participant)
    elif participant.stage == Stage.LOBBY:
        _seat(participant)
    elif participant.stage == Stage.CHAT:
        conversation = Conversation.objects.get(seats__participant=participant)
        conversation.length = 2 * participant.study.turns
        progress.end_overdue_chat(conversation)
    else:
        sheet = sheets.in_hand(participant)
        sheet.submitted_at = timezone.now()
        sheet.save(update_fields=["submitted_at"])
        progress.hand_in(participant, sheet, all_correct=True)


def _seat(participant: Participant) -> None:
    """No screen depends on the condition, so a blank one serves, even before the study has any."""
    study = participant.study
    condition = Condition.objects.create(study=study, name=participant.key)
    seating = Seating(study, timezone.now())
    seating.add(condition, study.scenarios.first(), [participant], random.Random(study.seed))
    seating.save()
    count = min(len(_EXAMPLE) - 2 + seating.seats[0].side, 2 * study.turns)  # ends on the participant's turn
    Message.objects.bulk_create(
        Message(conversation=seating.conversations[0], sequence=place, side=place % 2, raw=line, text=line)
        for place, line in enumerate(_EXAMPLE[:count])
    )
