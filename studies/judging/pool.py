"""The conversations that a study may show its judges, and what its design makes of them."""

import math
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, zip_longest
from typing import NamedTuple

from django.db.models import Q, QuerySet

from studies.models import Conversation, Outcome, Seat, Study
from studies.models.judging import VERSUS, Continuation, JudgingDesign

Pairing = JudgingDesign.Pairing


class Candidate(NamedTuple):
    """Fields of an Item."""

    first_id: int
    second_id: int | None = None
    continuation_id: int | None = None
    scenario: str = ""


@dataclass
class Matchup:
    """Two systems to compare, or one to annotate."""

    first: str
    second: str
    candidates: Iterator[Candidate]  # all different, in an order that uses the conversations evenly
    covering: int  # how many of them it takes to show every conversation

    def __str__(self) -> str:
        return VERSUS.join(filter(None, [self.first, self.second]))


def finished(study_ids: Iterable[int | None]) -> QuerySet[Conversation]:
    return Conversation.objects.filter(
        study__in=study_ids, simulated=False, state=Conversation.State.COMPLETE
    )


class Pool:
    def __init__(self, design: JudgingDesign) -> None:
        self.design, self.study = design, design.study

    @cached_property
    def speakers(self) -> dict[str, list[tuple[int, str]]]:
        """Each system's seats, one a conversation, with their scenarios."""
        studies = [self.study.pk, self.design.source_id]
        barred = Seat.objects.filter(
            Q(participant__withdrawn_at__isnull=False) | Q(participant__outcome=Outcome.REPORTED),
            participant__study__in=studies,
        )
        conversations = finished(studies).exclude(pk__in=barred.values("conversation"))
        rows = Seat.objects.filter(evaluated=True, conversation__in=conversations).values_list(
            "conversation", "pk", "conversation__condition__name", "conversation__scenario__name"
        )
        speakers = defaultdict(list)
        # Where both sides stand for the system, one is enough: the one seated as a bot would be.
        for _, seat, system, scenario in {row[0]: row for row in rows.order_by("pk")}.values():
            speakers[system].append((seat, scenario or ""))
        return dict(speakers)

    @property
    def systems(self) -> list[str]:
        return self.design.chosen_systems or sorted(self.speakers)

    def matchups(self) -> list[Matchup]:
        design = self.design
        if self.study.kind == Study.Kind.ANNOTATION:
            return [
                self._listed(system, "", [Candidate(seat, scenario=name) for seat, name in self._of(system)])
                for system in self.systems
            ]
        if design.pairing == Pairing.IMPORTED:
            return self._imported()
        if design.pairing == Pairing.CONTINUED:
            return [self._continued(bot) for bot in self.bots if bot != design.gold_worse]
        pairs: Iterable[tuple[str, ...]] = combinations(self.systems, 2)
        if design.pairing == Pairing.BASELINE:
            pairs = [(system, design.baseline) for system in self.systems if system != design.baseline]
        elif design.pairing == Pairing.LISTED:
            pairs = design.listed_pairs
        return [self._crossed(*pair) for pair in sorted({tuple(sorted(pair)) for pair in pairs})]

    def gold(self) -> Matchup:
        if self.design.pairing == Pairing.CONTINUED:
            return self._continued(self.design.gold_worse)
        return self._crossed(self.design.gold_better, self.design.gold_worse)

    @property
    def bots(self) -> list[str]:
        return list(self.study.conditions.filter(partner="bot").values_list("name", flat=True))

    def rng(self, *purpose: object) -> random.Random:
        return random.Random(f"{self.study.seed}:{purpose}")

    def _of(self, system: str) -> list[tuple[int, str]]:
        return self.speakers.get(system, [])

    def _listed(self, first: str, second: str, candidates: list[Candidate]) -> Matchup:
        self.rng(first, second).shuffle(candidates)
        return Matchup(first, second, iter(candidates), len(candidates))

    def _imported(self) -> list[Matchup]:
        grouped = defaultdict(list)
        items = self.study.items.filter(imported=True, gold=False).order_by("pk")
        for first, second, *fields in items.values_list("first_system", "second_system", *Candidate._fields):
            grouped[first, second].append(Candidate(*fields))
        return [self._listed(*systems, candidates) for systems, candidates in grouped.items()]

    def _continued(self, bot: str) -> Matchup:
        scenarios = dict(self._of(self.design.baseline))
        replies = Continuation.objects.filter(condition__study=self.study, condition__name=bot).order_by("pk")
        candidates = [
            Candidate(seat, seat, pk, scenarios[seat])
            for pk, seat in replies.values_list("pk", "seat")
            if seat in scenarios
        ]
        return self._listed(self.design.baseline, bot, candidates)

    @cached_property
    def _strata(self) -> dict[str, dict[str, list[tuple[int, str]]]]:
        strata: dict[str, dict[str, list[tuple[int, str]]]] = defaultdict(lambda: defaultdict(list))
        for system, speakers in self.speakers.items():
            for speaker in self.rng("order", system).sample(speakers, len(speakers)):
                strata[system][speaker[1] if self.design.match_scenario else ""].append(speaker)
        return strata

    def _crossed(self, first: str, second: str) -> Matchup:
        rng, ones, others = self.rng(first, second), self._strata[first], self._strata[second]
        shared = sorted(ones.keys() & others.keys())
        rng.shuffle(shared)
        in_turn = zip_longest(*(_cross(ones[name], others[name], rng) for name in shared))
        covering = max((max(len(ones[name]), len(others[name])) for name in shared), default=0)
        covering = sum(min(covering, len(ones[name]) * len(others[name])) for name in shared)
        return Matchup(first, second, (pair for turn in in_turn for pair in turn if pair), covering)


def _cross(
    ones: list[tuple[int, str]], others: list[tuple[int, str]], rng: random.Random
) -> Iterator[Candidate]:
    """Every pair once. Both shuffled lists go round, and one slips a step whenever the pairs would repeat."""
    one_start, other_start = rng.randrange(len(ones)), rng.randrange(len(others))
    period = math.lcm(len(ones), len(others))
    for index in range(len(ones) * len(others)):
        (one, scenario), (other, its) = (
            ones[(one_start + index) % len(ones)],
            others[(other_start + index + index // period) % len(others)],
        )
        yield Candidate(one, other, None, scenario if scenario == its else "")
