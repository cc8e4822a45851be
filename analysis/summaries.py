"""Turn one question's posterior into rows of scores and differences, saying where the design fails."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from analysis.intervals import assisted_interval, two_sided_p
from analysis.models.base import Answers, Posterior

TAILS = [0.025, 0.975]
MIN_SD = 1e-9


def summarise(answers: Answers, posterior: Posterior, randomised: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    scale, names = answers.scale, np.array(answers.systems, dtype=object)
    size = len(names)
    faults = _faults(answers)
    sound = faults == ""
    group = _rater_groups(answers)
    mean = np.clip(posterior.mean, scale.low, scale.high)
    merit = scale.merit(posterior.draws)

    sd, low, high, _ = _contrast(posterior, np.arange(size))
    scores = pd.DataFrame(
        {
            "system": names,
            "question": answers.question,
            "mean": mean,
            "sd": np.where(sound, sd, np.nan),
            "low": np.where(sound, np.clip(low, scale.low, mean), scale.low),
            "high": np.where(sound, np.clip(high, mean, scale.high), scale.high),
            "n": np.bincount(answers.system),
            **_ranks(merit, sound & (randomised or len(set(group[sound])) == 1)),
            "above_chance": [None] * size if scale.chance is None else sound & (low > scale.chance),
            "note": faults,
        }
    )

    a, b = np.triu_indices(size, 1)
    apart = np.where(group[a] != group[b], "the two share no rater", "")
    note = np.where(~sound[a], faults[a], np.where(~sound[b], faults[b], apart))
    supported = sound[a] & sound[b] & (randomised | (group[a] == group[b]))
    sd, low, high, p = _contrast(posterior, a, b)
    better = np.concatenate([(merit[:, [i]] > merit[:, i + 1 :]).mean(axis=0) for i in range(size)])
    gap = mean[a] - mean[b]
    differences = pd.DataFrame(
        {
            "question": answers.question,
            "system_a": names[a],
            "system_b": names[b],
            "mean": gap,
            "sd": np.where(supported, sd, np.nan),
            "low": np.where(supported, np.clip(low, -scale.span, gap), -scale.span),
            "high": np.where(supported, np.clip(high, gap, scale.span), scale.span),
            "p_a_better": np.where(supported, better, np.nan),
            "p": np.where(supported, p, np.nan),
            "note": note,
        }
    )
    return scores, differences


def _contrast(
    posterior: Posterior, a: np.ndarray, b: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The sd, 95% interval and p-value of systems `a`, or of `a` minus `b`."""

    def moments(mean: np.ndarray, cov: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        variance = cov[a, a] if b is None else cov[a, a] + cov[b, b] - 2 * cov[a, b]
        return mean[a] if b is None else mean[a] - mean[b], np.sqrt(np.maximum(variance, MIN_SD**2))

    mean, sd = moments(posterior.mean, posterior.covariance)
    if unpooled := posterior.unpooled:
        estimate, error = moments(unpooled.mean, unpooled.covariance)
        low, high = assisted_interval(estimate, error, unpooled.degrees_of_freedom, mean, sd)
        return sd, low, high, two_sided_p(estimate, error, unpooled.degrees_of_freedom)
    draws = np.ascontiguousarray(posterior.draws.T, dtype=np.float32)
    blocks = [draws] if b is None else (draws[i] - draws[i + 1 :] for i in range(len(draws)))
    tails = [round(tail * (draws.shape[1] - 1)) for tail in TAILS]
    low, high = np.concatenate([np.sort(block, axis=1)[:, tails] for block in blocks], dtype=float).T
    return sd, low, high, two_sided_p(mean, sd, np.inf)


def _ranks(merit: np.ndarray, ranked: np.ndarray) -> dict[str, np.ndarray]:
    """The chance of being best and a 95% range of ranks, among the systems that can be compared."""
    columns = {name: np.full(len(ranked), np.nan) for name in ("p_best", "rank_low", "rank_high")}
    if ranked.sum() > 1:
        ranks = (-merit[:, ranked]).argsort(axis=1).argsort(axis=1) + 1
        columns["p_best"][ranked] = (ranks == 1).mean(axis=0)
        columns["rank_low"][ranked], columns["rank_high"][ranked] = np.quantile(
            ranks, TAILS, axis=0, method="nearest"
        )
    return columns


def _faults(answers: Answers) -> np.ndarray:
    """For each system, why its score has no interval, or nothing."""
    table = pd.DataFrame({name: getattr(answers, name) for name in ("rater", "conversation", "judgement")})
    counts = table.groupby(answers.system).nunique()
    names = np.array(answers.systems, dtype=object)
    return np.select(
        [
            counts["judgement"] == 1,
            counts["rater"] == 1,
            counts["conversation"] == 1,
            np.full(len(names), np.ptp(answers.score) == 0),
        ],
        [
            names + " has only one rating",
            names + " has only one rater",
            names + " has only one conversation",
            np.full(len(names), "all answers are equal", dtype=object),
        ],
        "",
    )


def _rater_groups(answers: Answers) -> np.ndarray:
    """Systems are in one group when a chain of shared raters links them."""
    rated = sparse.csr_array((np.ones(len(answers.score)), (answers.rater, answers.system)))
    return connected_components(rated.T @ rated)[1]
