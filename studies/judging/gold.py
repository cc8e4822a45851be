"""Gold pairs, and the one rule on them."""

import math
import random

from django.db.models import Q, QuerySet

from studies.judging.records import deciding_question
from studies.models import Participant, Rating, Study
from studies.models.judging import Item, JudgingDesign


def items(design: JudgingDesign) -> QuerySet[Item]:
    drawn = Q(first_system=design.gold_better, second_system=design.gold_worse)
    return design.study.items.filter(Q(imported=True) | drawn, gold=True)


def per_judge(design: JudgingDesign) -> int:
    if design.study.kind != Study.Kind.COMPARISON or not items(design).exists():
        return 0
    return min(design.gold_per_judge, design.study.per_participant - 1)


def turns(participant: Participant, count: int) -> list[int]:
    """Which tasks are gold: early ones, to stop a careless judge soon, but not always the first."""
    study = participant.study
    rng = random.Random(f"{study.seed}:{participant.number}:gold")
    return rng.sample(range(max(count, math.ceil(study.per_participant / 2))), count)


def mistakes(participant: Participant) -> int:
    """Gold pairs on which they did not prefer the better speaker. A tie is a mistake."""
    answers = Rating.objects.filter(sheet__participant=participant, sheet__places__item__gold=True)
    return sum(
        score is None or (score <= 0 if swapped else score >= 0)
        for question, wording, swapped, score in answers.values_list(
            "question", "sheet__wording", "sheet__places__swapped", "score"
        )
        if question == deciding_question(wording)
    )
