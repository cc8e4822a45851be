"""The tables that only the site can make: who dropped out, and what the bots' text was like."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter

from django.db.models import Count, Exists, F, OuterRef

from analysis.report.layout import Cell, Names, Table, percent
from bots import metrics
from studies.models import Conversation, Message, Outcome, Seat
from studies.results.record import Record

_CHUNK = 500


def participant_flow(record: Record) -> Table:
    counts = Counter(
        dict(record.participants.filter(imported=False).values_list("outcome").annotate(Count("pk")))
    )
    unseen = counts[Outcome.DECLINED] + counts[Outcome.INELIGIBLE]
    steps = [
        ("Arrived", counts.total()),
        ("Consented and were eligible", counts.total() - unseen),
        *((f"Ended: {outcome.label.lower()}", counts[outcome]) for outcome in Outcome),
        ("Still taking part", counts[""]),
        ("Imported", record.raters.filter(imported=True).count()),
        ("Withdrew their data", record.raters.exclude(withdrawn_at=None).count()),
        (
            "Rated or judged",
            record.sheets.filter(questionnaire="rating", participant__in=record.raters)
            .values("participant")
            .distinct()
            .count(),
        ),
    ]
    return Table(["Participants", "Count"], [[step, str(count)] for step, count in steps if count])


def dropout(record: Record, names: Names) -> Table:
    withdrawn = Seat.objects.filter(conversation=OuterRef("pk"), participant__withdrawn_at__isnull=False)
    held = record.conversations.filter(import_key="").annotate(withdrawn=Exists(withdrawn))
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    groups = held.values_list("condition__name", "state", "end_reason", "withdrawn").annotate(Count("pk"))
    for name, state, reason, gone, count in groups.order_by("condition"):
        if state != Conversation.State.ABANDONED:
            fate = "Completed" if state == Conversation.State.COMPLETE else "In progress"
        elif reason == Outcome.FINISHED:
            fate = "Withdrawn" if gone else "Left unrated"
        else:
            fate = str(Outcome(reason).label)
        counts[name][fate] += count
    others = sorted({fate for fates in counts.values() for fate in fates} - {"Completed"})
    rows: list[list[Cell | str] | str] = []
    for name, fates in counts.items():
        ended = fates.total() - fates["In progress"] - fates["Withdrawn"]
        share = percent(1 - fates["Completed"] / ended if ended else float("nan"))
        numbers = [fates.total(), fates["Completed"], share, *(fates[fate] for fate in others)]
        rows.append([names.system(name), *map(str, numbers)])
    caption = (
        "Conversations, by how they ended. Dropout is the share of ended ones that nobody rated."
        " A bad bot drives its raters away, so high dropout can flatter its scores."
    )
    return Table(["System", "Started", "Completed", "Dropout", *others], rows, caption)


def changed_settings(record: Record) -> list[str]:
    counts = record.conversations.values_list("condition__name").annotate(n=Count("rules", distinct=True))
    return [
        f"The conversations of “{name}” were held under {n} different settings, and are pooled."
        for name, n in counts.filter(n__gt=1).order_by("condition")
    ]


def evaluated_seats(record: Record) -> dict[str, list[int]]:
    seats = defaultdict(list)
    complete = Seat.objects.filter(
        conversation__in=record.conversations.filter(state=Conversation.State.COMPLETE), evaluated=True
    )
    for name, pk in (
        complete.order_by("conversation__condition", "pk")
        .values_list("conversation__condition__name", "pk")
        .iterator()
    ):
        seats[name].append(pk)
    return seats


def automatic_metrics(seats: dict[str, list[int]], names: Names) -> Table:
    rows: list[list[Cell | str] | str] = [
        [names.system(name), *(metrics.show(key, value) for key, value in measured.items())]
        for name, ids in seats.items()
        if (measured := metrics.table_6(_as_seen_from(ids)))
    ]
    caption = (
        "Means over each system's messages in completed conversations, as in Table 6 of See et al. (2019)."
    )
    return Table(["System", *metrics.COLUMNS.values()], rows, caption)


def _as_seen_from(seats: Sequence[int]) -> Iterator[list[tuple[bool, str]]]:
    for start in range(0, len(seats), _CHUNK):
        messages = Message.objects.filter(conversation__seats__in=seats[start : start + _CHUNK]).annotate(
            seat=F("conversation__seats"), own_side=F("conversation__seats__side")
        )
        rows = messages.order_by("seat", "sequence").values_list("seat", "own_side", "side", "text")
        for _, said in groupby(rows, itemgetter(0)):
            yield [(own_side == side, text) for _, own_side, side, text in said]
