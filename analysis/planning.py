"""How many participants detect a given difference between two systems, and at what cost."""

from bisect import bisect_left
from dataclasses import dataclass
from math import inf, isfinite, sqrt
from typing import TYPE_CHECKING

from scipy.special import ndtr, stdtrit

from analysis.errors import InputError
from analysis.paper_logs import QUESTIONS
from analysis.settings import Scale

if TYPE_CHECKING:
    import pandas as pd

    from analysis.calibration import Calibration

MAX_PARTICIPANTS = 1_000_000
# The sd of noise with taste, and of leniency, that the hierarchical method finds in See et al.'s ratings.
PAPER_SD = {
    "avoid_rep": (0.38, 0.17),
    "enjoy": (0.76, 0.59),
    "fluency": (0.63, 0.34),
    "turing": (0.81, 0.52),
    "inquisitive": (0.57, 0.36),
    "interest": (0.74, 0.53),
    "listen": (0.66, 0.39),
    "make_sense": (0.59, 0.23),
    "persona_guess": (0.37, 0.06),
}
TASTE_SHARE = 0.1  # of the noise, assumed unless a pilot's raters met systems twice


@dataclass(frozen=True)
class Plan:
    participants: int
    conversations: int
    per_system: int
    power: float
    cost: float | None
    summary: str


@dataclass(frozen=True)
class Variances:
    leniency: float
    taste: float  # a rater's liking for one system, which more chats with it do not average out
    noise: float

    def of_difference(self, systems: int, per_participant: int) -> float:
        """Times one over the number of participants, in a balanced incomplete block design."""
        met = min(per_participant, systems)
        times, extra = divmod(per_participant, met)
        cell = met / sum(1 / (self.taste + self.noise / (times + (i < extra))) for i in range(met))
        within_raters = systems * (met - 1) / (met * (systems - 1))
        lost = met * self.leniency / (cell + met * self.leniency)
        return 2 * cell * systems / met / (1 - (1 - within_raters) * lost)


def plan(
    difference: float,
    *,
    systems: int = 2,
    per_participant: int | None = None,
    scale: Scale | None = None,
    question: str | None = None,
    pilot: "pd.DataFrame | Calibration | None" = None,
    power: float = 0.8,
    comparisons: int = 1,
    pay: float | None = None,
    fee: float = 0.0,
) -> Plan:
    """Plan a study in which each participant rates `per_participant` chats, spread evenly over systems.

    `difference` is in points. Variances come from `pilot`, else from See et al.'s study, stretched to
    `scale`. `pay` is per conversation, and `fee` the platform's share on top of it, such as 0.2.
    """
    chats = min(systems, 5) if per_participant is None else per_participant
    for name, fine in {
        "The difference must be above 0": 0 < difference < inf,
        "There must be 2 to 1,000 systems": 2 <= systems <= 1000,
        "A participant needs at least one conversation": chats >= 1,
        "Power must lie between 0.05 and 1": 0.05 < power < 1,
        "There must be at least one comparison": comparisons >= 1,
        "Pay and fee cannot be negative": 0 <= (pay or 0) < inf and 0 <= fee < inf,
    }.items():
        if not fine:
            raise InputError(f"{name}.")
    variances, scale, source = _from_paper(question, scale) if pilot is None else _from_pilot(pilot, question)
    if difference > scale.span:
        raise InputError(f"No difference of {difference:g} fits a scale of {scale.low:g} to {scale.high:g}.")
    variance = variances.of_difference(systems, chats)

    def power_of(participants: int) -> float:
        dof = max(participants * max(min(chats, systems) - 1, 1) - systems + 1, 1)
        critical = stdtrit(dof, 1 - 0.025 / comparisons)
        shift = difference / sqrt(variance / participants)
        return float(ndtr((shift - critical * (1 - 0.25 / dof)) / sqrt(1 + critical**2 / dof / 2)))

    fewest = max(3, -(-2 * systems // chats))
    participants = bisect_left(range(MAX_PARTICIPANTS), power, lo=fewest, key=power_of)
    if participants == MAX_PARTICIPANTS:
        raise InputError(f"A difference of {difference:g} would take over a million participants.")
    conversations, reached = participants * chats, power_of(participants)
    per_system = -(-conversations // systems)
    cost = None if pay is None else round(conversations * pay * (1 + fee), 2)
    summary = (
        f"{participants:,} participants who rate {chats} each ({conversations:,} conversations,"
        f" {per_system:,} per system) detect a difference of {difference:g} on a scale of {scale.low:g} to"
        f" {scale.high:g} with {reached:.0%} power at the 5% level"
        + (f", corrected for {comparisons:,} comparisons" if comparisons > 1 else "")
        + (f", at a cost of {cost:,.2f}" if cost is not None else "")
        + f". Variances come from {source}; dropouts and exclusions come on top."
    )
    return Plan(participants, conversations, per_system, reached, cost, summary)


def _from_paper(question: str | None, scale: Scale | None) -> tuple[Variances, Scale, str]:
    if question is not None and question not in PAPER_SD and scale is None:
        raise InputError(f"Give a pilot, a scale, or one of the paper's questions: {', '.join(PAPER_SD)}.")
    if question not in PAPER_SD:
        question = "enjoy"
    assert question
    own = QUESTIONS[question].scale
    assert own
    scale = scale or own
    noise, leniency = ((sd * scale.span / own.span) ** 2 for sd in PAPER_SD[question])
    if scale.span == 1 != own.span:  # yes or no: the most that such answers can vary
        noise, leniency = (0.25 * part / (noise + leniency) for part in (noise, leniency))
    variances = Variances(leniency, TASTE_SHARE * noise, (1 - TASTE_SHARE) * noise)
    return variances, scale, f"the question {question!r} of See et al. (2019)"


def _from_pilot(pilot: "pd.DataFrame | Calibration", question: str | None) -> tuple[Variances, Scale, str]:
    from analysis.calibration import Calibration, calibrate

    if not isinstance(pilot, Calibration):
        pilot = calibrate(pilot, "hierarchical")
    elif pilot.settings.method != "hierarchical":
        pilot = calibrate(pilot.source, "hierarchical", settings=pilot.settings)
    names = list(pilot.scores["question"].unique())
    if question is None and len(names) == 1:
        question = names[0]
    if question is None or question not in names:
        raise InputError(f"Name one of the pilot's questions: {', '.join(names)}.")
    if (faults := pilot.scores.loc[pilot.scores["question"] == question, "note"]).ne("").all():
        raise InputError(f"The pilot cannot tell how answers vary: {faults.iloc[0]}.")
    found = pilot.diagnostics.set_index("question").loc[question] ** 2
    noise, taste = found["noise_sd"] + found.fillna(0)["conversation_sd"], found["taste_sd"]
    if not isfinite(taste):
        noise, taste = (1 - TASTE_SHARE) * noise, TASTE_SHARE * noise
    scale = pilot.settings.questions[question].scale
    assert scale
    source = f"the pilot's {pilot.ratings['rater'].nunique():,} raters on {question!r}"
    return Variances(found["leniency_sd"], taste, noise), scale, source
