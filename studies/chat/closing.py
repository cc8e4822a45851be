"""A conversation's life after its last message, or without one."""

from django.db.models import F
from django.utils import timezone

from studies.models import Condition, Conversation, Notice, Outcome, Seat

FAILURES_BEFORE_PAUSE = 5


def close(conversation: Conversation, reason: Outcome, error: str = "") -> None:
    finished = reason == Outcome.FINISHED
    conversation.state = Conversation.State.RATING if finished else Conversation.State.ABANDONED
    conversation.end_reason, conversation.error, conversation.ended_at = reason, error, timezone.now()
    conversation.due_at, conversation.bot_to_reply, conversation.process = None, False, None
    conversation.save(
        update_fields=["state", "end_reason", "error", "ended_at", "due_at", "bot_to_reply", "process"]
    )
    if conversation.simulated:
        return
    condition = Condition.objects.filter(pk=conversation.condition_id)
    if finished:
        condition.exclude(failures=0).update(failures=0)
    elif reason == Outcome.BOT_FAILED:
        condition.update(failures=F("failures") + 1)
        if condition.filter(paused=False, failures__gte=FAILURES_BEFORE_PAUSE).update(paused=True):
            text = f"“{conversation.condition}” failed {FAILURES_BEFORE_PAUSE} times in a row and is paused."
            Notice.objects.create(study_id=conversation.study_id, text=text)


def vacate(seat: Seat, rated: bool) -> None:
    """One rating of the condition completes a conversation. If nobody gives one, its place is refilled."""
    Seat.objects.filter(pk=seat.pk).update(occupied=False)
    being_rated = Conversation.objects.filter(pk=seat.conversation_id, state=Conversation.State.RATING)
    if (
        rated
        and Seat.objects.filter(
            conversation=seat.conversation_id, side=1 - seat.side, evaluated=True
        ).exists()
    ):
        being_rated.update(state=Conversation.State.COMPLETE)
    elif not Seat.objects.filter(conversation=seat.conversation_id, occupied=True).exists():
        being_rated.update(state=Conversation.State.ABANDONED)
