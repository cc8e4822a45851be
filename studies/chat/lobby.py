"""Seats the people who are ready and connected. The wait is the same whoever the partner will be."""

import math
import random
from datetime import datetime

from django.utils import timezone

from studies.chat import personas
from studies.chat.assignment import Tally
from studies.chat.seating import Seating
from studies.models import Condition, Outcome, Participant, Seat, Stage, Study
from studies.path import progress

HUMAN = Condition.Partner.HUMAN
REHEARSAL_PATIENCE = 10  # seconds that a simulated participant waits for another
MAX_SEATINGS = 100  # in one pass, so that a rush of arrivals stalls no chat


def occupied_studies() -> list[int]:
    return list(Participant.objects.filter(stage=Stage.LOBBY).values_list("study", flat=True).distinct())


def match(study_id: int) -> None:
    study, now = Study.objects.get(pk=study_id), timezone.now()
    present = study.participants.filter(stage=Stage.LOBBY, process__isnull=False).order_by(
        "stage_since", "pk"
    )
    ready = [
        participant
        for participant in present
        if _waited(participant, now) >= study.lobby_seconds * (1 + _rng(participant, "hold").random())
    ]
    for simulated in (False, True):
        if waiting := [participant for participant in ready if participant.simulated == simulated]:
            _Pass(study, waiting, now).run()


def _waited(participant: Participant, now: datetime) -> float:
    return (now - (participant.stage_since or now)).total_seconds()


def _rng(participant: Participant, purpose: str) -> random.Random:
    return random.Random(f"{participant.study.seed}:{participant.number}:{participant.completed}:{purpose}")


class _Pass:
    def __init__(self, study: Study, waiting: list[Participant], now: datetime) -> None:
        self.study, self.waiting, self.now = study, waiting, now
        self.tally = Tally(study, waiting)
        self.patience = min(study.pairing_seconds, REHEARSAL_PATIENCE if self.tally.simulated else math.inf)
        self.seating = Seating(study, now)
        self.human_waits = self._recent_human_waits()

    def run(self) -> None:
        while self.waiting and len(self.seating) < MAX_SEATINGS:
            self._place(self.waiting.pop(0))
        self.seating.save()

    def _recent_human_waits(self) -> list[float]:
        paired = [
            condition.pk
            for condition in self.tally.conditions
            if condition.partner == HUMAN and not condition.paused
        ]
        seats = Seat.objects.filter(
            conversation__condition__in=paired, conversation__simulated=self.tally.simulated
        )
        return list(seats.order_by("-conversation").values_list("waited_seconds", flat=True)[:20])

    def _partner_for(
        self, participant: Participant, condition: Condition | None = None
    ) -> Participant | None:
        for other in self.waiting:
            if (condition is None or self.tally.admits(other, condition)) and not personas.alike(
                participant.persona, other.persona
            ):
                return other
        return None

    def _place(self, participant: Participant) -> None:
        rng, waited = _rng(participant, "seat"), _waited(participant, self.now)
        ranked = self.tally.ranked(participant, rng, can_pair=self._partner_for(participant) is not None)
        if not ranked:
            progress.run_out(participant)
            return
        for condition in ranked:
            if condition.paused:
                continue
            if condition.partner != HUMAN:
                # Wait as long as people lately waited for each other, or a long wait would mean "human".
                if waited >= min(rng.choice(self.human_waits or [0]), self.patience):
                    self._seat(condition, [participant], rng)
                return
            if partner := self._partner_for(participant, condition):
                self.waiting.remove(partner)
                self._seat(condition, [participant, partner], rng)
                return
            if waited < self.patience:
                return
            if self.study.unpaired == Study.Unpaired.EXIT:
                break
        progress.finish(participant, Outcome.NO_PARTNER)

    def _seat(self, condition: Condition, people: list[Participant], rng: random.Random) -> None:
        self.seating.add(condition, self.tally.take(condition, people, rng), people, rng)
