"""Draws a study's items and their places in advance, so that handing one out is a single look-up."""

import hashlib
import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain, islice
from typing import Any

from django.db.models import Count, Max, QuerySet
from django.forms import model_to_dict

from studies.exchange.database import insert
from studies.judging.pool import Candidate, Matchup, Pairing, Pool, finished
from studies.models import Condition, Seat, Study
from studies.models.judging import Continuation, Item, JudgingDesign, Place
from studies.transactions import exclusive

MAX_PLACES = 100_000
GOLD_PAIRS = 200
_ITEM = ("first_system", "second_system", "gold", *Candidate._fields)


def wanted(design: JudgingDesign, matchup: Matchup) -> tuple[int, int]:
    """How many judgements a matchup gets, and how many of its items have several judges."""
    share, judges = design.overlap / 100, design.judges
    shared = math.ceil(round(matchup.covering * share / (judges - share * (judges - 1)), 6))
    covered = matchup.covering + shared * (judges - 1)
    whole_file = design.pairing == Pairing.IMPORTED and covered > (design.votes or 0)
    if design.votes is None or whole_file or not matchup.covering:
        return covered, shared
    return design.votes, min(math.ceil(design.votes * design.overlap / 100 / judges), design.votes // judges)


def refresh(study: Study) -> JudgingDesign:
    """Draw the free places again if the design or the conversations changed."""
    design = JudgingDesign.of(study)
    if design.planned != _basis(design):
        with exclusive():
            design = JudgingDesign.of(study)  # another process may have drawn meanwhile
            if design.planned != (basis := _basis(design)):
                study.places.filter(sheet=None).delete()
                Item.objects.filter(study=study, imported=False, places=None).only("pk").delete()
                _Draw(design).run()
                design.planned = basis
                design.save()
    return design


def _basis(design: JudgingDesign) -> str:
    """A digest of all that a draw depends on."""
    study = design.study
    # A source that is still running would otherwise cause a new draw with each conversation that it finishes.
    running = (
        study.status == Study.Status.OPEN and design.source and design.source.status == Study.Status.OPEN
    )
    tables: list[QuerySet[Any]] = [
        finished([study.pk, None if running else design.source_id]),
        study.items.filter(imported=True),
        Continuation.objects.filter(condition__study=study),
    ]
    basis = [
        model_to_dict(design, exclude=["id"]),
        study.seed,
        study.kind,
        list(Condition.objects.filter(study__in=[study.pk, design.source_id]).values_list("name")),
        [rows.aggregate(Count("pk"), Max("pk")) for rows in tables],
    ]
    return hashlib.sha256(repr(basis).encode()).hexdigest()


class _Draw:
    def __init__(self, design: JudgingDesign) -> None:
        self.design, self.study, self.pool = design, design.study, Pool(design)
        self.held: dict[tuple[str, str], list[tuple[Candidate, bool]]] = defaultdict(list)
        columns = [f"item__{name}" for name in ("first_system", "second_system", *Candidate._fields)]
        for swapped, first, second, *fields in (
            self.study.places.filter(counted=True).order_by("pk").values_list("swapped", *columns)
        ):
            self.held[first, second].append((Candidate(*fields), swapped))
        self.places: list[tuple[tuple[Any, ...], bool, float]] = []

    def run(self) -> None:
        matchups = [matchup for matchup in self.pool.matchups() if matchup.covering]
        if sum(wanted(self.design, matchup)[0] for matchup in matchups) > MAX_PLACES:
            return  # the checklist says so
        for matchup in matchups:
            self._fill(matchup)
        items = {item for item, _, _ in self.places}
        if self.study.kind == Study.Kind.COMPARISON and self.design.gold_per_judge:
            gold = self.pool.gold()
            items |= {(gold.first, gold.second, True, *pair) for pair in islice(gold.candidates, GOLD_PAIRS)}
        insert(Item, " ".join(_ITEM), sorted(items - self._stored().keys()), study=self.study)
        stored = self._stored()
        rows = ((stored[item], swapped, position) for item, swapped, position in self.places)
        insert(Place, "item swapped position", rows, study=self.study)

    def _stored(self) -> dict[tuple[Any, ...], int]:
        return {row[1:]: row[0] for row in self.study.items.values_list("pk", *_ITEM)}

    def _fill(self, matchup: Matchup) -> None:
        rng, held = self.pool.rng("places", str(matchup)), self.held[matchup.first, matchup.second]
        total, shared = wanted(self.design, matchup)
        counts = [self.design.judges] * shared + [1] * (total - shared * self.design.judges)
        taken = Counter(candidate for candidate, _ in held)
        fresh = (candidate for candidate in matchup.candidates if candidate not in taken)
        chosen = list(islice(chain((candidate for candidate, _ in taken.most_common()), fresh), len(counts)))
        if len(chosen) < len(counts):  # too few conversations, so each item gets more judges
            each, extra = divmod(total, len(chosen))
            counts, shared = [each + (index < extra) for index in range(len(chosen))], 0
        missing = total - len(held)
        lead = sum(1 if swapped else -1 for _, swapped in held)
        # The overlap and the rest each span the whole order. An item's places lie far apart in it, since
        # one judge can take only one of them: side by side, the last few would each need a new judge.
        for start, end in ((0, shared), (shared, len(chosen))):
            for index in range(start, end):
                count = max(0, min(counts[index] - taken[chosen[index]], missing))
                missing -= count
                item = (matchup.first, matchup.second, False, *chosen[index])
                offset = (index - start + rng.random()) / (end - start)
                for turn, swapped in enumerate(_sides(count, lead, rng)):
                    lead += 1 if swapped else -1
                    self.places.append((item, swapped and bool(matchup.second), (turn + offset) / count))


def _sides(count: int, lead: int, rng: random.Random) -> list[bool]:
    """Half each way. An odd one goes to the side that is behind, or by lot."""
    sides = [False, True] * (count // 2) + [lead < 0 if lead else rng.random() < 0.5] * (count % 2)
    return rng.sample(sides, count)


def add_pairs(study: Study, pairs: Iterable[tuple[int, int, int | None]]) -> int:
    """Keep a file's pairs of seats. The third seat, if given, is the right answer to a gold pair."""
    rows = Seat.objects.filter(conversation__study=study).values_list(
        "pk", "conversation__condition__name", "conversation__scenario__name"
    )
    about = {seat: (system, scenario or "") for seat, system, scenario in rows}
    present = study.items.filter(imported=True).values_list("first", "second", "gold")
    known, items = {(frozenset(seats), gold) for *seats, gold in present}, []
    for *seats, better in pairs:
        if (key := (frozenset(seats), better is not None)) in known:
            continue
        known.add(key)
        first, second = sorted(seats, key=lambda seat: (seat != better, about[seat][0]))
        (first_system, scenario), (second_system, its) = about[first], about[second]
        items.append(
            Item(
                study=study,
                first_id=first,
                second_id=second,
                first_system=first_system,
                second_system=second_system,
                scenario=scenario if scenario == its else "",
                gold=better is not None,
                imported=True,
            )
        )
    Item.objects.bulk_create(items)
    design = JudgingDesign.of(study)
    untouched = design.pairing == Pairing.ALL and study.status == Study.Status.DRAFT
    if untouched and any(not item.gold for item in items):
        design.pairing, design.votes = Pairing.IMPORTED, None
        design.save()
    return len(items)
