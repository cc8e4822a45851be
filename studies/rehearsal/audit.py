"""Holds what simulated participants were shown, and were told was stored, against the record."""

from collections import Counter
from dataclasses import dataclass, field

from studies.chat import rooms
from studies.models import Participant, Stage
from studies.path import tokens
from studies.questionnaires.sheets import read_answers
from studies.rehearsal.actor import Actor


@dataclass
class Counts:
    participants: int = 0
    outcomes: Counter[str] = field(default_factory=Counter)
    messages: int = 0
    ratings: int = 0
    reconnects: int = 0
    lost: int = 0
    doubled: int = 0
    problems: Counter[str] = field(default_factory=Counter)

    @property
    def ok(self) -> bool:
        return not (self.lost or self.doubled or self.problems)

    def __str__(self) -> str:
        outcomes = ", ".join(
            f"{count} {outcome.replace('_', ' ')}" for outcome, count in self.outcomes.most_common()
        )
        problems = "".join(f"{problem} ({count}×)\n" for problem, count in self.problems.items())
        return (
            f"{problems}{self.participants} participants ({outcomes or 'none ended'}), "
            f"{self.messages} messages, {self.ratings} ratings, "
            f"{self.reconnects} reconnects, {self.lost} lost, {self.doubled} doubled"
        )


def audit(actors: list[Actor]) -> Counts:
    counts = Counts(len(actors), reconnects=sum(actor.reconnects for actor in actors))
    counts.problems.update(actor.problem for actor in actors if actor.problem)
    conversations: dict[int, int] = {}
    for actor in actors:
        if actor.visitor.token:
            participant = tokens.participant_for(actor.visitor.token)
            if participant.stage == Stage.DONE:
                counts.outcomes[participant.outcome] += 1
            conversations |= _check_messages(actor, participant, counts)
            _check_ratings(actor, participant, counts)
    counts.messages = sum(conversations.values())
    return counts


def _check_messages(actor: Actor, participant: Participant, counts: Counts) -> dict[int, int]:
    seats = list(participant.seats.order_by("pk").prefetch_related("conversation__messages"))
    chats = [shown for _, shown in sorted(actor.chats.items())]
    counts.lost += sum(len(shown) for shown in chats[len(seats) :])
    for seat, shown in zip(seats, chats, strict=False):
        stored = [rooms.view_of(message, seat.side) for message in seat.conversation.messages.all()]
        kept = {(view["sequence"], view["text"]) for view in stored}
        counts.lost += sum((sequence, view["text"]) not in kept for sequence, view in shown.items())
        own = [view["id"] for view in stored if view["mine"]]
        counts.doubled += len(own) - len(set(own))
        # Either side speaking twice in a row would be a reply that was stored twice.
        counts.doubled += sum(view["mine"] != (view["sequence"] % 2 == seat.side) for view in stored)
    return {seat.conversation_id: len(seat.conversation.messages.all()) for seat in seats}


def _check_ratings(actor: Actor, participant: Participant, counts: Counts) -> None:
    sheets = list(participant.sheets.exclude(submitted_at=None).order_by("pk").prefetch_related("ratings"))
    sent = [answers for _, answers in sorted(actor.sheets.items())]
    # Only the last sheet can have been overtaken, by an exit other than finishing.
    unconfirmed = participant.outcome != "finished"
    counts.lost += sum(len(answers) for answers in sent[len(sheets) : len(sent) - unconfirmed])
    counts.doubled += sum(len(sheet.ratings.all()) for sheet in sheets[len(sent) :])
    for sheet, answers in zip(sheets, sent, strict=False):
        expected, stored = (
            Counter((rating.question, rating.message_id, rating.score, rating.text) for rating in ratings)
            for ratings in (read_answers(sheet, answers), sheet.ratings.all())
        )
        counts.ratings += stored.total()
        counts.lost += (expected - stored).total()
        counts.doubled += (stored - expected).total()
