"""Starts conversations, many at a time."""

import random
from dataclasses import replace
from datetime import datetime, timedelta

from studies.chat import personas
from studies.chat.rules import Rules, fill_prompt
from studies.live.hub import hub
from studies.models import Condition, Conversation, Participant, Scenario, Seat, Stage, Study
from studies.path import stages


class Seating:
    def __init__(self, study: Study, now: datetime) -> None:
        self.study, self.now = study, now
        self.conversations: list[Conversation] = []
        self.seats: list[Seat] = []
        self.rules: dict[int, str] = {}

    def __len__(self) -> int:
        return len(self.conversations)

    def add(
        self, condition: Condition, scenario: Scenario | None, people: list[Participant], rng: random.Random
    ) -> None:
        """Seat one participant with a bot, or two with each other."""
        study, with_bot = self.study, len(people) == 1
        if condition.pk not in self.rules:
            rules = Rules.of(study, condition)
            if people[0].simulated:  # no blind to keep, and a rehearsal should be quick
                rules = replace(rules, pause_seconds=0, typing_speed=0)
            self.rules[condition.pk] = rules.keep()
        conversation = Conversation(
            study=study,
            condition=condition,
            scenario=scenario,
            simulated=people[0].simulated,
            rules_id=self.rules[condition.pk],
            started_at=self.now,
            turn_since=self.now,
            due_at=self.now + timedelta(seconds=study.message_seconds),
        )
        # The lead is drawn by lot, since it would otherwise be whoever waited longest.
        seats = [self._seat_of(person) for person in rng.sample(people, len(people))]
        if with_bot:
            seats.append(Seat(persona=personas.draw_unlike(study.deck, [seats[0].persona], rng)))
        lead, partner = seats
        if scenario:
            lead.brief, partner.brief = scenario.lead_brief, scenario.partner_brief
        lead.side = {Study.Opener.LEAD: 0, Study.Opener.PARTNER: 1}.get(
            Study.Opener(study.opener), rng.randrange(2)
        )
        partner.side = 1 - lead.side
        # A bot never leads a scenario, so a person who leads one is no like-for-like human baseline.
        lead.evaluated, partner.evaluated = not (with_bot or scenario), True
        for seat in seats:
            seat.conversation = conversation
            if seat.persona and (seat is partner or not with_bot):
                seat.distractor = personas.draw_unlike(study.deck, [lead.persona, partner.persona], rng)
        if with_bot:
            conversation.prompt = fill_prompt(
                condition.prompt, partner.persona, partner.brief, study.max_words
            )
            conversation.bot_to_reply = partner.side == 0
        self.conversations.append(conversation)
        self.seats += seats

    def _seat_of(self, person: Participant) -> Seat:
        waited = (self.now - (person.stage_since or self.now)).total_seconds()
        return Seat(
            participant=person,
            occupied=True,
            persona=person.persona,
            position=person.completed,
            waited_seconds=waited,
        )

    def save(self) -> None:
        Conversation.objects.bulk_create(self.conversations)
        Seat.objects.bulk_create(self.seats)
        for seat in self.seats:
            if seat.participant:
                stages.move(seat.participant, Stage.CHAT, None, seat=seat)
        if any(conversation.bot_to_reply for conversation in self.conversations):
            hub.announce([], bot_turn=True)
