"""The checklist's items on judging and on questions, and what judged answers keep from changing."""

import math
from collections.abc import Iterator

from django.db.models import Exists, OuterRef

from studies.design.checklist import Item, check
from studies.design.meaning import BOT, Settled, settles
from studies.judging import planning, replies
from studies.judging.pool import Matchup, Pairing, Pool
from studies.models import Condition, Question, Questionnaire, Study
from studies.models.judging import Continuation, JudgingDesign
from studies.questionnaires.sheets import suits

PAGE = "judging"
_FETCHED = "Replies have been fetched. To change this, discard them under Judging."


@check
def _questions(study: Study) -> Iterator[Item]:
    pair, earlier = study.kind == Study.Kind.COMPARISON, dict[tuple[str, str], Question]()
    for question in study.questions.all():
        if not suits(question, pair) and question.questionnaire == Questionnaire.RATING:
            yield Item(False, f"“{question}” cannot be asked in this kind of study.", "questions")
        parent = earlier.get((question.questionnaire, question.follows))
        kind = (
            Question.Kind.CATEGORY if question.follows_when == Question.When.SECOND else Question.Kind.SCALE
        )
        if question.follows and not (
            parent and parent.kind == kind and parent.per_message <= question.per_message
        ):
            text = f"“{question}” must follow an earlier question with {kind.label.lower()}."
            yield Item(False, text, "questions")
        earlier[question.questionnaire, question.key] = question
    if pair and not any(question.compares for question in earlier.values()):
        yield Item(False, "No question compares the two speakers.", "questions")


@check
def _scenarios(study: Study) -> Iterator[Item]:
    if study.kind == Study.Kind.CHAT and study.scenarios.exclude(partner_brief="").exists():
        for bot in study.conditions.filter(partner=Condition.Partner.BOT).exclude(
            prompt__contains="{scenario}"
        ):
            yield Item(
                False, f"The prompt of “{bot}” lacks {{scenario}}, so it gets no brief.", "conditions", False
            )


@check
def _judging(study: Study) -> Iterator[Item]:
    if study.kind == Study.Kind.CHAT:
        return
    design = JudgingDesign.of(study)
    pool = Pool(design)
    if not pool.speakers:
        yield Item(False, "There is nothing to judge. Import conversations, or choose a source.", PAGE)
        return
    comparing, matchups = study.kind == Study.Kind.COMPARISON, pool.matchups()
    if comparing and design.pairing == Pairing.CONTINUED:
        for bot, cuts in replies.missing(design).items():
            if cuts:
                yield Item(
                    False, f"“{bot}” lacks {len(cuts)} of its replies. Fetch them.", PAGE, blocks=False
                )
    total = sum(planning.wanted(design, matchup)[0] for matchup in matchups)
    if not matchups:
        yield Item(False, "The design leaves nothing to compare: it needs two systems.", PAGE)
    elif empty := [matchup for matchup in matchups if not matchup.covering]:
        shared = " with a scenario in common" * (comparing and design.match_scenario)
        yield Item(False, f"There are no conversations{shared} for “{empty[0]}”.", PAGE)
    elif total > planning.MAX_PLACES:
        yield Item(
            False, f"The design needs {total:,} judgements. The most is {planning.MAX_PLACES:,}.", PAGE
        )
    else:
        golds = _gold_count(design, pool)
        people = math.ceil(total / max(1, study.per_participant - golds))
        yield Item(True, f"The design needs {total:,} judgements, from at least {people:,} judges.", PAGE)
        if comparing:
            yield from _gold(design, golds, matchups)
    if not design.overlap:
        yield Item(False, "With no overlap between judges, agreement cannot be measured.", PAGE, blocks=False)


def _gold_count(design: JudgingDesign, pool: Pool) -> int:
    study = design.study
    available = pool.gold().covering or study.items.filter(gold=True, imported=True).exists()
    return design.gold_per_judge if available and study.kind == Study.Kind.COMPARISON else 0


def _gold(design: JudgingDesign, count: int, matchups: list[Matchup]) -> Iterator[Item]:
    systems = {design.gold_better, design.gold_worse}
    if design.gold_worse and design.gold_per_judge and not count:
        yield Item(False, "There are no conversations for the gold pairs.", PAGE)
    elif not count:
        yield Item(False, "There are no gold pairs, so careless judges go unnoticed.", PAGE, blocks=False)
    elif count >= design.study.per_participant:
        yield Item(False, "The gold pairs would take all of a judge's tasks.", PAGE)
    elif any({matchup.first, matchup.second} == systems for matchup in matchups):
        text = "The gold systems are compared in earnest too. Screening judges on them biases that result."
        yield Item(False, text, PAGE, blocks=False)
    else:
        yield Item(
            True, f"Gold pairs make up {count} of each judge's {design.study.per_participant} tasks.", PAGE
        )


@settles
def _judged(study: Study) -> Iterator[Settled]:
    design = JudgingDesign.objects.filter(study=study).first()
    if design and study.places.filter(sheet__participant__simulated=False).exists():
        advice = "Judges have worked under these settings. For others, clone the study."
        yield Settled(design, ["source", "match_scenario", "gold_per_judge", "gold_mistakes"], advice)
        yield Settled(study, ["normalise"], advice)
    for bot in study.conditions.filter(Exists(Continuation.objects.filter(condition=OuterRef("pk")))):
        yield Settled(bot, BOT, _FETCHED)
    if design and Continuation.objects.filter(condition__study=study).exists():
        yield Settled(design, ["source", "baseline", "cut_after"], _FETCHED)
