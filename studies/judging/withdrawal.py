from collections.abc import Iterable

from django.db.models import Q

from studies.models import Conversation, Participant, Sheet
from studies.models.judging import Continuation, Item, JudgingDesign
from studies.path import progress


def forget(conversation_ids: Iterable[int]) -> None:
    """Take conversations out of all judging studies, with their judgements, whose reasons may quote them.

    Call inside `exclusive()`. Their places are drawn again from other conversations.
    """
    ids = list(conversation_ids)
    items = Item.objects.filter(Q(first__conversation__in=ids) | Q(second__conversation__in=ids))
    studies = list(items.values_list("study", flat=True).distinct())
    sheets = Sheet.objects.filter(places__item__in=items)
    readers = list(Participant.objects.filter(sheets__in=sheets.filter(submitted_at=None)))
    sheets.delete()
    items.delete()
    Continuation.objects.filter(seat__conversation__in=ids).delete()
    Conversation.objects.filter(pk__in=ids).update(state=Conversation.State.ABANDONED)  # out of every draw
    JudgingDesign.objects.filter(study__in=studies).update(planned="")
    for reader in readers:
        progress.get_ready(reader)
