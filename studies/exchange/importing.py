"""Adding conversations from elsewhere to a study: all of them or none, and each only once."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from django.db import connection
from django.db.models import Max
from django.utils import timezone

from analysis import paper_logs
from analysis.settings import System
from studies.design.amendments import amending
from studies.errors import Refusal
from studies.exchange.database import insert
from studies.exchange.readers.chats import Chat, Contents
from studies.judging.planning import add_pairs
from studies.models import (
    Condition,
    Conversation,
    Message,
    Outcome,
    Participant,
    Question,
    Questionnaire,
    Rating,
    Seat,
    Sheet,
    Snapshot,
    Stage,
    Study,
)
from studies.models.participant import new_key
from studies.questionnaires.presets import PRESETS


@dataclass(frozen=True)
class Imported:
    conversations: Counter[str]  # by system
    ratings: int
    pairs: int
    known: int

    def __str__(self) -> str:
        names = list(self.conversations)
        systems = ", ".join(names) if len(names) <= 5 else f"{len(names)} systems"
        added = [f"{self.conversations.total():,} conversations ({systems})"] if names else []
        added += [f"{n:,} {what}" for n, what in ((self.ratings, "ratings"), (self.pairs, "pairs")) if n]
        skipped = f" Skipped {self.known:,} conversations that were already there." if self.known else ""
        return f"Imported {' and '.join(added) or 'nothing'}.{skipped}"


def store(study: Study, contents: Contents, author: str = "") -> Imported:
    with amending(study, author, "Imported conversations"):
        present = set(study.conversations.exclude(import_key="").values_list("import_key", flat=True))
        gone = study.participants.filter(imported=True).exclude(withdrawn_at=None)
        withdrawn = set(gone.values_list("worker_id", flat=True))
        chats = [
            chat
            for key, chat in contents.chats.items()
            if key not in present and withdrawn.isdisjoint([chat.rater, chat.partner])
        ]
        conversations = _add_conversations(study, chats)
        people = _add_people(study, chats)
        _add_seats_and_messages(chats, conversations, people)
        evaluated = Seat.objects.filter(conversation__study=study, evaluated=True)
        seats = dict(evaluated.values_list("conversation__import_key", "pk"))
        ratings = _add_ratings(study, [chat for chat in chats if chat.scores], seats, people)
        pairs = _add_pairs(study, contents, seats)
    known = len(contents.chats) - len(chats) + contents.repeats
    return Imported(Counter(chat.system for chat in chats), ratings, pairs, known)


def _conditions(study: Study, chats: list[Chat]) -> dict[str, int]:
    conditions = {condition.name: condition for condition in study.conditions.all()}
    first = {chat.system: chat for chat in reversed(chats)}
    for name in dict.fromkeys([*(n for n in paper_logs.SYSTEMS if n in first), *(c.system for c in chats)]):
        if name not in conditions:
            known = paper_logs.SYSTEMS.get(name) or System()
            conditions[name] = study.conditions.create(
                name=name,
                partner=Condition.Partner.IMPORTED,
                prompt="",
                family=known.family,
                level=known.level,
            )
        elif conditions[name].partner != Condition.Partner.IMPORTED:
            raise Refusal(
                f"{first[name].where}: “{name}” is a live condition of this study."
                " Import under another system name (--system), or into another study."
            )
    return {name: condition.pk for name, condition in conditions.items()}


def _scenarios(study: Study, chats: list[Chat]) -> dict[str, int]:
    scenarios = dict(study.scenarios.values_list("name", "pk"))
    live = study.conditions.exclude(partner=Condition.Partner.IMPORTED).exists()
    for chat in chats:
        if chat.scenario and chat.scenario not in scenarios:
            if live:  # its participants would be dealt the new scenario
                raise Refusal(f"{chat.where}: this study has live chats, and no scenario “{chat.scenario}”.")
            scenarios[chat.scenario] = study.scenarios.create(name=chat.scenario).pk
    return scenarios


def _add_conversations(study: Study, chats: list[Chat]) -> dict[str, int]:
    conditions, scenarios, now = _conditions(study, chats), _scenarios(study, chats), timezone.now()

    def times(chat: Chat) -> list[str | None]:
        start = datetime.fromtimestamp(chat.started, UTC) if chat.started else now
        end = start + timedelta(seconds=chat.seconds) if chat.seconds else None
        return [connection.ops.adapt_datetimefield_value(moment) for moment in (start, end)]

    insert(
        Conversation,
        "import_key condition scenario prompt length started_at ended_at",
        (
            (c.key, conditions[c.system], scenarios.get(c.scenario), c.prompt, len(c.turns), *times(c))
            for c in chats
        ),
        study=study,
        state=Conversation.State.COMPLETE,
        end_reason=Outcome.FINISHED,
    )
    return dict(study.conversations.values_list("import_key", "pk"))


def _add_people(study: Study, chats: list[Chat]) -> dict[str, int]:
    imported = study.participants.filter(imported=True).values_list("worker_id", "pk")
    names = {name for chat in chats for name in (chat.rater, chat.partner) if name} - dict(imported).keys()
    last = study.participants.aggregate(last=Max("number"))["last"] or 0
    insert(
        Participant,
        "number worker_id key",
        ((number, name, new_key()) for number, name in enumerate(sorted(names), last + 1)),
        study=study,
        imported=True,
        submission_id="imported",
        completion_code="",
        stage=Stage.DONE,
        outcome=Outcome.FINISHED,
        joined_at=timezone.now(),
    )
    return dict(imported.all())


def _add_seats_and_messages(chats: list[Chat], conversations: dict[str, int], people: dict[str, int]) -> None:
    insert(
        Seat,
        "conversation side evaluated participant persona",
        (
            (conversations[chat.key], int(own != chat.turns[0][0]), own, people.get(person), persona)
            for chat in chats
            for own, person, persona in (
                (True, chat.partner, chat.persona),
                (False, chat.rater, chat.other_persona),
            )
        ),
    )
    insert(
        Message,
        "conversation sequence side raw text served_model",
        (
            (conversations[chat.key], at, int(own != chat.turns[0][0]), text, text, chat.model if own else "")
            for chat in chats
            for at, (own, text) in enumerate(chat.turns)
        ),
    )


def _add_ratings(study: Study, rated: list[Chat], seats: dict[str, int], people: dict[str, int]) -> int:
    if not rated:
        return 0
    questions = [Question(**fields) for fields in PRESETS["see2019"].questions]
    labels: dict[tuple[str, float], str] = {
        (question.key, score): label
        for question in questions
        for score, label in enumerate(question.labels, question.low)
    }
    insert(
        Sheet,
        "participant seat",
        ((people[chat.rater], seats[chat.key]) for chat in rated),
        questionnaire=Questionnaire.RATING,
        wording_id=Snapshot.keep([question.wording() for question in questions]),
        submitted_at=timezone.now(),
    )
    imported = Sheet.objects.filter(participant__study=study, participant__imported=True)
    sheets = dict(imported.values_list("seat", "pk"))
    insert(
        Rating,
        "sheet question score text",
        (
            (sheets[seats[chat.key]], key, score, labels.get((key, score), ""))
            for chat in rated
            for key, score in chat.scores.items()
        ),
    )
    return sum(len(chat.scores) for chat in rated)


def _add_pairs(study: Study, contents: Contents, seats: dict[str, int]) -> int:
    if not contents.pairs:
        return 0
    sides = [(seats[pair.a.key], seats[pair.b.key], pair.correct) for pair in contents.pairs]
    return add_pairs(study, [(a, b, {"a": a, "b": b}.get(correct)) for a, b, correct in sides])
