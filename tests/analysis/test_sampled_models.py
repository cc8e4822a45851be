"""The tests that compile a model in PyMC."""

import numpy as np
import pytest
from scipy.special import expit

import analysis
from benchmarks.simulation import simulate_ratings


def test_the_papers_calibration_matches_the_same_model_in_pymc(ratings_of):
    import pymc as pm

    rows = [(0, 0, 4), (1, 0, 3), (0, 1, 3), (1, 1, 2), (1, 2, 4), (2, 0, 1), (2, 2, 1)]
    system, rater, score = np.array(rows).T
    with pm.Model():
        quality = pm.Normal("quality", pm.Uniform("mu", 1, 4, shape=3), 1)
        pm.Normal("score", quality[system] + pm.Normal("bias", 0, 1, shape=3)[rater], 1, observed=score)
        trace = pm.sample(
            3000, tune=300, chains=1, random_seed=0, progressbar=False, compute_convergence_checks=False
        )
    draws = trace.posterior["quality"].to_numpy()[0]
    scores = analysis.calibrate(ratings_of(*rows), "paper", {"q": analysis.Scale(1, 4)}).scores
    assert scores["mean"].to_numpy() == pytest.approx(draws.mean(axis=0), abs=0.06)
    assert scores["sd"].to_numpy() == pytest.approx(draws.std(axis=0), abs=0.04)


def test_the_ordinal_method_finds_the_truth_on_any_scale_or_gives_no_result(monkeypatch):
    from analysis.models import ordinal

    rng = np.random.default_rng(0)
    ratings, truth = simulate_ratings(rng, np.repeat([[-0.8], [0.0], [0.8]], 4, axis=1), 40, careless=0)
    ratings["rater"] = ratings["conversation"] // 3
    ratings["score"] = np.choose(
        ratings["question"],
        [ratings["score"], ratings["score"] > 2, 25 * ratings["score"] - rng.uniform(0, 25, len(ratings)), 3],
    )
    samplers, sampler = [], ordinal.Sampler
    monkeypatch.setattr(
        ordinal, "Sampler", lambda d: (samplers or samplers.append(sampler(d)) or samplers)[0]
    )

    result = analysis.calibrate(ratings, "ordinal")
    points, binary, slider, unanimous = (table for _, table in result.scores.groupby("question"))
    assert (abs(points["mean"] - truth[:, 0]) < 3 * points["sd"]).all()
    assert (abs(slider["mean"] - (25 * truth[:, 0] - 12.5)) < 3 * slider["sd"]).all()
    assert binary["mean"].to_numpy() == pytest.approx(result.raw.query("question == '1'")["mean"], abs=0.04)
    assert set(unanimous["note"]) == {"all answers are equal"}
    assert result.diagnostics.dropna().eval("r_hat <= 1.01 and ess >= 400 and divergences == 0").sum() == 3

    monkeypatch.setattr(ordinal, "ATTEMPTS", [{"tune": 20, "draws": 20}])
    with pytest.raises(analysis.InputError, match="did not converge"):
        analysis.calibrate(ratings, "ordinal")


def test_an_expected_answer_averages_over_raters():
    from analysis.models.ordinal import expected_answer

    latent = 0.5 + 1.5 * np.random.default_rng(0).standard_normal(200_000)
    simulated = (1 + expit(latent + 1) + 2 * expit(latent - 1)).mean()
    found = expected_answer(np.array([0.5]), np.array([-1.0, 1.0]), np.array(1.5), np.array([1, 2, 4]))
    assert found == pytest.approx([simulated], abs=0.005)
