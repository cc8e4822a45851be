import random
import secrets
from functools import cached_property
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models.signals import pre_delete
from django.dispatch import receiver
from django.urls import reverse

from studies.library import texts


def new_seed() -> int:
    return secrets.randbelow(2**31)


def _number(
    label: str, default: int, low: int, high: int, help_text: str
) -> "models.PositiveIntegerField[int, int]":
    return models.PositiveIntegerField(
        label,
        default=default,
        validators=[MinValueValidator(low), MaxValueValidator(high)],
        help_text=help_text,
    )


class Study(models.Model):
    """One experiment. The defaults are the protocol of See et al. (2019)."""

    class Kind(models.TextChoices):
        CHAT = "chat", "Live chat"
        COMPARISON = "comparison", "Comparison of two conversations"
        ANNOTATION = "annotation", "Annotation of single conversations"

    class Status(models.TextChoices):
        DRAFT = "draft"
        OPEN = "open"
        PAUSED = "paused"
        CLOSED = "closed"

    class Opener(models.TextChoices):
        RANDOM = "random", "A coin toss decides"
        LEAD = "lead", "The participant (in a scenario, the lead)"
        PARTNER = "partner", "Their partner"

    class Unpaired(models.TextChoices):
        BOT = "bot", "Seat them with a bot"
        EXIT = "exit", "End their part, with pay"

    title = models.CharField(max_length=200, help_text="Participants see this, so name no model in it.")
    slug = models.SlugField("link name", unique=True, help_text="The study's name in its link.")
    kind = models.CharField(max_length=20, choices=Kind, default=Kind.CHAT, help_text="What participants do.")
    status = models.CharField(max_length=20, choices=Status, default=Status.DRAFT, editable=False)
    members = models.ManyToManyField(
        settings.AUTH_USER_MODEL,
        blank=True,
        related_name="studies",
        help_text="Who may see and change the study.",
    )
    created_at = models.DateTimeField(auto_now_add=True)
    seed = models.PositiveIntegerField(
        default=new_seed, help_text="Fixes every random choice in the assignment."
    )

    consent = models.TextField(
        default=texts.CONSENT,
        blank=True,
        help_text="The first page. Nothing is stored before a choice is made on it.",
    )
    instructions = models.TextField(
        default=texts.INSTRUCTIONS, blank=True, help_text="Shown before the task, and within reach during it."
    )
    debrief = models.TextField(
        default=texts.DEBRIEF, blank=True, help_text="Shown at the end, however the participant leaves."
    )
    contact = models.CharField(
        max_length=200, blank=True, help_text="How participants reach you, such as an email address."
    )

    target = _number(
        "conversations per condition",
        100,
        1,
        1_000_000,
        "Rated conversations wanted. One between two people counts twice. Dropouts are replaced.",
    )
    per_participant = _number(
        "conversations per participant",
        3,
        1,
        200,
        "Calibration needs each participant to meet several conditions.",
    )
    admission_cap = _number(
        "participants at once", 1000, 1, 100_000, "Later arrivals are asked to try again shortly."
    )

    turns = _number("turns each", 6, 1, 200, "Messages that each side sends.")
    min_words = _number("fewest words", 3, 1, 500, "In one message.")
    max_words = _number("most words", 20, 1, 500, "In one message.")
    opener = models.CharField(
        max_length=20, choices=Opener, default=Opener.RANDOM, help_text="Who sends the first message."
    )
    use_personas = models.BooleanField(default=True, help_text="Give each side a character to play.")
    refuse_copying = models.BooleanField(
        "refuse copied persona lines",
        default=False,
        help_text="Ask for other words when a message repeats a line of its writer's persona.",
    )
    block_paste = models.BooleanField(
        "block pasting",
        default=False,
        help_text="This also hinders some assistive tools. Pasting is counted either way.",
    )

    normalise = models.BooleanField(
        "normalise text",
        default=True,
        help_text="Show every partner's messages with the same capitals and spacing, as in the paper.",
    )
    trim_replies = models.BooleanField(
        default=True,
        help_text="Drop the sentences of a bot's reply that pass the word limit, which binds people too.",
    )
    pause_seconds = _number(
        "reading pause (s)",
        2,
        0,
        20,
        "No reply, from a person or a bot, appears sooner than this plus its typing time.",
    )
    typing_speed = _number(
        "typing speed (characters/s)", 12, 0, 1000, "Sets a reply's typing time. 0 means none."
    )
    lobby_seconds = _number(
        "shortest lobby wait (s)",
        3,
        0,
        60,
        "Everybody waits between this and twice this, so that a quick start does not reveal a bot.",
    )
    pairing_seconds = _number(
        "wait for a human partner (s)",
        120,
        1,
        3600,
        "The longest that anybody waits for another participant.",
    )
    unpaired = models.CharField(
        "when no partner comes",
        max_length=20,
        choices=Unpaired,
        default=Unpaired.BOT,
        help_text="What happens after that wait.",
    )

    instructions_seconds = _number(
        "time for the instructions (s)", 360, 5, 86_400, "After this the participant has timed out."
    )
    message_seconds = _number(
        "time per message (s)", 240, 5, 86_400, "After this the conversation ends and its place is refilled."
    )
    questionnaire_seconds = _number(
        "time per questionnaire (s)", 1200, 5, 86_400, "For all of its questions together."
    )

    class Meta:
        verbose_name_plural = "studies"

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("take-part", args=[self.slug])

    @cached_property
    def deck(self) -> list[str]:
        """The personas in use, in the order in which they are dealt."""
        personas = list(self.personas.values_list("text", flat=True)) if self.use_personas else []
        random.Random(self.seed).shuffle(personas)
        return personas

    @cached_property
    def questionnaires(self) -> set[str]:
        return set(self.questions.values_list("questionnaire", flat=True))

    def counted_conversations(self, simulated: bool = False) -> "models.QuerySet[Any]":
        """Conversations in progress hold a place as finished ones do; only a dropout gives it back."""
        return self.conversations.filter(simulated=simulated).exclude(state="abandoned")

    @property
    def has_real_data(self) -> bool:
        return any(rows.filter(simulated=False).exists() for rows in (self.participants, self.conversations))

    def clean(self) -> None:
        if self.min_words and self.max_words and self.min_words > self.max_words:
            raise ValidationError({"max_words": "This cannot be below the fewest words."})


@receiver(pre_delete, sender=Study)
def _keep_real_data(instance: Study, **_: Any) -> None:
    """No query or cascade takes real data along. `studies.design.removal` deletes that first, on purpose."""
    if instance.has_real_data:
        raise models.ProtectedError(f"“{instance}” holds real data.", {instance})


class Persona(models.Model):
    study = models.ForeignKey(Study, models.CASCADE, related_name="personas")
    text = models.TextField(max_length=2000, help_text="One sentence a line, in the first person.")

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return " ".join(self.text.split())


class Scenario(models.Model):
    """What a conversation is about. Scenarios are balanced across conditions."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="scenarios")
    name = models.CharField(max_length=200, help_text="Names it in the results. Participants never see it.")
    group = models.CharField(max_length=200, blank=True, help_text="A heading that several scenarios share.")
    lead_brief = models.TextField(blank=True, help_text="What the participant who leads is asked to do.")
    partner_brief = models.TextField(
        blank=True, help_text="What their partner, person or bot, is told, if anything."
    )

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["study", "name"], name="one_scenario_per_name")]

    def __str__(self) -> str:
        return self.name
