import krippendorff
import numpy as np
import pandas as pd
import pytest

import analysis
from analysis import Question, Scale, Settings


def flags(result):
    return result.raters.query("flags != ''").set_index("rater")["flags"].to_dict()


@pytest.fixture
def suspects(study):
    """The study, with three more raters who each give themselves away."""
    chats = study.drop_duplicates(["conversation", "question"]).head(12)
    gold = {"system": "good", "conversation": "check", "question": "attention", "expected": 2}
    return pd.concat(
        [
            study[study.groupby("rater")["score"].transform("nunique") > 1].assign(seconds=60),
            chats.assign(rater="flat", score=4, seconds=60),
            chats.assign(rater="quick", seconds=3),
            chats.assign(rater="asleep", seconds=60),
            pd.DataFrame([gold | {"rater": "asleep", "score": 4}, gold | {"rater": "flat", "score": 2}]),
        ]
    )


def test_flags_alone_exclude_nobody(suspects):
    result = analysis.calibrate(suspects)
    assert flags(result) == {"asleep": "failed_gold", "flat": "straight_lining", "quick": "too_fast"}
    assert result.raw["n"].sum() == len(suspects) - 2
    assert result.without_exclusions is None
    assert "No rater was excluded." in result.methods


def test_the_top_of_every_scale_is_one_answer(study):
    study["score"] = study["score"].mask(study["question"] == "sense", study["score"].clip(upper=3))
    top = study.head(12).assign(rater="top", score=[4, 3] * 6)
    assert flags(analysis.calibrate(pd.concat([study, top])))["top"] == "straight_lining"


def test_a_gold_item_may_be_a_label(saved):
    text = "rater,system,question,label,expected\na,s,q,joke,joke\nb,s,q,talk,joke\na,s,q,talk,\n"
    result = analysis.calibrate(analysis.read_ratings(saved(text)))
    assert flags(result) == {"b": "failed_gold"}
    assert result.labels[["label", "n"]].to_numpy().tolist() == [["talk", 1]]


def test_a_stated_rule_excludes_and_the_result_without_it_is_kept(suspects):
    rule = Settings(exclude=["too_fast", "failed_gold"], exclude_raters={"flat": "a colleague"})
    result = analysis.calibrate(suspects, settings=rule)
    assert set(result.raters.query("excluded")["rater"]) == {"asleep", "flat", "quick"}
    assert result.raw["n"].sum() == result.without_exclusions.raw["n"].sum() - 36
    grounds = "answered implausibly fast; failed gold or attention items; a colleague."
    assert f"We excluded 3 of {len(result.raters)} raters, on these grounds: {grounds}" in result.methods


def test_the_control_flag_gives_the_verdicts_of_ji_et_al(public_data):
    ratings = analysis.read_ratings(public_data / "ji2022" / "ratings_run1.csv")
    verdicts = pd.read_csv(public_data / "ji2022" / "authors_qc_run1.csv")

    def agreed(**more):
        raters = analysis.calibrate(ratings, "paper", settings=Settings(bad_system="qc", **more)).raters
        both = raters.merge(verdicts)
        return (both["flags"].str.contains("failed_control") == (both["authors_qc"] == "fail")).sum()

    assert agreed(bad_questions=["consistent", "fluent", "fun", "interesting", "topic"]) == 248
    assert agreed() == 235


def test_agreement_matches_an_established_library():
    rng = np.random.default_rng(0)
    grid = np.clip(rng.integers(1, 5, 40) + rng.integers(-1, 2, (4, 40)), 1, 4).astype(float)
    grid[rng.random(grid.shape) < 0.3] = np.nan
    table = pd.DataFrame(grid).rename_axis(index="rater", columns="conversation").stack().rename("score")
    ratings = pd.concat([table.reset_index().assign(system="s", question=q) for q in ("event", "fun")])
    result = analysis.calibrate(ratings, settings=Settings(questions={"event": Question(nominal=True)}))
    expected = [krippendorff.alpha(grid, level_of_measurement=level) for level in ("nominal", "interval")]
    assert result.agreement["alpha"].tolist() == pytest.approx(expected)
    assert set(result.scores["question"]) == {"fun"}


def test_labels_alone_give_shares_and_cohens_kappa():
    pairs = (
        [("talk", "talk")] * 20 + [("talk", "joke")] * 5 + [("joke", "talk")] * 10 + [("joke", "joke")] * 15
    )
    rows = [(rater, chat, label) for chat, pair in enumerate(pairs) for rater, label in enumerate(pair)]
    result = analysis.calibrate(
        pd.DataFrame(rows, columns=["rater", "conversation", "label"]).assign(system="s", question="q")
    )
    assert result.agreement.loc[0, ["items", "agreement", "kappa"]].tolist() == pytest.approx([50, 0.7, 0.4])
    assert result.labels.set_index("label")["share"].to_dict() == {"joke": 0.45, "talk": 0.55}


def test_ssa_counts_what_is_not_sensible_as_not_specific():
    labels = {"sensible": [1, 1, 0, 0], "specific": [1, 0, 1, None]}
    ratings = (
        pd.DataFrame(labels).rename_axis("message").reset_index().melt("message", None, "question", "score")
    )
    settings = Settings(ssa=("sensible", "specific"))
    result = analysis.calibrate(ratings.assign(rater="r", system="s", conversation="c"), settings=settings)
    assert result.raw.set_index("question")["mean"].to_dict() == {
        "sensible": 0.5,
        "specific": 0.25,
        "SSA": 0.375,
    }


def test_results_break_down_by_scenario_and_questions_correlate(study):
    study["scenario"] = np.where(study["conversation"] % 2, "gossip", "plans")
    result = analysis.calibrate(study, scales={"fun": Scale(1, 4)})
    expected = study.groupby(["question", "scenario", "system"])["score"].mean()
    assert (
        result.scenarios.set_index(["question", "scenario", "system"])["mean"].to_dict() == expected.to_dict()
    )
    assert result.scenarios.eval("low < mean < high").all()
    wide = study.pivot(index="conversation", columns="question", values="score")
    assert result.correlations["r"].item() == pytest.approx(wide["fun"].corr(wide["sense"]))
