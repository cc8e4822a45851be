import random
import re
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from studies.errors import Refusal
from studies.judging import planning, records, tasks, withdrawal
from studies.models import Conversation, Participant, Seat, Study
from studies.models.judging import JudgingDesign
from studies.path import screens
from studies.transactions import exclusive
from tests import cast
from tests.judges import add_conversations, judging_study, place_of, start, vote, work

pytestmark = pytest.mark.django_db
GOLD = {"gold_better": "human", "gold_worse": "a"}


def counted_votes(study):
    excluded = records.analysis_settings(study)["exclude_raters"]
    return [row for row in records.votes(study) if not row["expected"] and row["rater"] not in excluded]


def matchup(row):
    return tuple(sorted([row["system_a"], row["system_b"]]))


def exhaust(study):
    while tasks.free_places(study) > 0:
        work(study)


@pytest.mark.parametrize("seed", range(6))
def test_the_rules_hold_whatever_judges_do(seed):
    rng = random.Random(seed)
    design, expected = rng.choice(
        [
            ({"pairing": "all"}, {("a", "b"), ("a", "c"), ("b", "c")}),
            ({"pairing": "baseline", "baseline": "b"}, {("a", "b"), ("b", "c")}),
            ({"pairing": "listed", "pairs": "c vs a"}, {("a", "c")}),
        ]
    )
    source, votes, matched = Study.objects.create(slug="source"), rng.randint(5, 10), seed % 2 == 0
    design |= {"votes": votes, "overlap": 40, "match_scenario": matched, "systems": "a\nb\nc", **GOLD}
    study = judging_study(per_participant=rng.randint(3, 5), seed=seed, source=source, **design)
    for system in ("a", "b", "c", "human"):
        add_conversations(source, system, rng.randint(6, 14), ["x", "y"])
    add_conversations(source, "a", 3, simulated=True)
    add_conversations(source, "b", 3, state="abandoned")
    own = defaultdict(set)
    for number, seat in enumerate(rng.sample(list(Seat.objects.filter(side=0)), 12)):
        own[worker := f"w{number // 3}"].add(seat.conversation_id)
        seat.participant = source.participants.get_or_create(
            worker_id=worker, number=number // 3, joined_at=source.created_at
        )[0]
        seat.save()

    inside, arrivals, careless = [], 0, set()
    while inside or tasks.free_places(study) > 0:
        if tasks.free_places(study) > 0 and (not inside or rng.random() < 0.3):
            inside.append(start(study, worker_id=f"w{arrivals}"))
            arrivals += 1
            assert arrivals < 200
        else:
            judge = inside.pop(rng.randrange(len(inside)))
            if rng.random() < 0.08:
                cast.act(judge, "leave")
            elif place_of(judge).item.gold and rng.random() < 0.25:
                careless.add(str(judge))
                assert vote(judge, "second").outcome == "screened_out"
            else:
                inside.append(vote(judge))
        inside = [judge for judge in inside if judge.stage == "rating"]

    assert set(records.analysis_settings(study)["exclude_raters"]) == careless
    rows = counted_votes(study)
    assert Counter(map(matchup, rows)) == dict.fromkeys(expected, votes)
    for pair in expected:
        among = [row for row in rows if matchup(row) == pair]
        assert abs(2 * sum(row["system_a"] == pair[0] for row in among) - votes) <= 1
        assert max(Counter(row["item"] for row in among).values()) >= 2
    real = dict(
        source.conversations.filter(simulated=False, state="complete").values_list("pk", "scenario__name")
    )
    for judge in study.participants.all():
        mine = [row for row in records.votes(study) if row["rater"] == str(judge)]
        seen = [row[side] for row in mine for side in ("conversation_a", "conversation_b")]
        assert len(set(seen)) == len(seen)
        assert set(seen) <= real.keys() - own[judge.worker_id]
        if judge.outcome == "finished":
            assert sum(bool(row["expected"]) for row in mine) == 1
        if matched:
            assert all(
                real[row["conversation_a"]] == real[row["conversation_b"]] == row["scenario"] for row in mine
            )


def test_exactly_as_many_judges_get_in_as_the_work_needs():
    study = judging_study(systems="a\nb", votes=12, overlap=0, **GOLD)
    for system in ("a", "b", "human"):
        add_conversations(study, system, 40)
    judges = [start(study) for _ in range(3)]
    with pytest.raises(Refusal, match="no free place"):
        start(study)
    cast.act(judges[0], "leave")
    assert work(study).completed == 5


def test_allowed_gold_mistakes_neither_stop_a_judge_nor_cost_their_votes():
    study = judging_study("dogruoz2021", systems="a\nb", gold_per_judge=2, gold_mistakes=1, **GOLD)
    for system in ("a", "b", "human"):
        add_conversations(study, system, 20)
    judge, slipped = start(study), False
    while judge.stage == "rating":
        if place_of(judge).item.gold and not slipped:
            judge, slipped = cast.answer(judge, option=3), True  # a tie
        else:
            judge = vote(judge)
    assert (judge.outcome, work(study, "second").outcome) == ("finished", "screened_out")
    assert Counter(row["rater"] for row in counted_votes(study)) == {str(judge): 3 * 3}
    assert {(row["winner"], row["grade"], row["system_a"]) for row in counted_votes(study)} == {
        ("a", 3, "a"),
        ("b", -3, "b"),
    }


def test_few_conversations_get_more_judges_each():
    study = judging_study(votes=15, match_scenario=True, per_participant=3)
    for system in ("bot", "human"):
        add_conversations(study, system, 3, ["x", "y", "z"])
    exhaust(study)
    assert Counter(row["scenario"] for row in records.votes(study)) == {"x": 5, "y": 5, "z": 5}
    assert study.participants.count() == 5


def test_an_amended_design_keeps_the_votes_that_it_has():
    study = judging_study(votes=6, per_participant=4)
    for system in "ab":
        add_conversations(study, system, 9)
    work(study)
    JudgingDesign.objects.update(votes=10)
    add_conversations(study, "a", 2)
    exhaust(study)
    assert tasks.progress(study) == [("a vs b", 10, 10, 0)]
    assert Counter(row["system_a"] for row in records.votes(study)) == {"a": 5, "b": 5}


def test_imported_pairs_are_judged_as_they_were_listed():
    study = judging_study(overlap=0)
    study.status = "draft"
    ones, others = (
        [each.seats.get(side=1).pk for each in add_conversations(study, name, 4)] for name in "ba"
    )
    pairs = [(ones[0], others[0], others[0]), *zip(ones[1:], others[:0:-1], [None] * 3, strict=True)]
    assert (planning.add_pairs(study, pairs), planning.add_pairs(study, pairs)) == (4, 0)
    study.refresh_from_db()
    exhaust(study)
    judged = study.places.values_list("item__second", "item__first", "item__gold")
    assert sorted(judged) == [(one, other, better is not None) for one, other, better in pairs]


def test_simulated_judges_use_up_nothing():
    study = judging_study(votes=4, per_participant=2)
    for system in "ab":
        add_conversations(study, system, 4)
    assert [work(study, simulated=True).completed for _ in range(3)] == [2, 2, 2]
    assert (tasks.free_places(study), list(records.votes(study))) == (4, [])
    assert len(list(records.votes(study, simulated=True))) == 6


def test_a_withdrawal_reaches_judges_and_its_places_are_refilled():
    source = Study.objects.create(slug="source")
    study = judging_study(source=source, votes=2, overlap=100, per_participant=1)
    for system in "ab":
        add_conversations(source, system, 5)
    work(study)
    reader = start(study)
    gone = place_of(reader).item.first.conversation_id
    assert [gone in (row["conversation_a"], row["conversation_b"]) for row in records.votes(study)] == [True]
    with exclusive():
        withdrawal.forget([gone])
        Conversation.objects.filter(pk=gone).delete()
    assert place_of(reader).item.first.conversation_id != gone
    assert list(records.votes(study)) == []
    vote(cast.fresh(reader))
    exhaust(study)
    assert len(counted_votes(study)) == 2


def test_a_gold_pair_looks_like_any_other():
    study = judging_study("acute-eval", systems="a\nb", **GOLD)
    for system in ("a", "b", "human"):
        add_conversations(study, system, 10)
    judge, pages, golds = start(study), set(), 0
    while judge.stage == "rating":
        frame = screens.render(Participant.objects.get(pk=judge.pk)).frame
        pages.add((tuple(frame), re.sub(r"(chat|Task) \d+", "", frame["html"])))
        golds += place_of(judge).item.gold
        judge = vote(judge)
    assert (len(pages), golds) == (1, 1)


@pytest.mark.django_db(transaction=True)
def test_pages_that_ask_for_the_free_places_at_once_draw_them_once():
    study = judging_study(votes=200)
    for system in "abc":
        add_conversations(study, system, 30)

    def ask(_):
        try:
            return tasks.free_places(Study.objects.get(pk=study.pk))
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pages:
        assert list(pages.map(ask, range(4))) == [600] * 4
