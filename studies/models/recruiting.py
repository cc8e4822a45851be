"""Recruitments and the ledger. Every amount is a whole number of cents or pence."""

import secrets

from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models

from studies.models.participant import Outcome, Participant, new_completion_code, new_key
from studies.models.study import Study


def new_codes() -> dict[str, str]:
    return {outcome: new_completion_code() for outcome in Outcome.values}


def new_link_key() -> str:
    return secrets.token_hex(6)


_remote_id = RegexValidator(r"^[A-Za-z0-9]+\Z", "An id has only letters and digits.")
_web_address = RegexValidator(r"^https?://[^\s/{}]+(/\S*)?\Z", "Enter an address that starts with https://.")


class Recruitment(models.Model):
    """One source of participants for a study, with its pay. Its terms are fixed once it is published."""

    class Service(models.TextChoices):
        PROLIFIC = "prolific", "Prolific"
        MTURK = "mturk", "MTurk"
        LINK = "link", "Link"

    class State(models.TextChoices):
        DRAFT = "draft"
        LIVE = "live"
        PAUSED = "paused"
        STOPPED = "stopped"

    study = models.ForeignKey(Study, models.CASCADE, related_name="recruitments")
    service = models.CharField(max_length=20, choices=Service)
    key = models.CharField(max_length=12, unique=True, default=new_link_key, editable=False)  # `?via=`
    description = models.TextField(
        max_length=1800, blank=True, help_text="What people read before they accept. Name no model in it."
    )
    currency = models.CharField(
        max_length=3,
        choices=[(code, code) for code in ("GBP", "USD", "EUR", "CAD", "AUD", "CHF", "INR")],
        default="USD",
        help_text="On Prolific, that of your workspace.",
    )
    reward = models.PositiveIntegerField(default=0, help_text="For finishing the study.")
    minutes = models.PositiveIntegerField(
        "expected time (min)",
        default=15,
        validators=[MinValueValidator(1), MaxValueValidator(600)],
        help_text="With the reward, this sets the hourly rate at which waiting and early exits are paid.",
    )
    allowed_minutes = models.PositiveIntegerField(
        "time allowed (min)",
        default=90,
        validators=[MinValueValidator(1), MaxValueValidator(1440)],
        help_text="How long a place is held, and the most time that anybody is paid for.",
    )
    shut_out = models.ManyToManyField(
        Study,
        blank=True,
        related_name="+",
        verbose_name="shut out those who took part in",
        help_text="People are matched by their id.",
    )

    min_approval_rate = models.PositiveIntegerField(
        "lowest approval rate (%)",
        default=95,
        validators=[MaxValueValidator(100)],
        help_text="Of their earlier work. 0 admits anybody.",
    )
    min_approved = models.PositiveIntegerField(
        "fewest approved tasks", default=100, help_text="Of their earlier work. 0 admits newcomers."
    )
    project = models.CharField(
        "project id",
        max_length=64,
        blank=True,
        validators=[_remote_id],
        help_text="The last part of the project's address on Prolific.",
    )
    screeners = models.CharField(
        "screener set id",
        max_length=64,
        blank=True,
        validators=[_remote_id],
        help_text="A set saved on Prolific, for countries, languages and the like.",
    )
    sandbox = models.BooleanField(
        default=True, help_text="No real money moves, and its participants count as simulated data."
    )
    countries = models.CharField(
        max_length=100,
        blank=True,
        validators=[RegexValidator(r"^[A-Za-z]{2}([ ,]+[A-Za-z]{2}){0,29}\Z", "Give two-letter codes.")],
        help_text="Two-letter codes, such as US, CA. Empty admits any.",
    )
    masters = models.BooleanField("Masters only", default=False, help_text="This adds 5% in fees.")
    days = models.PositiveIntegerField(
        "days listed",
        default=3,
        validators=[MinValueValidator(1), MaxValueValidator(365)],
        help_text="HITs expire after this, unless you extend them.",
    )
    id_parameter = models.SlugField(
        blank=True,
        help_text="The link's parameter for each person's id, such as pid. Empty keeps them anonymous.",
    )
    finish_url = models.CharField(
        "address for those who earned their pay",
        max_length=1000,
        blank=True,
        validators=[_web_address],
        help_text="Such as SONA's credit link. {id} and {code} are filled in. Empty shows only their code.",
    )
    exit_url = models.CharField(
        "address for everybody else",
        max_length=1000,
        blank=True,
        validators=[_web_address],
        help_text="For those who decline, are screened out, time out or leave.",
    )

    state = models.CharField(max_length=20, choices=State, default=State.DRAFT, editable=False)
    applied = models.CharField(max_length=20, choices=State, blank=True, editable=False)  # at the service
    applied_at = models.DateTimeField(null=True, blank=True, editable=False)
    revision = models.PositiveIntegerField(default=0, editable=False)  # a quote holds for one revision
    codes = models.JSONField(default=new_codes, editable=False)  # Prolific's completion code, by outcome
    site_url = models.CharField(max_length=500, blank=True, editable=False)
    api_url = models.CharField(max_length=500, blank=True, editable=False)  # where it was published
    remote_id = models.CharField(max_length=64, blank=True, editable=False)  # the study at Prolific
    synced_at = models.DateTimeField(null=True, blank=True, editable=False)
    error = models.TextField(blank=True, editable=False)  # why the last sync fell short

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"{self.get_service_display()}{' sandbox' * self.simulated}"

    @property
    def simulated(self) -> bool:
        return self.service == self.Service.MTURK and self.sandbox

    @property
    def link(self) -> str:
        return f"{self.site_url}{self.study.get_absolute_url()}?via={self.key}"

    @property
    def hourly(self) -> int:
        return self.reward * 60 // self.minutes


class Submission(models.Model):
    """One person's piece of work, with all that paying for it needs. It outlives their data."""

    class Status(models.TextChoices):
        NONE = "none", "Not submitted"
        ACTIVE = "active", "In progress"
        SUBMITTED = "submitted"
        ASKED_BACK = "asked_back", "Asked to return"
        APPROVED = "approved"
        REJECTED = "rejected"
        RETURNED = "returned", "Returned or timed out"

    recruitment = models.ForeignKey(Recruitment, models.CASCADE, related_name="submissions")
    # MTurk gives a returned assignment's id to the next worker, so only the pair names a submission.
    worker_id = models.CharField(max_length=200, blank=True)
    remote_id = models.CharField(max_length=200)  # for a link, the participant's completion code
    status = models.CharField(max_length=20, choices=Status, default=Status.NONE)
    participant = models.OneToOneField(
        Participant, models.SET_NULL, null=True, blank=True, related_name="submission"
    )
    outcome = models.CharField(max_length=20, choices=Outcome, blank=True)  # empty until they end here
    ended_at = models.DateTimeField(null=True, blank=True)
    seconds = models.PositiveIntegerField(default=0)
    earned = models.PositiveIntegerField(default=0)

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(fields=["recruitment", "worker_id", "remote_id"], name="one_submission")
        ]

    def __str__(self) -> str:
        return self.worker_id or self.remote_id

    @property
    def minutes(self) -> float:
        return self.seconds / 60


class LedgerEntry(models.Model):
    """Something that a person confirmed, written down before it is sent."""

    class Kind(models.TextChoices):
        PLACES = "places", "Places"  # a budget: the rewards then come out of it
        REWARD = "reward", "Reward"
        TIME = "time", "Pay for time"  # what is earned beyond, or in place of, the reward
        BONUS = "bonus", "Bonus"
        RETURN = "return", "Request to return"
        REJECTION = "rejection", "Rejection"

    class State(models.TextChoices):
        QUEUED = "queued"
        SENDING = "sending"
        DONE = "done"
        BY_HAND = "by_hand", "On the payment sheet"
        UNKNOWN = "unknown", "Outcome unknown"
        REFUSED = "refused"
        CANCELLED = "cancelled"

    BONUSES = (Kind.TIME, Kind.BONUS)  # what a service pays as a bonus, as often as it is asked
    PAY = (Kind.REWARD, *BONUSES)

    recruitment = models.ForeignKey(Recruitment, models.PROTECT, related_name="entries")
    submission = models.ForeignKey(Submission, models.PROTECT, null=True, blank=True, related_name="entries")
    kind = models.CharField(max_length=20, choices=Kind)
    places = models.PositiveIntegerField(default=0)
    amount = models.PositiveBigIntegerField(default=0)
    fee = models.PositiveBigIntegerField(default=0)
    currency = models.CharField(max_length=3)
    reason = models.TextField(blank=True, help_text="What the participant is told.")

    state = models.CharField(max_length=20, choices=State, default=State.QUEUED)
    token = models.CharField(max_length=32, unique=True, default=new_key, editable=False)
    remote_id = models.CharField(max_length=64, blank=True)  # a HIT, or a bulk bonus
    note = models.TextField(blank=True, help_text="What the service said, or who settled it.")
    confirmed_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True, related_name="+"
    )
    created_at = models.DateTimeField(auto_now_add=True)
    sent_at = models.DateTimeField(null=True, blank=True)  # of an attempt that may have had an effect

    class Meta:
        ordering = ["pk"]
        verbose_name_plural = "ledger entries"
        constraints = [
            models.UniqueConstraint(
                fields=["submission", "kind"],
                condition=models.Q(kind__in=["reward", "time"]) & ~models.Q(state="cancelled"),
                name="paid_once",
            )
        ]

    def __str__(self) -> str:
        return f"{self.get_kind_display()} {self.reference}"

    @property
    def reference(self) -> str:
        return self.token[:10]
