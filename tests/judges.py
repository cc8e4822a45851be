"""Conversations to judge, and judges, for the tests of comparison and annotation studies."""

from django.utils import timezone

from studies.judging.setup import new_study_fields
from studies.models import Conversation, Message, Seat, Study
from studies.models.judging import JudgingDesign
from studies.questionnaires import sheets
from studies.questionnaires.fields import fields_of
from studies.questionnaires.presets import add_preset
from tests import cast


def add_conversations(study, system, count, scenarios=(), turns=2, **fields):
    """Finished conversations in which the system speaks second. No two messages are the same."""
    condition, _ = study.conditions.get_or_create(name=system, partner="imported")
    about = [study.scenarios.get_or_create(name=name)[0] for name in scenarios] or [None]
    fields = {
        "study": study,
        "condition": condition,
        "state": "complete",
        "started_at": timezone.now(),
    } | fields
    conversations = Conversation.objects.bulk_create(
        Conversation(scenario=about[index % len(about)], length=2 * turns, **fields) for index in range(count)
    )
    Seat.objects.bulk_create(
        Seat(conversation=conversation, side=side, evaluated=side == 1)
        for conversation in conversations
        for side in (0, 1)
    )
    Message.objects.bulk_create(
        Message(conversation=conversation, sequence=index, side=index % 2, raw=text, text=text)
        for conversation in conversations
        for index in range(2 * turns)
        for text in [f"line {index} of chat {conversation.pk}"]
    )
    return conversations


def judging_study(
    preset="see2019-ab", kind="comparison", per_participant=5, seed=1, slug="judging", **design
):
    fields = new_study_fields(kind) | {"per_participant": per_participant}
    study = Study.objects.create(
        slug=slug, title="Judge chats", kind=kind, status="open", seed=seed, **fields
    )
    add_preset(study, preset)
    JudgingDesign.objects.create(study=study, **design)
    return study


def start(study, **arrival):
    judge = cast.join(study, connected=False, **arrival)
    return judge if judge.stage == "done" else cast.act(judge, "ready")


def place_of(judge):
    return sheets.in_hand(judge).places.get()


def vote(judge, prefer="first"):
    """Prefer the item's first or second speaker on every question, on whichever side they are."""
    left = (prefer == "first") != place_of(judge).swapped
    answers = {
        field.name: ["because" if field.explains else str(0 if left else len(field.options) - 1)]
        for field in fields_of(sheets.in_hand(judge))
    }
    return cast.act(judge, "answer", **answers)


def work(study, prefer="first", **arrival):
    """One judge's whole part."""
    judge = start(study, **arrival)
    while judge.stage == "rating":
        judge = vote(judge, prefer)
    return judge
