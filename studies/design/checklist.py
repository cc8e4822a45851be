"""What stops a study from opening. Each subject adds its own checks."""

import math
import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from django.template.defaultfilters import pluralize

from studies.chat import assignment, personas
from studies.design import trial
from studies.models import Condition, Question, Questionnaire, Study

FEWEST_PERSONAS = 3  # one for each side, and a wrong answer to the persona question


@dataclass(frozen=True)
class Item:
    ok: bool
    text: str  # what holds, or what is wrong and how to put it right
    page: str = "design"  # the study's page on which to do that
    blocks: bool = True  # otherwise it is only a warning


Check = Callable[[Study], Iterable[Item]]
_checks: list[Check] = []


def check(function: Check) -> Check:
    """Add to the checklist of every study. A check looks at `study.kind` itself, and only reads."""
    _checks.append(function)
    return function


def checklist(study: Study) -> list[Item]:
    return [item for function in _checks for item in function(study)]


def blockers(study: Study) -> list[str]:
    fresh = Study.objects.get(pk=study.pk)  # an instance caches parts of its design
    return [item.text for item in checklist(fresh) if item.blocks and not item.ok]


def _either(ok: object, holds: str, fails: str, page: str, blocks: bool = True) -> Item:
    return Item(bool(ok), holds if ok else fails, page, blocks)


@check
def _texts(study: Study) -> Iterator[Item]:
    yield _either(study.consent.strip(), "There is a consent text.", "There is no consent text.", "texts")
    if not study.contact:
        yield Item(False, "Participants are not told how to reach you.", "texts", blocks=False)
    if study.kind == Study.Kind.CHAT and not study.debrief.strip():
        yield Item(False, "There is no debrief, though partners are kept secret.", "texts", blocks=False)


@check
def _questions(study: Study) -> Iterator[Item]:
    kinds = list(study.questions.filter(questionnaire=Questionnaire.RATING).values_list("kind", flat=True))
    if not study.use_personas and study.kind == Study.Kind.CHAT and Question.Kind.PERSONA in kinds:
        yield Item(False, "Personas are off, so the persona question is left out.", "questions", blocks=False)
        kinds = [kind for kind in kinds if kind != Question.Kind.PERSONA]
    holds = f"Participants answer {len(kinds)} question{pluralize(kinds)} about each conversation."
    yield _either(kinds, holds, "No question is asked about the conversations.", "questions")


@check
def _conditions(study: Study) -> Iterator[Item]:
    if study.kind != Study.Kind.CHAT:
        return
    live = study.conditions.exclude(partner=Condition.Partner.IMPORTED)
    running = [condition for condition in live if condition.wanted and not condition.paused]
    holds = f"Participants are assigned to {len(running)} condition{pluralize(running)}."
    yield _either(running, holds, "There is no condition to assign participants to.", "conditions")
    if len(running) > 1:
        met = min(study.per_participant, len(running))
        fails = (
            "The conditions share no raters, so a lenient rater cannot be told from a good system. "
            "Give each participant at least two conversations."
        )
        holds = f"Each participant meets {met} conditions, so raters are shared."
        # A study that was frozen with one conversation each, as the demo is, may open again.
        frozen_so = study.versions.filter(number=0, design__content__per_participant=1).exists()
        yield _either(met > 1, holds, fails, "settings", blocks=not frozen_so)


@check
def _targets(study: Study) -> Iterator[Item]:
    if study.kind != Study.Kind.CHAT or study.status != Study.Status.DRAFT:
        return
    seats = assignment.free_seats(study)
    needed, even = assignment.people_needed(study, seats), math.ceil(sum(seats) / study.per_participant)
    if needed > even + 1:  # halving an odd target for two people adds one
        text = (
            f"These targets take {needed:,} participants where even ones would take {even:,}, because the "
            "last run out of conditions and are paid in full. Even them out, or ask each for fewer chats."
        )
        yield Item(False, text, "conditions", blocks=False)


@check
def _bots(study: Study) -> Iterator[Item]:
    bots = trial.running_bots(study)
    tested = [bot for bot in bots if bot.tested == trial.fingerprint(bot)]
    for bot in tested:
        if bot.test_error:
            yield Item(False, f"“{bot}” does not answer. {bot.test_error}", "conditions")
    if untested := len(bots) - len(tested):
        text = f"{untested} bot{pluralize(untested, ' has,s have')} not been tested. Opening tests every bot."
        yield Item(False, text, "conditions", blocks=False)
    elif bots and not any(bot.test_error for bot in bots):
        yield Item(True, "Every bot answered when it was tested.", "conditions")
    if study.use_personas and (
        deaf := [bot for bot in bots if bot.endpoint and "{persona}" not in bot.prompt]
    ):
        text = f"The prompt of “{deaf[0]}” lacks {{persona}}, so it is not told its character."
        yield Item(False, text, "conditions", blocks=False)


@check
def _personas(study: Study) -> Iterator[Item]:
    if study.kind != Study.Kind.CHAT or not study.use_personas:
        return
    deck, rng = study.deck, random.Random(0)
    distinct: list[str] = []
    while len(distinct) < FEWEST_PERSONAS and (drawn := personas.draw_unlike(deck, distinct, rng)):
        distinct.append(drawn)
    fails = f"There are too few personas: at least {FEWEST_PERSONAS} must be unlike each other."
    yield _either(len(distinct) == FEWEST_PERSONAS, f"There are {len(deck):,} personas.", fails, "personas")
