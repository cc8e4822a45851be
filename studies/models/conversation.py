from django.db import models

from studies.models.condition import Condition
from studies.models.participant import Outcome, Participant, WebProcess
from studies.models.snapshot import Snapshot
from studies.models.study import Scenario, Study


class Conversation(models.Model):
    class State(models.TextChoices):
        LIVE = "live"
        RATING = "rating", "Being rated"
        COMPLETE = "complete"
        ABANDONED = "abandoned"  # the only state that frees its place in the quota

    study = models.ForeignKey(Study, models.CASCADE, related_name="conversations")
    condition = models.ForeignKey(Condition, models.RESTRICT, related_name="conversations")
    scenario = models.ForeignKey(
        Scenario, models.RESTRICT, null=True, blank=True, related_name="conversations"
    )
    simulated = models.BooleanField(default=False)
    import_key = models.CharField(max_length=64, blank=True, editable=False)  # empty if it was held here
    rules = models.ForeignKey(Snapshot, models.PROTECT, null=True, blank=True, related_name="+")
    prompt = models.TextField(blank=True, help_text="The system prompt, as it was sent.")

    state = models.CharField(max_length=20, choices=State, default=State.LIVE)
    end_reason = models.CharField(max_length=20, choices=Outcome, blank=True)
    error = models.TextField(blank=True, help_text="Why the bot failed.")
    length = models.PositiveIntegerField(default=0, help_text="Messages so far.")
    turn_since = models.DateTimeField(null=True, blank=True)  # when the last message is or was shown
    due_at = models.DateTimeField(null=True, blank=True)
    bot_to_reply = models.BooleanField(default=False)
    process = models.ForeignKey(WebProcess, models.SET_NULL, null=True, blank=True)  # fetching that reply

    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["study", "import_key"], condition=~models.Q(import_key=""), name="imported_once"
            )
        ]
        indexes = [
            models.Index(fields=["due_at"]),
            models.Index(fields=["id"], condition=models.Q(bot_to_reply=True), name="bot_to_reply"),
            models.Index(fields=["study", "simulated", "condition", "state"]),
        ]

    def __str__(self) -> str:
        return f"Conversation {self.pk}"


class Seat(models.Model):
    """One of a conversation's two sides. Side 0 speaks first; a bot's seat has no participant."""

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="seats")
    side = models.PositiveSmallIntegerField()
    participant = models.ForeignKey(Participant, models.CASCADE, null=True, blank=True, related_name="seats")
    occupied = models.BooleanField(default=False)  # its participant is chatting or rating now
    evaluated = models.BooleanField(default=False, help_text="This side stands for the condition.")
    persona = models.TextField(blank=True)
    distractor = models.TextField(
        blank=True, help_text="Offered beside this persona in the persona question."
    )
    brief = models.TextField(blank=True)
    position = models.PositiveIntegerField(
        default=0, help_text="Conversations that its participant had completed."
    )
    waited_seconds = models.FloatField(default=0)

    class Meta:
        ordering = ["conversation_id", "side"]
        constraints = [
            models.UniqueConstraint(fields=["conversation", "side"], name="one_seat_per_side"),
            models.UniqueConstraint(
                fields=["participant"], condition=models.Q(occupied=True), name="one_seat_at_a_time"
            ),
        ]

    def __str__(self) -> str:
        return f"Side {self.side} of conversation {self.conversation_id}"


class Message(models.Model):
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="messages", db_index=False)
    sequence = models.PositiveIntegerField()  # from 0
    side = models.PositiveSmallIntegerField()
    client_id = models.CharField(max_length=40, blank=True)
    raw = models.TextField(help_text="As it was typed or generated.")
    text = models.TextField(help_text="As the other side saw it.")
    served_model = models.CharField(max_length=300, blank=True)
    reply_seconds = models.FloatField(
        null=True, blank=True, help_text="How long it took to write, before pacing."
    )
    sent_at = models.DateTimeField(null=True, blank=True)
    shown_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["conversation_id", "sequence"]
        constraints = [
            models.UniqueConstraint(fields=["conversation", "sequence"], name="one_message_per_turn")
        ]

    def __str__(self) -> str:
        return f"Message {self.sequence + 1} of conversation {self.conversation_id}"
