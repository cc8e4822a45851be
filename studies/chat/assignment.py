"""Which condition and scenario come next: the least used, with ties broken by the study's seed."""

import math
import random
from collections import Counter

from django.db.models import Count

from studies.models import Condition, Participant, Scenario, Seat, Study


def _live_conditions(study: Study) -> list[Condition]:
    return [
        condition
        for condition in study.conditions.select_related("endpoint").exclude(
            partner=Condition.Partner.IMPORTED
        )
        if condition.wanted
    ]


def _most_meetings(study: Study, conditions: int) -> int:
    return math.ceil(study.per_participant / max(1, conditions))


def free_seats(study: Study) -> list[int]:
    """In each live condition."""
    taken = dict(study.counted_conversations().values_list("condition").annotate(Count("pk")))
    return [
        0 if condition.paused else max(0, condition.wanted - taken.get(condition.pk, 0)) * condition.people
        for condition in _live_conditions(study)
    ]


def people_needed(study: Study, seats: list[int]) -> int:
    """To fill these free seats, given that nobody meets one condition again and again."""
    scarcest = max(seats, default=0) / _most_meetings(study, len(seats))
    return math.ceil(max(sum(seats) / study.per_participant, scarcest))


class Tally:
    """The counts behind one pass through a study's lobby, kept up to date as people are seated."""

    def __init__(self, study: Study, waiting: list[Participant]) -> None:
        self.simulated = waiting[0].simulated
        self.conditions = _live_conditions(study)
        self.scenarios = list(study.scenarios.all())
        self.most_meetings = _most_meetings(study, len(self.conditions))
        counted = study.counted_conversations(self.simulated)
        self.total: Counter[int] = Counter()
        self.by_scenario: Counter[tuple[int, int | None]] = Counter()
        for condition, scenario, count in counted.values_list("condition", "scenario").annotate(Count("pk")):
            self.total[condition] += count
            self.by_scenario[condition, scenario] += count
        positions = counted.filter(seats__participant__isnull=False).values_list(
            "condition", "seats__position"
        )
        self.by_position = Counter(
            {(condition, position): count for condition, position, count in positions.annotate(Count("pk"))}
        )
        earlier = Seat.objects.filter(
            participant__in=[participant.pk for participant in waiting if participant.completed]
        )
        self.met: Counter[tuple[int | None, int]] = Counter()
        self.played: Counter[tuple[int | None, int | None]] = Counter()
        for participant, condition, scenario in earlier.values_list(
            "participant", "conversation__condition", "conversation__scenario"
        ):
            self.met[participant, condition] += 1
            self.played[participant, scenario] += 1

    def admits(self, participant: Participant, condition: Condition) -> bool:
        has_room = self.simulated or self.total[condition.pk] < condition.wanted
        return has_room and self.met[participant.pk, condition.pk] < self.most_meetings

    def ranked(self, participant: Participant, rng: random.Random, can_pair: bool) -> list[Condition]:
        """The conditions that have room for this participant, most needed first."""

        def need(condition: Condition) -> tuple[int, float, bool, float]:
            # Counting each position in the order as well keeps a condition from always coming first.
            at_position = self.by_position[condition.pk, participant.completed] / condition.people
            load = (self.total[condition.pk] + at_position) / condition.wanted
            # Pairs are scarce: in a tie, use one if it is here, and make nobody wait for one if it is not.
            inconvenient = (condition.partner == Condition.Partner.HUMAN) != can_pair
            return self.met[participant.pk, condition.pk], load, inconvenient, rng.random()

        return sorted(
            (condition for condition in self.conditions if self.admits(participant, condition)), key=need
        )

    def take(self, condition: Condition, people: list[Participant], rng: random.Random) -> Scenario | None:
        """Count a new conversation, and choose its scenario."""

        def need(scenario: Scenario) -> tuple[int, int, int, float]:
            played = sum(self.played[person.pk, scenario.pk] for person in people)
            overall = sum(self.by_scenario[other.pk, scenario.pk] for other in self.conditions)
            return played, self.by_scenario[condition.pk, scenario.pk], overall, rng.random()

        scenario = min(self.scenarios, key=need, default=None)
        self.total[condition.pk] += 1
        self.by_scenario[condition.pk, scenario.pk if scenario else None] += 1
        self.by_position.update((condition.pk, person.completed) for person in people)
        return scenario
