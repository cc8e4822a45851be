import math
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models

from studies.library import texts
from studies.models.study import Study


class Endpoint(models.Model):
    """A server that speaks the OpenAI chat-completions protocol."""

    class CapField(models.TextChoices):
        MAX_TOKENS = "max_tokens", "max_tokens (Ollama, vLLM, llama.cpp)"
        MAX_COMPLETION_TOKENS = "max_completion_tokens", "max_completion_tokens (OpenAI)"

    name = models.CharField(
        max_length=100, unique=True, help_text="How researchers and study files refer to it."
    )
    url = models.CharField(
        "address",
        max_length=500,
        validators=[
            RegexValidator(
                r"^https?://[^\s/@]+(/\S*)?\Z", "Enter an address that starts with http:// or https://."
            )
        ],
        help_text="Up to and including /v1, such as https://api.openai.com/v1.",
    )
    key = models.CharField(
        max_length=500, blank=True, help_text="Sent as a bearer token. It is never shown or exported."
    )
    cap_field = models.CharField(
        "name of the length cap",
        max_length=30,
        choices=CapField,
        default=CapField.MAX_TOKENS,
        help_text="Servers differ, and some ignore the wrong name.",
    )
    fold_system = models.BooleanField(
        "fold the prompt into the first message",
        default=False,
        help_text="For models that refuse a system message, such as Gemma 2.",
    )
    applies_controls = models.BooleanField(
        default=False, help_text="Tick this for an evalsite model server on another machine."
    )
    extra_body = models.JSONField(
        "extra request fields",
        default=dict,
        blank=True,
        help_text="Added to every request, such as reasoning_effort: none.",
    )
    timeout_seconds = models.PositiveIntegerField(
        "time per attempt (s)",
        default=60,
        validators=[MinValueValidator(1)],
        help_text="A reply gets up to six attempts.",
    )

    def __str__(self) -> str:
        return self.name


class Condition(models.Model):
    """A kind of partner: a bot with its settings, or another participant."""

    class Partner(models.TextChoices):
        BOT = "bot", "A bot"
        HUMAN = "human", "Another participant"
        IMPORTED = "imported", "Imported conversations only"

    study = models.ForeignKey(Study, models.CASCADE, related_name="conditions")
    name = models.CharField(max_length=200, help_text="Names it in the results. Participants never see it.")
    partner = models.CharField(
        max_length=20, choices=Partner, default=Partner.BOT, help_text="Whom participants meet."
    )
    target = models.PositiveIntegerField(
        "conversations wanted",
        null=True,
        blank=True,
        help_text="Leave empty for the study's number, or between two people half of it, since both rate.",
    )
    paused = models.BooleanField(default=False, help_text="A paused condition starts no new conversation.")

    endpoint = models.ForeignKey(
        Endpoint,
        models.PROTECT,
        null=True,
        blank=True,
        help_text="Leave empty for this site's own model server.",
    )
    model = models.CharField(
        max_length=300,
        blank=True,
        help_text="Its name at the endpoint. For the site's own server, a Hugging Face name or a folder.",
    )
    prompt = models.TextField(
        default=texts.PROMPT,
        blank=True,
        help_text="The system prompt. {persona}, {scenario} and {max_words} are filled in.",
    )
    temperature = models.FloatField(
        null=True,
        blank=True,
        validators=[MinValueValidator(0), MaxValueValidator(2)],
        help_text="Leave empty for the endpoint's default.",
    )
    max_tokens = models.PositiveIntegerField(
        "length cap (tokens)",
        null=True,
        blank=True,
        help_text="Leave empty for the endpoint's default. A model's hidden reasoning counts towards it.",
    )
    preset = models.CharField(
        max_length=100, blank=True, help_text="One of the paper's decoding configurations."
    )
    controls = models.JSONField(
        default=dict, blank=True, help_text="Decoding controls that replace the preset's."
    )

    degraded = models.BooleanField(
        "deliberately bad", default=False, help_text="Flags raters who do not score it below the rest."
    )
    family = models.CharField(
        max_length=100,
        blank=True,
        help_text="Conditions of one family are plotted together against their level.",
    )
    level = models.FloatField(null=True, blank=True, help_text="This condition's control level in that plot.")

    failures = models.PositiveIntegerField(default=0, editable=False)  # conversations lost in a row
    served_model = models.CharField(max_length=300, blank=True, editable=False)
    tested = models.CharField(max_length=64, blank=True, editable=False)  # a hash of the settings last tested
    test_error = models.TextField(blank=True, editable=False)

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["study", "name"], name="one_condition_per_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def people(self) -> int:
        """The participants in one of its conversations."""
        return 2 if self.partner == self.Partner.HUMAN else 1

    @property
    def wanted(self) -> int:
        """By default all conditions take as many people. Otherwise the last would have only one to meet."""
        return math.ceil(self.study.target / self.people) if self.target is None else self.target

    def decoding(self) -> dict[str, Any] | None:
        """The controls to send with each request, if there are any."""
        from pydantic import ValidationError as InvalidControls

        from bots.controls import Controls, describe
        from bots.presets import PRESETS

        if not (self.preset or self.controls):
            return None
        if self.preset and self.preset not in PRESETS:
            raise ValidationError({"preset": f"There is no preset called “{self.preset}”."})
        if not isinstance(self.controls, dict):
            raise ValidationError({"controls": "Give each control by its name."})
        base = PRESETS[self.preset].controls.model_dump(mode="json") if self.preset else {}
        try:
            return Controls.model_validate({**base, **self.controls}).model_dump(mode="json")
        except InvalidControls as error:
            raise ValidationError({"controls": describe(error)}) from error

    def clean(self) -> None:
        if self.partner != self.Partner.BOT:
            return
        if not self.model:
            raise ValidationError({"model": "A bot needs a model."})
        if self.decoding() and self.endpoint and not self.endpoint.applies_controls:
            raise ValidationError({"preset": f"{self.endpoint} cannot apply decoding controls."})
        if self.decoding() and self.temperature is not None:
            raise ValidationError({"temperature": "Decoding controls have a temperature of their own."})


class Notice(models.Model):
    """Something that happened in a running study and that its researchers should know."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="notices")
    text = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.text
