"""The calibration of Kulikov et al. 2019, as See et al. used it, one question at a time.

    mu_s ~ Uniform(low, high)    quality_s ~ Normal(mu_s, 1)    bias_r ~ Normal(0, 1)
    score ~ Normal(quality_s + bias_r, 1)

The biases integrate out. Given mu, quality is then Gaussian, and given quality, mu is a truncated normal:
a Gibbs sampler that forgets its start within a few steps.
"""

import numpy as np
from scipy import sparse
from scipy.special import ndtr, ndtri

from analysis.models.base import DRAWS, Answers, Posterior
from analysis.settings import Scale

CHAINS, WARM_UP = 200, 15


def fit(questions: list[Answers], seed: int) -> list[Posterior]:
    return [_fit_question(answers, np.random.default_rng(seed)) for answers in questions]


def unit(scale: Scale) -> float:
    """The points that count as 1. Variances fixed at 1 suit scales of three to seven steps only."""
    return scale.span / 2 if scale.span < 2 else 1.0 if scale.span <= 6 else scale.span / 3


def _fit_question(answers: Answers, rng: np.random.Generator) -> Posterior:
    answers = answers.by_judgement
    step, low, size = unit(answers.scale), answers.scale.low, len(answers.systems)
    score, top = (answers.score - low) / step, answers.scale.span / step
    counts = sparse.csr_array((np.ones(len(score)), (answers.rater, answers.system)))
    rater_precision, rater_total = counts.sum(axis=1) + 1, np.bincount(answers.rater, score)
    shared = (counts.T @ (counts / rater_precision[:, None])).toarray()
    covariance = np.linalg.inv(np.diag(counts.sum(axis=0) + 1) - shared)
    evidence = np.bincount(answers.system, score) - counts.T @ (rater_total / rater_precision)
    root = np.linalg.cholesky(covariance).T

    mu, means, draws = rng.uniform(0, top, (CHAINS, size)), [], []
    for _ in range(WARM_UP + DRAWS // CHAINS):
        means.append((evidence + mu) @ covariance)
        draws.append(quality := means[-1] + rng.standard_normal(mu.shape) @ root)
        mu = np.clip(quality + ndtri(rng.uniform(ndtr(-quality), ndtr(top - quality))), 0, top)
    conditional = np.concatenate(means[WARM_UP:])
    mean = conditional.mean(axis=0)
    return Posterior(
        mean=low + step * mean,
        covariance=step**2 * (covariance + np.cov(conditional.T)),
        draws=low + step * np.concatenate(draws[WARM_UP:]),
        leniency=step * (rater_total - counts @ mean) / rater_precision,
    )
