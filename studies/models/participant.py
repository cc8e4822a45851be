import secrets

from django.db import models
from django.utils.crypto import get_random_string

from studies.models.snapshot import Snapshot
from studies.models.study import Study


def new_key() -> str:
    return secrets.token_hex(16)


def new_completion_code() -> str:
    return get_random_string(10, "ABCDEFGHJKMNPQRSTUVWXYZ23456789")


class WebProcess(models.Model):
    """A running web process. Deleting a silent one frees its sockets and bot turns for the others."""

    id = models.CharField(primary_key=True, max_length=32)
    seen_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.id


class Stage(models.TextChoices):
    CHECK = "check", "Comprehension check"
    BEFORE = "before", "Opening questionnaire"
    BRIEFING = "briefing", "Reading the instructions"
    LOBBY = "lobby", "In the lobby"
    CHAT = "chat", "Chatting"
    RATING = "rating", "Rating"
    AFTER = "after", "Closing questionnaire"
    DONE = "done", "Done"


class Outcome(models.TextChoices):
    """Every way out of a study."""

    FINISHED = "finished", "Finished"
    DECLINED = "declined", "Declined consent"
    SCREENED_OUT = "screened_out", "Screened out"
    INELIGIBLE = "ineligible", "Took part before"
    NO_PARTNER = "no_partner", "No partner"
    PARTNER_LEFT = "partner_left", "Partner left"
    BOT_FAILED = "bot_failed", "Bot failed"
    TIMED_OUT = "timed_out", "Timed out"
    LEFT = "left", "Chose to leave"
    REPORTED = "reported", "Reported abuse"
    STUDY_FULL = "study_full", "Study full"
    STOPPED = "stopped", "Stopped by a researcher"


# The participant was not at fault in these, so their time is owed to them.
PAYABLE = frozenset(Outcome) - {
    Outcome.DECLINED,
    Outcome.SCREENED_OUT,
    Outcome.INELIGIBLE,
    Outcome.TIMED_OUT,
    Outcome.LEFT,
}
LONG_OUTAGE_SECONDS = 60


class Participant(models.Model):
    study = models.ForeignKey(Study, models.CASCADE, related_name="participants")
    number = models.PositiveIntegerField(help_text="Order of arrival; their pseudonym in results.")
    key = models.CharField(max_length=32, unique=True, default=new_key, editable=False)
    simulated = models.BooleanField(default=False)
    imported = models.BooleanField(default=False)
    worker_id = models.CharField(max_length=200, blank=True, help_text="Their id at the recruiter.")
    submission_id = models.CharField(
        max_length=200, blank=True, help_text="The recruiter's id for this piece of work."
    )
    recruitment = models.ForeignKey(
        "Recruitment", models.RESTRICT, null=True, blank=True, related_name="participants"
    )
    address = models.CharField(
        max_length=32, blank=True, editable=False
    )  # a keyed hash, for the arrival limit
    consent = models.ForeignKey(Snapshot, models.PROTECT, null=True, blank=True, related_name="+")

    stage = models.CharField(max_length=20, choices=Stage, default=Stage.BRIEFING)
    step = models.PositiveIntegerField(default=0)  # counts screens, so that a stale submit can be told
    stage_since = models.DateTimeField(null=True, blank=True)
    due_at = models.DateTimeField(null=True, blank=True)
    completed = models.PositiveIntegerField(default=0, help_text="Conversations rated or judged.")
    persona = models.TextField(blank=True)  # for the coming conversation
    seat = models.ForeignKey("Seat", models.SET_NULL, null=True, blank=True, related_name="+")

    process = models.ForeignKey(WebProcess, models.SET_NULL, null=True, blank=True)  # set while connected
    window = models.CharField(max_length=40, blank=True, editable=False)
    socket = models.CharField(max_length=32, blank=True, editable=False)

    pastes = models.PositiveIntegerField(default=0)
    focus_losses = models.PositiveIntegerField(default=0)
    outage_seconds = models.FloatField(default=0, help_text="How long the site was down while they were in.")

    joined_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True, blank=True)
    withdrawn_at = models.DateTimeField(null=True, blank=True)
    outcome = models.CharField(max_length=20, choices=Outcome, blank=True)
    report = models.TextField(blank=True, help_text="What they wrote when they reported a partner.")
    completion_code = models.CharField(max_length=20, default=new_completion_code)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["study", "number"], name="one_participant_per_number"),
            models.UniqueConstraint(
                fields=["study", "worker_id", "submission_id"],
                condition=~models.Q(worker_id=""),
                name="one_participant_per_submission",
            ),
        ]
        indexes = [
            models.Index(fields=["stage", "study"]),
            models.Index(fields=["due_at"]),
            models.Index(fields=["address", "joined_at"]),
            models.Index(fields=["worker_id"]),
        ]

    def __str__(self) -> str:
        return self.pseudonym(self.number, self.simulated)

    @staticmethod
    def pseudonym(number: int, simulated: bool) -> str:
        return f"{'simulated-' if simulated else ''}p{number:05}"

    @property
    def took_part(self) -> bool:
        at_the_door = (Outcome.DECLINED, Outcome.INELIGIBLE, Outcome.STUDY_FULL)
        return not self.simulated and self.outcome not in at_the_door

    @property
    def at_fault(self) -> bool:
        """Whoever left or timed out after the site had been down for a while may have given up on it."""
        gave_up = self.outcome in (Outcome.TIMED_OUT, Outcome.LEFT)
        return self.outcome not in PAYABLE and not (gave_up and self.outage_seconds >= LONG_OUTAGE_SECONDS)

    @property
    def payable(self) -> bool:
        return not (self.at_fault or self.simulated or self.imported)
