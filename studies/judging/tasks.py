"""What the participant's path asks of a comparison or annotation study. Call these inside `exclusive()`."""

import math
import random
from typing import NamedTuple

from django.db.models import Count, Q, QuerySet

from studies.chat import personas
from studies.judging import gold, planning
from studies.models import Participant, Question, Questionnaire, Seat, Sheet, Stage, Study
from studies.models.judging import FREE, VERSUS, Item, JudgingDesign, Place
from studies.questionnaires import sheets


def free_places(study: Study) -> int:
    """How many more sheets the study wants, beyond those submitted or in somebody's hands."""
    golds, each = gold.per_judge(planning.refresh(study)), study.per_participant
    free = study.places.filter(FREE).count()
    if not golds:
        return free
    # Gold pairs take a judge's time but no place, so the places that nobody is promised stretch further.
    inside = study.participants.filter(simulated=False, stage__in=set(Stage) - {Stage.AFTER, Stage.DONE})
    had = Place.objects.filter(sheet__participant__in=inside).aggregate(
        all=Count("pk"), counted=Count("pk", filter=Q(counted=True))
    )
    people = inside.count()
    spare = free - (people * (each - golds) - had["counted"])
    return people * each - had["all"] + math.ceil(spare * each / (each - golds))


def hand_out_next(participant: Participant) -> Sheet | None:
    study = participant.study
    design = JudgingDesign.of(study)
    if not (design.planned and participant.completed):
        design = planning.refresh(study)
    rng = random.Random(f"{study.seed}:{participant.number}:{participant.completed}:judge")
    had = list(
        Item.objects.filter(places__sheet__participant=participant).values_list("first", "second", "gold")
    )
    barred = _barred_seats(participant, [seat for *seats, _ in had for seat in seats if seat])
    place = _next_place(participant, barred, rng)

    turns = gold.turns(participant, gold.per_judge(design))
    # Somebody whose work ends early is still checked, and nobody is checked who has no work.
    due = sum(turn <= participant.completed for turn in turns) if place else len(turns) * bool(had)
    if due > sum(was_gold for *_, was_gold in had):
        unseen = gold.items(design).exclude(first__in=barred).exclude(second__in=barred)
        if choices := list(unseen.order_by("pk").values_list("pk", flat=True)):
            place = Place(study=study, item_id=rng.choice(choices), swapped=rng.random() < 0.5, counted=False)
    if place is None:
        return None
    if study.kind == Study.Kind.ANNOTATION and study.questions.filter(kind=Question.Kind.PERSONA).exists():
        place.distractor = _distractor(place, rng)
    place.sheet = sheets.hand_out(participant, Questionnaire.RATING, place=place)
    if place.sheet:
        place.save()
    return place.sheet


def _barred_seats(participant: Participant, shown: list[int]) -> list[int]:
    """Both sides of every conversation that a judge has been shown or took part in."""
    conversations = list(Seat.objects.filter(pk__in=shown).values_list("conversation", flat=True))
    if participant.worker_id:
        own = Seat.objects.filter(participant__worker_id=participant.worker_id)
        conversations += own.values_list("conversation", flat=True)
    return list(Seat.objects.filter(conversation__in=conversations).values_list("pk", flat=True))


def _next_place(participant: Participant, barred: list[int], rng: random.Random) -> Place | None:
    places: QuerySet[Place] = (
        participant.study.places.exclude(item__first__in=barred)
        .exclude(item__second__in=barred)
        .order_by("position", "pk")
    )
    if not participant.simulated:
        return places.filter(FREE).first()
    # A simulated judge gets a copy of any place, so that a rehearsal uses none up.
    for among in (FREE & Q(position__gte=rng.random()), FREE, Q(counted=True)):
        if place := places.filter(among).first():
            return _copy(place, counted=False)
    return None


def _copy(place: Place, counted: bool) -> Place:
    return Place(
        study_id=place.study_id,
        item_id=place.item_id,
        swapped=place.swapped,
        position=place.position,
        counted=counted,
    )


def _distractor(place: Place, rng: random.Random) -> str:
    speaker = place.item.first
    if speaker.distractor or not speaker.persona:
        return speaker.distractor
    others = Item.objects.filter(study=place.study_id).exclude(first__persona="").order_by("pk")
    deck = list(others.values_list("first__persona", flat=True)[:500])
    present = Seat.objects.filter(conversation=speaker.conversation_id).values_list("persona", flat=True)
    return personas.draw_unlike(deck, present, rng)


def has_failed_gold(participant: Participant) -> bool:
    """Apply the gold rule. The places of a judge who fails it are offered again."""
    mistakes = gold.mistakes(participant)
    if not mistakes or mistakes <= JudgingDesign.of(participant.study).gold_mistakes:
        return False
    lost = Place.objects.filter(sheet__participant=participant, counted=True)
    again = [_copy(place, counted=True) for place in lost]
    lost.update(counted=False)
    Place.objects.bulk_create(again)
    return True


class Progress(NamedTuple):
    systems: str
    wanted: int
    done: int
    in_hand: int


def progress(study: Study) -> list[Progress]:
    systems = ("item__first_system", "item__second_system")
    rows = study.places.filter(counted=True).values_list(*systems).order_by(*systems)
    return [
        Progress(VERSUS.join(filter(None, [first, second])), places, done, held - done)
        for first, second, places, held, done in rows.annotate(
            Count("pk"), Count("sheet"), Count("sheet__submitted_at")
        )
    ]
