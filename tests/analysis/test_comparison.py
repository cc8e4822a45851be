import choix
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import analysis
from analysis import Settings
from benchmarks.coverage import false_winners
from benchmarks.simulation import simulate_votes


def votes_of(*rows, more=()):
    """From (left, right, winner, …), each by a rater of its own."""
    votes = pd.DataFrame(rows, columns=["system_a", "system_b", "winner", *more])
    return votes.assign(
        **{name: range(len(rows)) for name in ("rater", "item") if name not in more}, question="q"
    )


def test_table_3_folds_sides_and_leaves_ties_out_of_the_rate():
    rows = [("new", "base", "a", "More detail.")] * 9 + [("base", "new", "b", "more detail")] * 6
    rows += [("base", "new", "a", "Calm")] * 5 + [("base", "new", "tie", "")] * 2
    outcome = analysis.compare(votes_of(*rows, more=["reason"]), settings=Settings(baseline="base"))
    (pair,) = outcome.pairs.itertuples()
    assert (pair.system_a, pair.n, pair.ties, pair.win_rate) == ("new", 22, 2, 0.75)
    assert pair.p_binomial == pytest.approx(stats.binomtest(15, 20).pvalue)
    assert (pair.low, pair.high) == pytest.approx(
        stats.binomtest(15, 20).proportion_ci(method="wilson"), abs=0.03
    )
    assert outcome.reasons[["system", "n"]].to_numpy().tolist() == [["base", 5], ["new", 15]]


def test_kappa_knows_a_pair_whichever_way_round_it_was_shown():
    rows = [("x", "y", "ab"[i % 2], i, i) for i in range(10)] + [
        ("y", "x", "ba"[i % 2], i, i) for i in range(10)
    ]
    outcome = analysis.compare(votes_of(*rows, more=["conversation_a", "conversation_b"]))
    assert outcome.pairs["kappa"].item() == 1


def test_equal_systems_are_rarely_crowned_although_the_binomial_test_crowns_them():
    crowned = false_winners(150)
    assert 0.02 <= crowned["win rate"] <= 0.08
    assert crowned["binomial"] > 0.2


def test_the_ranking_recovers_strengths_and_position_bias():
    strengths = np.array([-1.0, -0.3, 0.2, 1.1])
    outcome = analysis.compare(simulate_votes(np.random.default_rng(0), strengths, 300, taste=0, left=0.5))
    ranking = outcome.ranking.sort_values("system")
    assert ranking["strength"].to_numpy() == pytest.approx(strengths, abs=0.15)
    assert ranking["rank"].tolist() == [4, 3, 2, 1]
    assert 0.35 < outcome.position["low"].item() < 0.5 < outcome.position["high"].item() < 0.65


def test_an_unbeaten_system_and_unconnected_groups_are_named():
    rows = [("top", "mid", "a")] * 12 + [("x", "y", "a"), ("x", "y", "b"), ("y", "x", "tie")]
    outcome = analysis.compare(votes_of(*rows))
    ranking = outcome.ranking.set_index("system")
    assert 0 < ranking.loc["top", "low"] < ranking.loc["top", "high"] < 10
    assert ranking.loc["top", "note"] == "unbeaten"
    assert ranking.loc["top", "group"] == ranking.loc["mid", "group"] != ranking.loc["x", "group"]
    assert "2 unconnected groups" in outcome.notes[0]


@pytest.mark.parametrize(
    ("change", "note"),
    [({"rater": "r"}, "only one rater"), ({"item": "i"}, "only one pair"), ({"winner": "tie"}, "every vote")],
)
def test_votes_that_support_no_interval_say_so(change, note):
    (pair,) = analysis.compare(votes_of(*[("x", "y", "a")] * 30).assign(**change)).pairs.itertuples()
    assert (pair.low, pair.high, pair.survives) == (0, 1, False)
    assert pair.note.startswith(note)


def test_grades_are_folded_back_per_scenario():
    rows = [
        ("human", "bot", "", 3, "gossip"),
        ("bot", "human", "", -2, "gossip"),
        ("bot", "human", "", 1, "gossip"),
    ]
    votes = votes_of(*rows, ("bot", "human", "", 0, "plans"), more=["grade", "scenario"])
    outcome = analysis.compare(votes, settings=Settings(baseline="bot"))
    table = outcome.grades[["scenario", "median", "mean"]]
    assert table.to_numpy().tolist() == [["gossip", 2, 4 / 3], ["plans", 0, 0]]
    assert outcome.scenarios["wins_a"].tolist() == [2, 0]


def test_gold_pairs_decide_whose_votes_count_and_are_not_counted():
    rows = [("human", "x", "ab"[r == 0], r, "a") for r in range(4)] + [
        ("x", "y", "ab"[r == 0], r, "") for r in range(4)
    ]
    outcome = analysis.compare(
        votes_of(*rows, more=["rater", "expected"]), settings=Settings(exclude=["failed_gold"])
    )
    assert outcome.pairs[["n", "win_rate"]].to_numpy().tolist() == [[3, 1]]
    assert outcome.without_exclusions.pairs["win_rate"].item() == 0.75


def test_the_ranking_of_llmfao_agrees_with_an_established_library(public_data):
    votes = analysis.read_votes(public_data / "llmfao" / "pairwise.csv")
    ours = analysis.compare(votes).ranking.set_index("system")["strength"]
    a, b = (ours.index.get_indexer(votes[side]) for side in ("system_a", "system_b"))
    wins, share = np.zeros((len(ours),) * 2), votes["winner"].map({"a": 1, "tie": 0.5, "b": 0})
    np.add.at(wins, (np.r_[a, b], np.r_[b, a]), np.r_[share, 1 - share])
    assert stats.spearmanr(ours, choix.ilsr_pairwise_dense(wins)).statistic >= 0.99
