"""What judges are shown in comparison and annotation studies."""

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from studies.models.condition import Condition
from studies.models.conversation import Message, Seat
from studies.models.questionnaire import Sheet
from studies.models.snapshot import Snapshot
from studies.models.study import Study

VERSUS = " vs "
FREE = models.Q(sheet=None, counted=True)


def _lines(text: str) -> list[str]:
    return list(dict.fromkeys(line.strip() for line in text.splitlines() if line.strip()))


class JudgingDesign(models.Model):
    """Systems are conditions here or in the source. They go by name, so a design can precede an import."""

    class Pairing(models.TextChoices):
        ALL = "all", "Every system against every other"
        BASELINE = "baseline", "Each system against the baseline"
        LISTED = "listed", "Listed pairs of systems"
        IMPORTED = "imported", "The pairs of an imported pairings file"
        CONTINUED = "continued", "Replies: a person's against each bot's"

    study = models.OneToOneField(Study, models.CASCADE, related_name="judging")
    source = models.ForeignKey(
        Study,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        help_text="A study whose finished conversations are judged, beside any that you import here.",
    )
    systems = models.TextField(blank=True, help_text="The systems to judge. Leave empty for all.")
    pairing = models.CharField(
        max_length=20, choices=Pairing, default=Pairing.ALL, help_text="What is compared with what."
    )
    baseline = models.CharField(
        max_length=200,
        blank=True,
        help_text="What the others are compared with. For replies, the human–human condition to cut.",
    )
    pairs = models.TextField("listed pairs", blank=True, help_text="One a line, as: greedy vs beam")
    match_scenario = models.BooleanField(
        "match on scenario", default=False, help_text="Both conversations of a pair have the same scenario."
    )
    cut_after = models.PositiveIntegerField(
        "cut after (messages)",
        null=True,
        blank=True,
        validators=[MinValueValidator(1)],
        help_text="How much of a conversation the bot reads. Leave empty to vary it at random.",
    )
    votes = models.PositiveIntegerField(
        "judgements wanted",
        default=100,
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(50_000)],
        help_text="For each pair of systems, or each annotated system. Leave empty to go through every "
        "conversation. Dropouts and judges who fail the gold pairs are replaced.",
    )
    overlap = models.PositiveIntegerField(
        "overlap (%)",
        default=20,
        validators=[MaxValueValidator(100)],
        help_text="The share of the judgements that go to what several judges see, to measure agreement.",
    )
    judges = models.PositiveIntegerField(
        "judges in the overlap",
        default=2,
        validators=[MinValueValidator(2), MaxValueValidator(50)],
        help_text="How many judges see each of those.",
    )
    gold_better = models.CharField(
        "gold: better system",
        max_length=200,
        blank=True,
        help_text="Any attentive judge prefers it. In See et al. (2019), the human.",
    )
    gold_worse = models.CharField(
        "gold: worse system", max_length=200, blank=True, help_text="In See et al. (2019), the baseline."
    )
    gold_per_judge = models.PositiveIntegerField(
        "gold pairs per judge", default=1, help_text="They count among each judge's tasks."
    )
    gold_mistakes = models.PositiveIntegerField(
        "gold mistakes allowed",
        default=0,
        help_text="A judge who makes more, on the first comparison question, stops and has no vote counted.",
    )
    planned = models.CharField(max_length=64, blank=True, editable=False)  # what the places were drawn from

    def __str__(self) -> str:
        return f"Judging design of {self.study}"

    @classmethod
    def of(cls, study: Study) -> "JudgingDesign":
        design = cls.objects.filter(study=study).first() or cls()
        design.study = study
        return design

    @property
    def chosen_systems(self) -> list[str]:
        return _lines(self.systems)

    @property
    def listed_pairs(self) -> list[tuple[str, ...]]:
        return [tuple(name.strip() for name in line.split(VERSUS)) for line in _lines(self.pairs)]

    def clean(self) -> None:
        if self.pairing in (self.Pairing.BASELINE, self.Pairing.CONTINUED) and not self.baseline:
            raise ValidationError({"baseline": "This pairing needs a baseline."})
        if self.pairing == self.Pairing.LISTED and not self.listed_pairs:
            raise ValidationError({"pairs": "List at least one pair."})
        for pair in self.listed_pairs:
            if len(pair) != 2 or pair[0] == pair[1]:
                raise ValidationError({"pairs": f"“{VERSUS.join(pair)}” is not two systems, as in: a vs b"})
        if (self.gold_better or self.gold_worse) and len({self.gold_better, self.gold_worse} - {""}) < 2:
            raise ValidationError({"gold_worse": "Gold pairs need a better and a different, worse system."})
        if self.pairing == self.Pairing.CONTINUED and self.gold_better not in ("", self.baseline):
            raise ValidationError(
                {"gold_better": "For replies, this is the baseline, and the worse is a bot."}
            )
        if self.gold_per_judge and (self.gold_mistakes or 0) >= self.gold_per_judge:
            raise ValidationError({"gold_mistakes": "Allow fewer mistakes than there are gold pairs."})


class Continuation(models.Model):
    """What a bot said in place of one message of a human–human conversation."""

    condition = models.ForeignKey(Condition, models.CASCADE, related_name="continuations")
    seat = models.ForeignKey(Seat, models.CASCADE, related_name="+")  # whose part it took
    message = models.ForeignKey(Message, models.CASCADE, related_name="+")
    rules = models.ForeignKey(Snapshot, models.PROTECT, related_name="+")
    prompt = models.TextField(blank=True)
    raw = models.TextField()
    text = models.TextField()
    served_model = models.CharField(max_length=300, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["condition", "seat"], name="one_continuation")]

    def __str__(self) -> str:
        return f"Continuation {self.pk}"


class Item(models.Model):
    """The speaker to annotate, or the two to compare. In a gold pair the first is the better."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="items")
    first = models.ForeignKey(Seat, models.RESTRICT, related_name="+")
    second = models.ForeignKey(Seat, models.RESTRICT, null=True, blank=True, related_name="+")
    continuation = models.ForeignKey(Continuation, models.RESTRICT, null=True, blank=True, related_name="+")
    first_system = models.CharField(max_length=200)
    second_system = models.CharField(max_length=200, blank=True)
    scenario = models.CharField(max_length=200, blank=True)
    gold = models.BooleanField(default=False)
    imported = models.BooleanField(default=False)

    class Meta:
        indexes = [
            models.Index(fields=["study"], condition=models.Q(gold=True), name="gold_items"),
            models.Index(fields=["study"], condition=models.Q(imported=True), name="imported_items"),
        ]

    def __str__(self) -> str:
        return f"Item {self.pk}"


class Place(models.Model):
    """One judgement of an item. Deleting its sheet, as a dropout does, frees it for the next judge."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="places")
    item = models.ForeignKey(Item, models.CASCADE, related_name="places")
    swapped = models.BooleanField(default=False)  # the second speaker is on the left
    position = models.FloatField(default=0)  # from 0 to 1, the order of handing out
    counted = models.BooleanField(default=True)  # false for gold, simulated judges and those screened out
    sheet = models.ForeignKey(
        Sheet, models.SET_NULL, null=True, blank=True, related_name="places", db_index=False
    )
    distractor = models.TextField(blank=True)  # offered beside the speaker's persona

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["sheet"], condition=models.Q(sheet__isnull=False), name="one_place_per_sheet"
            )
        ]
        indexes = [models.Index(fields=["study", "position"], condition=FREE, name="free_places")]

    def __str__(self) -> str:
        return f"Place {self.pk}"
