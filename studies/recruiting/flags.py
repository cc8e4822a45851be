"""Signs of careless or assisted work, for a person to look into. They never reject, and never change pay.

Each has innocent causes: dictation pastes, a screen reader moves the focus, and people draft ahead.
"""

from collections import Counter
from collections.abc import Iterator

from django.db.models import Count, F, Q, QuerySet
from django.db.models.functions import Length

from studies.chat import personas
from studies.models import Message, Outcome, Participant, Questionnaire, Rating, Seat, Sheet, Snapshot

FLAGS = {
    "pasted": "Pasted text",
    "looked_away": "Often left the window",
    "typed_fast": "Wrote faster than people type",
    "copied_persona": "Copied their persona",
    "missed_attention": "Missed an attention item",
    "reported": "Reported by a partner",
}
FOCUS_LOSSES_PER_CONVERSATION = 5
FAST_CHARACTERS_PER_SECOND = 20  # 240 words a minute
FAST_LEAST_CHARACTERS = 40
FAST_LEAST_MESSAGES = 2
COPIED_LEAST_MESSAGES = 2  # in one conversation: "I have a dog" has few other wordings


def flags_of(participants: QuerySet[Participant]) -> dict[int, list[str]]:
    """The keys of `FLAGS` for each participant who has any, in a fixed number of queries."""
    found: dict[int, set[str]] = {}
    for flag, ids in _flagged(Participant.objects.filter(pk__in=participants.values("pk"))):
        for participant_id in ids:
            found.setdefault(participant_id, set()).add(flag)
    return {participant: [flag for flag in FLAGS if flag in flags] for participant, flags in found.items()}


def _flagged(people: QuerySet[Participant]) -> Iterator[tuple[str, list[int]]]:
    yield "pasted", list(people.filter(pastes__gt=0).values_list("pk", flat=True))
    often = people.filter(focus_losses__gte=FOCUS_LOSSES_PER_CONVERSATION).filter(
        focus_losses__gte=FOCUS_LOSSES_PER_CONVERSATION * F("completed")
    )
    yield "looked_away", list(often.values_list("pk", flat=True))

    written = Message.objects.filter(
        conversation__seats__participant__in=people, conversation__seats__side=F("side")
    ).annotate(writer=F("conversation__seats__participant"), persona=F("conversation__seats__persona"))
    fast = written.alias(size=Length("raw")).filter(
        size__gte=FAST_LEAST_CHARACTERS, size__gt=F("reply_seconds") * FAST_CHARACTERS_PER_SECOND
    )
    counts = fast.order_by().values("writer").annotate(messages=Count("pk"))
    yield "typed_fast", [row["writer"] for row in counts.filter(messages__gte=FAST_LEAST_MESSAGES)]
    lines = written.exclude(persona="").order_by().values_list("writer", "conversation", "raw", "persona")
    copies = Counter(
        (writer, chat) for writer, chat, raw, persona in lines.iterator() if personas.copies(raw, persona)
    )
    yield (
        "copied_persona",
        [writer for (writer, _), count in copies.items() if count >= COPIED_LEAST_MESSAGES],
    )

    yield "missed_attention", _inattentive(people)
    reported = Seat.objects.filter(participant__in=people, conversation__end_reason=Outcome.REPORTED)
    partners = reported.exclude(participant__outcome=Outcome.REPORTED)
    yield "reported", list(partners.values_list("participant", flat=True))


def _inattentive(people: QuerySet[Participant]) -> list[int]:
    sheets = Sheet.objects.filter(participant__in=people).exclude(questionnaire=Questionnaire.CHECK)
    wrong = Q(pk=None)
    for wording in Snapshot.objects.filter(pk__in=sheets.values("wording")):
        for question in wording.content:
            if question["correct"] is not None:
                wrong |= Q(sheet__wording=wording, question=question["key"]) & ~Q(score=question["correct"])
    return list(Rating.objects.filter(wrong, sheet__in=sheets).values_list("sheet__participant", flat=True))
