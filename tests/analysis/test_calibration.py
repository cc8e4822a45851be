import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import analysis
from analysis import Scale, Settings
from analysis.intervals import assisted_interval, holm
from analysis.models.base import Answers
from analysis.models.mixed import MixedModel
from benchmarks.coverage import ratings_coverage
from benchmarks.simulation import simulate_ratings

QUICK = ["hierarchical", "paper"]


def by_system(result, question="fun"):
    return result.scores[result.scores["question"] == question].set_index("system")


def test_the_published_logs_give_tables_7_and_8(public_data):
    folder = public_data / "see2019"
    result = analysis.calibrate(analysis.read_ratings(folder / "evaluation_logs"), "paper")
    key = ["system", "question"]
    raw = result.raw.merge(pd.read_csv(folder / "reference_table7_raw.csv"), on=[*key, "n"])
    assert len(raw) == 261
    assert abs(raw[["mean", "sd"]].to_numpy() - raw[["paper_mean", "paper_sd"]].to_numpy()).max() < 0.005001
    bots = result.scores.merge(pd.read_csv(folder / "reference_table8_calibrated.csv"), on=key)
    bots = bots[bots["system"] != "human_eval"]
    assert len(bots) == 224
    assert abs(bots[["mean", "sd"]].to_numpy() - bots[["paper_mean", "paper_sd"]].to_numpy()).max() < 0.05


@pytest.mark.parametrize("method", QUICK)
def test_a_system_gets_no_credit_for_meeting_lenient_raters(ratings_of, method):
    rows = [(system, f"kind{r}", 4 - (r + i) % 2) for r in range(20) for i, system in enumerate("aaab")]
    rows += [(system, f"harsh{r}", 1 + (r + i) % 2) for r in range(20) for i, system in enumerate("abbb")]
    result = analysis.calibrate(ratings_of(*rows), method)
    assert result.raw["mean"].diff().iloc[1] == pytest.approx(-1)
    assert abs(result.differences["mean"][0]) < 0.3
    leniency = result.raters.set_index("rater")["leniency"]
    assert leniency["kind0"] > 0.5 > -0.5 > leniency["harsh0"]


def test_careless_raters_count_for_less():
    ratings, _ = simulate_ratings(np.random.default_rng(0), np.zeros((3, 8)), 100, careless=0)
    busiest = ratings["rater"].mode()[0]
    theirs = ratings["rater"] == busiest
    ratings.loc[theirs, "score"] = np.random.default_rng(1).integers(1, 5, theirs.sum())
    reliability = analysis.calibrate(ratings).raters.set_index("rater")["reliability"]
    assert reliability.idxmin() == str(busiest)
    assert reliability.min() < 0.6 < reliability.median() <= reliability.max() == 1


@pytest.mark.parametrize("method", QUICK)
def test_the_seed_decides_the_result_and_the_order_of_rows_does_not(method):
    ratings, _ = simulate_ratings(np.random.default_rng(0), np.zeros((5, 2)), 20)
    first, shuffled = (analysis.calibrate(r, method, seed=3) for r in (ratings, ratings.sample(frac=1)))
    assert_frame_equal(first.differences, shuffled.differences)
    other = analysis.calibrate(ratings, method, seed=4).scores["mean"]
    assert 0 < abs(other - first.scores["mean"]).max() < 0.03


@pytest.mark.parametrize(("best", "winner"), [(None, "good"), (1, "poor"), (2.7, "fair")])
def test_best_follows_the_direction_of_the_question(study, best, winner):
    result = analysis.calibrate(study, scales={"fun": Scale(1, 4, best=best)})
    assert by_system(result).loc[winner, "p_best"] > 0.95
    assert by_system(result).loc[winner, "rank_low"] == 1
    wins = result.differences.query("question == 'fun'")
    wins = wins[(wins["system_a"] == winner) | (wins["system_b"] == winner)]
    assert (wins["p_a_better"].round() == (wins["system_a"] == winner)).all()


@pytest.mark.parametrize("method", QUICK)
def test_a_slider_gives_the_same_result_stretched(study, method):
    points = analysis.calibrate(study, method).scores[["mean", "low", "high"]]
    slider = analysis.calibrate(study.assign(score=(study["score"] - 1) * 100 / 3), method)
    assert_frame_equal(slider.scores[["mean", "low", "high"]], (points - 1) * 100 / 3, atol=0.01)


def test_binary_answers_are_held_against_chance_and_stay_in_their_scale(ratings_of):
    rows = [(system, r, int(system == "clear" or r % 2)) for r in range(40) for system in ("clear", "vague")]
    scores = by_system(analysis.calibrate(ratings_of(*rows), scales={"q": Scale(0, 1, chance=0.5)}), "q")
    assert scores["above_chance"].to_dict() == {"clear": True, "vague": False}
    assert 0.8 < scores.loc["clear", "low"] < 0.95 < scores.loc["clear", "high"] <= 1


def test_repeating_a_label_on_every_message_adds_no_certainty(study):
    messages = pd.concat([study.assign(message=i) for i in range(6)])
    assert_frame_equal(analysis.calibrate(messages).differences, analysis.calibrate(study).differences)


APART = [(system, f"{system}{r}", base + r % 2) for system, base in (("a", 1), ("b", 3)) for r in range(9)]


@pytest.mark.parametrize("method", QUICK)
@pytest.mark.parametrize(
    ("rows", "note"),
    [
        (APART, "the two share no rater"),
        ([("a", 1, 1), ("a", 1, 2), ("b", 1, 4), ("b", 1, 4)], "a has only one rater"),
        ([("a", 1, 1), ("a", 2, 2), ("a", 3, 1), ("b", 1, 4)], "b has only one rating"),
        ([(system, r, 3) for system in "ab" for r in range(5)], "all answers are equal"),
    ],
)
def test_a_comparison_that_the_design_cannot_support_says_so(ratings_of, method, rows, note):
    result = analysis.calibrate(ratings_of(*rows), method, {"q": Scale(1, 4)})
    (row,) = result.differences.itertuples()
    assert (row.note, row.low, row.high, row.survives) == (note, -3, 3, False)
    assert np.isnan([row.sd, row.p_a_better, *result.scores["p_best"]]).all()


def test_a_few_answers_that_agree_are_not_taken_as_exact():
    rows = [(rater, chat, message, message) for rater in "ab" for chat in "cd" for message in (0, 1)]
    ratings = pd.DataFrame(rows, columns=["rater", "conversation", "message", "score"])
    (row,) = analysis.calibrate(ratings.assign(system="s", question="q")).scores.itertuples()
    assert row.low < 0.2 < 0.8 < row.high


def test_systems_that_share_no_rater_compare_if_raters_were_randomised(ratings_of):
    (row,) = analysis.calibrate(
        ratings_of(*APART), settings=Settings(randomised=True)
    ).differences.itertuples()
    assert -2.7 < row.low < -2 < row.high < -1.3
    assert row.note == "the two share no rater"


@pytest.mark.parametrize("seed", range(25))
def test_any_small_ragged_study_gives_ordered_numbers_within_the_scale(seed):
    rng = np.random.default_rng(seed)
    n, most = rng.integers(1, 40), rng.integers(1, 7, 5)
    names = ["rater", "system", "conversation", "question", "score"]
    ratings = pd.DataFrame(rng.integers(0, most, (n, 5)), columns=names).drop_duplicates(names[:4])
    result = analysis.calibrate(ratings, QUICK[seed % 5 == 0], {str(q): Scale(0, 5) for q in range(6)})
    assert result.scores.eval("0 <= low <= mean <= high <= 5").all()
    assert (result.differences["low"] <= result.differences["high"]).all()


def test_the_mixed_model_is_generalised_least_squares():
    ratings, _ = simulate_ratings(np.random.default_rng(0), np.array([[0.0], [1], [2]]), 12, judges=3)
    system, rater, conversation = (ratings[name].to_numpy() for name in ("system", "rater", "conversation"))
    score, spread = ratings["score"].to_numpy(float), np.linspace(1, 2, rater.max() + 1)
    answers = Answers(
        "q", Scale(1, 4), list("abc"), system, rater, conversation, np.arange(len(score)), score
    )
    model, dispersion = MixedModel(answers, spread), np.array([0.5, 1, 2])
    leniency, taste = np.exp(model.log_ratios)
    same_rater, same_system, same_chat = (x[:, None] == x for x in (rater, system, conversation))
    own = spread[rater] * (np.eye(len(score)) + taste * (same_rater & same_system))
    design = np.eye(3)[system]
    weights = np.linalg.solve(own + leniency * same_rater, design)
    estimator = np.linalg.solve(design.T @ weights, weights.T)
    true = (
        dispersion[system] * (own + model.conversation_ratio * (same_chat & ~same_rater))
        + leniency * same_rater
    )
    assert model.conversation_ratio > 0
    assert model.fit.mean == pytest.approx(estimator @ score)
    assert model.covariance(dispersion) == pytest.approx(model.fit.noise * estimator @ true @ estimator.T)


@pytest.mark.parametrize("truth", [0, 0.5, 1.5, 3, 8])
def test_an_interval_covers_even_a_value_that_the_prior_finds_unlikely(truth):
    estimate = truth + np.random.default_rng(0).standard_normal(8000)
    low, high = assisted_interval(estimate, np.ones(8000), 1e6, estimate / 2, np.full(8000, 0.5**0.5))
    assert 0.943 < ((low < truth) & (truth < high)).mean() < 0.985
    assert truth > 1.5 or (high - low).mean() < 2 * 1.96


@pytest.mark.parametrize(
    ("case", "studies", "least", "most"),
    [
        ("2 systems", 50, 0.91, 0.99),
        ("5 systems", 12, 0.92, 0.99),
        ("29 systems", 3, 0.93, 0.975),
        ("one system on one question", 8, 0.88, 1),
        ("5 equal systems", 8, 0.94, 1),
    ],
)
def test_intervals_cover_in_simulated_studies(case, studies, least, most):
    assert least <= ratings_coverage(case, studies)["default"] <= most


def test_holm_skips_comparisons_that_were_not_made():
    assert holm(np.array([0.04, np.nan, 0.01, 0.03])) == pytest.approx(
        [0.06, np.nan, 0.03, 0.06], nan_ok=True
    )


def test_bad_input_is_refused_clearly(study):
    for call, message in [
        (lambda: analysis.calibrate(study, "magic"), "method: Input should be"),
        (lambda: analysis.calibrate(study.drop(columns="rater")), "no rater column"),
        (lambda: analysis.calibrate(study, scales={"fun": Scale(1, 3)}), "4 is outside the scale of fun"),
        (lambda: analysis.calibrate(study.assign(score=None)), "Every answer is blank"),
        (lambda: analysis.calibrate(pd.concat([study] * 2).assign(system=range(600))), "the limit is 300"),
        (lambda: Scale(4, 1), "from low to high"),
    ]:
        with pytest.raises(analysis.InputError, match=message):
            call()
