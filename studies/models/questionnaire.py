import re
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models

from studies.models.conversation import Message, Seat
from studies.models.participant import Participant
from studies.models.snapshot import Snapshot
from studies.models.study import Study


class Questionnaire(models.TextChoices):
    """Each value is also the stage at which a participant answers it."""

    CHECK = "check", "Comprehension check (two tries)"
    BEFORE = "before", "Once, at the start"
    RATING = "rating", "About each conversation"
    AFTER = "after", "Once, at the end"


# A comparison's answers, from left to right. A score below 0 favours the speaker on the left.
PAIR_OPTIONS = {
    "choice": {-1: "Speaker 1", 1: "Speaker 2"},
    "tie": {-1: "Speaker 1", 0: "About the same", 1: "Speaker 2"},
    "grades": {
        -3: "Definitely Speaker 1",
        -2: "Probably Speaker 1",
        -1: "Slightly Speaker 1",
        0: "About the same",
        1: "Slightly Speaker 2",
        2: "Probably Speaker 2",
        3: "Definitely Speaker 2",
    },
}


class Question(models.Model):
    class Kind(models.TextChoices):
        SCALE = "scale", "Ordered options"
        SLIDER = "slider", "Slider"
        TEXT = "text", "Free text"
        PERSONA = "persona", "Which persona was the partner's?"
        CATEGORY = "category", "Unordered categories"
        MARKS = "marks", "Tick the messages that apply"
        CHOICE = "choice", "Comparison: forced choice"
        TIE = "tie", "Comparison: choice or tie"
        GRADES = "grades", "Comparison: 7 grades"

    class Reason(models.TextChoices):
        NONE = "", "Not asked for"
        OPTIONAL = "optional"
        REQUIRED = "required"

    class When(models.TextChoices):
        IMPERFECT = "imperfect", "If that one did not get its best score"
        BEST = "best", "If that one got its best score"
        SECOND = "second", "Always, as a second category beside that one"

    study = models.ForeignKey(Study, models.CASCADE, related_name="questions")
    questionnaire = models.CharField(
        "asked",
        max_length=20,
        choices=Questionnaire,
        default=Questionnaire.RATING,
        help_text="When it is asked.",
    )
    order = models.PositiveIntegerField(default=0, help_text="Lower numbers come first.")
    key = models.SlugField(max_length=100, help_text="Its name in data files.")
    title = models.CharField(
        max_length=100, blank=True, help_text="Its heading in tables. Participants never see it."
    )
    text = models.TextField(
        help_text="The wording that participants read. After an empty line comes guidance, in smaller type."
    )
    kind = models.CharField(max_length=20, choices=Kind, default=Kind.SCALE, help_text="How it is answered.")
    options = models.TextField(
        blank=True,
        help_text="One a line, from the lowest score up. For a slider, the labels of its two ends. For a "
        "comparison, from Speaker 1 to Speaker 2, or empty. A category may be “Name: its definition”.",
    )
    low = models.IntegerField(
        "lowest score", default=1, help_text="The score of the first option, or a slider's left end."
    )
    high = models.IntegerField("slider's highest score", null=True, blank=True, help_text="For sliders only.")
    best = models.IntegerField(
        "best score", null=True, blank=True, help_text="Leave empty if higher is better."
    )
    correct = models.IntegerField(
        "correct score",
        null=True,
        blank=True,
        help_text="Makes it a comprehension or attention item, which stays out of the score tables.",
    )
    required = models.BooleanField(default=True, help_text="It must be answered.")
    per_message = models.BooleanField(
        default=False, help_text="Ask it about each of the judged speaker's messages."
    )
    reason = models.CharField(
        max_length=20, choices=Reason, blank=True, help_text="Ask why, in the participant's own words."
    )
    follows = models.SlugField(
        max_length=100,
        blank=True,
        db_index=False,
        help_text="For a follow-up, the key of an earlier question.",
    )
    follows_when = models.CharField(
        "follow-up is asked",
        max_length=20,
        choices=When,
        default=When.IMPERFECT,
        help_text="Where it is not asked, each message that it is about gets the lowest score.",
    )

    class Meta:
        ordering = ["order", "pk"]
        constraints = [models.UniqueConstraint(fields=["study", "key"], name="one_question_per_key")]

    def __str__(self) -> str:
        return self.title or self.key

    @property
    def labels(self) -> list[str]:
        return [line.strip() for line in self.options.splitlines() if line.strip()]

    @property
    def bounds(self) -> tuple[int, int] | None:
        """The lowest and highest score, for a question that is scored."""
        if self.kind == self.Kind.SCALE:
            return self.low, self.low + len(self.labels) - 1
        if self.kind == self.Kind.SLIDER and self.high is not None:
            return self.low, self.high
        return (0, 1) if self.kind in (self.Kind.PERSONA, self.Kind.MARKS) else None

    @property
    def heading(self) -> str:
        return self._paragraphs[0]

    @property
    def guidance(self) -> str:
        return "\n\n".join(self._paragraphs[1:])

    @property
    def _paragraphs(self) -> list[str]:
        return re.split(r"\n\s*\n", self.text.strip())

    @property
    def compares(self) -> bool:
        return self.kind in PAIR_OPTIONS

    @property
    def about_messages(self) -> bool:
        return self.per_message or self.kind == self.Kind.MARKS

    def wording(self) -> dict[str, Any]:
        """All that a participant is shown. `Question(**wording)` makes it a question again."""
        skipped = {"id", "study", "order"}
        return {
            field.name: getattr(self, field.name) for field in self._meta.fields if field.name not in skipped
        }

    def meaning(self) -> dict[str, Any]:
        """The part of the wording that answers under one key must share."""
        fields = self.wording() | {"text": self.text.split(), "options": self.labels}
        return {name: value for name, value in fields.items() if name not in ("title", "required", "reason")}

    def clean(self) -> None:
        if self.low is None:
            return
        if self.kind in (self.Kind.SCALE, self.Kind.CATEGORY) and len(self.labels) < 2:
            raise ValidationError({"options": "Give at least two options, one a line."})
        if self.kind == self.Kind.SLIDER and (self.high is None or self.high <= self.low):
            raise ValidationError({"high": "A slider needs a highest score above its lowest."})
        if self.compares and len(self.labels) not in (0, count := len(PAIR_OPTIONS[self.kind])):
            raise ValidationError({"options": f"Give {count} options, or none for the usual ones."})
        whole = self.compares or self.kind == self.Kind.PERSONA
        if (whole or self.about_messages) and self.questionnaire != Questionnaire.RATING:
            raise ValidationError({"questionnaire": "This question can only be asked about a conversation."})
        if self.per_message and (whole or self.kind == self.Kind.MARKS or self.correct is not None):
            raise ValidationError({"per_message": "This question cannot be asked once for each message."})
        if self.compares and not self.required:
            raise ValidationError({"required": "A comparison must be answered. To allow doubt, offer a tie."})
        if self.kind == self.Kind.MARKS and self.correct is not None:
            raise ValidationError({"correct": "Ticked messages cannot be an attention item."})
        if self.follows and (self.compares or self.follows == self.key):
            raise ValidationError({"follows": "This question cannot follow that one."})
        if self.questionnaire == Questionnaire.CHECK and self.correct is None:
            raise ValidationError({"correct": "A comprehension question needs a correct score."})
        for name in ("best", "correct"):
            score = getattr(self, name)
            if score is not None and not (self.bounds and self.bounds[0] <= score <= self.bounds[1]):
                raise ValidationError({name: "No answer to this question has that score."})


class Sheet(models.Model):
    """One questionnaire, handed to one participant."""

    participant = models.ForeignKey(Participant, models.CASCADE, related_name="sheets")
    questionnaire = models.CharField(max_length=20, choices=Questionnaire)
    wording = models.ForeignKey(Snapshot, models.PROTECT, related_name="+")  # a list of Question.wording()
    seat = models.ForeignKey(
        Seat,
        models.CASCADE,
        null=True,
        blank=True,
        related_name="sheets",
        help_text="The partner who is rated. A judge's sheet has a place instead.",
    )
    opened_at = models.DateTimeField(null=True, blank=True)
    submitted_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"Sheet {self.pk}"

    @property
    def questions(self) -> list[Question]:
        return [Question(**wording) for wording in Snapshot.read(self.wording_id)]


class Rating(models.Model):
    sheet = models.ForeignKey(Sheet, models.CASCADE, related_name="ratings")
    question = models.CharField(max_length=100)  # a key in the sheet's wording
    message = models.ForeignKey(Message, models.CASCADE, null=True, blank=True, related_name="ratings")
    score = models.FloatField(null=True, blank=True)
    text = models.TextField(blank=True, help_text="The option chosen, or what was written.")
    reason = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["sheet", "question"], condition=models.Q(message=None), name="one_rating_per_question"
            ),
            models.UniqueConstraint(fields=["sheet", "question", "message"], name="one_rating_per_message"),
        ]

    def __str__(self) -> str:
        return f"{self.question}: {self.text or self.score}"
