"""One tidy table for each kind of thing in a study, streamed from the database."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from django.db.models import Case, F, Q, QuerySet, When
from django.db.models.functions import Coalesce

from studies.models import Condition, Message, Participant, Question, Rating, Scenario, Seat, Snapshot, Study
from studies.models.judging import Continuation
from studies.models.recruiting import LedgerEntry
from studies.results.record import Record

Table = tuple[list[str], Iterable[Sequence[Any]]]


def tables(record: Record, disclosed: Iterable[int], worker_ids: bool) -> dict[str, Table]:
    study, (name, columns) = record.study, record.table
    flagged, judged = set(disclosed), record.shown_conversations

    def pseudonym(number: int | None) -> str | None:
        return None if number is None else Participant.pseudonym(number, record.simulated)

    asked = [field.name for field in Question._meta.fields if field.name in Question().wording()]
    ledger = LedgerEntry.objects.filter(
        submission__participant__in=record.participants, kind__in=LedgerEntry.PAY
    )
    used = Q(pk__in=judged.values("rules")) | Q(pk__in=record.participants.values("consent"))
    return {
        "participants": _table(
            record.participants,
            "participant=number imported outcome completed joined_at ended_at withdrawn_at pastes"
            " focus_losses report consent" + " worker_id submission_id completion_code" * worker_ids,
            participant=pseudonym,
        ),
        "conditions": _table(
            Condition.objects.filter(study__in=record.studies),
            "system=name partner endpoint=endpoint__name model preset controls temperature max_tokens prompt"
            " degraded family level",
            controls=json.dumps,
        ),
        "scenarios": _table(
            Scenario.objects.filter(study__in=record.studies), "scenario=name group lead_brief partner_brief"
        ),
        "questions": (
            ["question", *asked],
            ([name, *(getattr(q, field) for field in asked)] for name, q in record.questions.items()),
        ),
        "conversations": _table(
            judged,
            "conversation=pk system=condition__name scenario=scenario__name state end_reason length"
            " started_at ended_at imported=import_key named_model=id settings=rules prompt",
            imported=bool,
            named_model=flagged.__contains__,
        ),
        "seats": _table(
            # A source study numbers its own participants, so its pseudonyms would name other people here.
            Seat.objects.filter(conversation__in=judged).annotate(
                who=Case(When(participant__study=study, then="participant__number"))
            ),
            "conversation side participant=who evaluated persona distractor brief position waited_seconds",
            participant=pseudonym,
        ),
        "messages": _table(
            Message.objects.filter(conversation__in=judged).annotate(number=F("sequence") + 1),
            "conversation message=number side text raw served_model reply_seconds sent_at shown_at",
        ),
        name: (columns, ([row[column] for column in columns] for row in record.rows())),
        "answers": _answers(record),
        "continuations": _table(
            Continuation.objects.filter(condition__study=study).order_by("pk"),
            "conversation=seat__conversation message=message__sequence system=condition__name text raw"
            " served_model prompt",
            message=lambda sequence: sequence + 1,
        ),
        "settings": _table(Snapshot.objects.filter(used), "settings=digest content", content=json.dumps),
        "payments": _table(
            ledger,
            "participant=submission__participant__number kind amount fee currency state created_at",
            participant=pseudonym,
        ),
    }


def _table(rows: QuerySet[Any], spec: str, **converters: Callable[[Any], Any]) -> Table:
    """`spec` lists the columns, each as a field or as `name=look-up`."""
    names = [column.partition("=")[0] for column in spec.split()]
    values = rows.values_list(*(column.rpartition("=")[2] for column in spec.split()))
    steps = [(names.index(name), convert) for name, convert in converters.items()]

    def converted() -> Iterator[list[Any]]:
        for row in map(list, (values if rows.ordered else values.order_by("pk")).iterator()):
            for at, convert in steps:
                row[at] = convert(row[at])
            yield row

    return names, converted()


def _answers(record: Record) -> Table:
    """Every answer as it was stored, except a chat's scores and labels, which are its `ratings`."""
    answers = Rating.objects.filter(sheet__in=record.sheets)
    if record.study.kind == Study.Kind.CHAT:
        written = ~Q(sheet__seat__evaluated=True)
        for (wording, key), name in record.names.items():
            if record.questions[name].kind == Question.Kind.TEXT:
                written |= Q(sheet__wording=wording, question=key)
        answers = answers.filter(written)
    columns, rows = _table(
        answers.annotate(
            about=Coalesce("sheet__seat__conversation", "sheet__places__item__first__conversation"),
            number=F("message__sequence") + 1,
        ),
        "wording=sheet__wording question participant=sheet__participant__number"
        " questionnaire=sheet__questionnaire item=sheet__places__item conversation=about message=number"
        " score text reason submitted_at=sheet__submitted_at",
        participant=lambda number: Participant.pseudonym(number, record.simulated),
    )
    return columns[1:], ([record.names[wording, key], *rest] for wording, key, *rest in rows)
