"""The default method: a mixed model per question, weighted by raters' reliability, then partial pooling."""

import numpy as np
import pandas as pd

from analysis.models.base import DRAWS, Answers, Posterior
from analysis.models.mixed import MixedModel
from analysis.models.pooling import pool

FEWEST_POOLED = 4  # systems; with fewer there is nothing to learn about how systems vary
MOST_POOLED = 1000  # scores at once; the cost grows with its cube, so more questions are pooled in batches
RELIABILITY_PRIOR = 20  # answers' worth of belief that a rater is as noisy as the rest


def fit(questions: list[Answers], seed: int) -> list[Posterior]:
    if not questions:
        return []
    rng = np.random.default_rng(seed)
    raters = max(answers.rater.max() for answers in questions) + 1
    models = [MixedModel(answers.by_judgement, np.ones(raters)) for answers in questions]
    spread = _rater_spread(models, raters)
    models = [MixedModel(model.answers, spread, model.log_ratios) for model in models]

    posteriors = []
    for model in models:
        unpooled = model.unpooled(model.dispersion())
        errors = rng.multivariate_normal(
            np.zeros(model.size), unpooled.covariance, DRAWS, check_valid="ignore"
        )
        dof = unpooled.degrees_of_freedom
        draws = unpooled.mean + errors * np.sqrt(dof / rng.chisquare(dof, (DRAWS, 1)))
        posterior = Posterior(unpooled.mean, unpooled.covariance, draws, model.fit.leniency, unpooled)
        posterior.reliability, posterior.diagnostics = 1 / spread, model.standard_deviations()
        posteriors.append(posterior)

    pooled = [q for q, m in enumerate(models) if m.size >= FEWEST_POOLED and np.ptp(m.answers.score) > 0]
    if pooled:
        systems = len({name for q in pooled for name in questions[q].systems})
        for batch in np.array_split(pooled, -(-len(pooled) // (MOST_POOLED // systems))):
            _pool([models[q] for q in batch], [posteriors[q] for q in batch], rng)
    return posteriors


def _pool(models: list[MixedModel], posteriors: list[Posterior], rng: np.random.Generator) -> None:
    """Pool as if all systems were equally noisy, which predicts better, then give each its own spread."""
    names = pd.Index(sorted({name for model in models for name in model.answers.systems}))
    systems = [names.get_indexer(model.answers.systems) for model in models]
    estimates = [model.unpooled(np.ones(model.size)) for model in models]
    correlation = _correlation(_surprises(models, "conversation"))
    results = pool(estimates, systems, correlation, rng)
    for posterior, estimate, (mean, draws) in zip(posteriors, estimates, results, strict=True):
        stretch = np.sqrt(_contrast_variance(posterior.covariance) / _contrast_variance(estimate.covariance))
        errors = draws - draws.mean(axis=0)
        common = errors.mean(axis=1, keepdims=True)
        posterior.mean, posterior.draws = mean, mean + common + stretch * (errors - common)
        posterior.covariance = np.cov(posterior.draws, rowvar=False)


def _contrast_variance(covariance: np.ndarray) -> np.ndarray:
    """Of each system's distance from the average system."""
    return covariance.diagonal() - 2 * covariance.mean(axis=0) + covariance.mean()


def _surprises(models: list[MixedModel], unit: str) -> np.ndarray:
    """Questions × units (conversations or judgements): summed residuals, 0 where there is no answer."""
    codes = [getattr(model.answers, unit) for model in models]
    size = max(map(np.max, codes)) + 1
    return np.array([np.bincount(c, model.surprise, size) for c, model in zip(codes, models, strict=True)])


def _correlation(surprises: np.ndarray) -> np.ndarray:
    scatter = surprises @ surprises.T
    scatter += np.diag(scatter.diagonal() * max(len(scatter) / surprises.shape[1], 0.01) + 1e-9)
    return scatter / np.sqrt(np.outer(scatter.diagonal(), scatter.diagonal()))


def _rater_spread(models: list[MixedModel], raters: int) -> np.ndarray:
    """Each rater's noise variance over the typical one, from how odd their answers are, taken together.

    Nobody counts for more than the typical rater, since giving one answer to everything is not noisy.
    """
    surprises = _surprises(models, "judgement")
    oddness = surprises * np.linalg.solve(_correlation(surprises), surprises)
    total, count = np.zeros((2, raters))
    for odd, model in zip(oddness, models, strict=True):
        total += np.bincount(model.answers.rater, odd[model.answers.judgement], raters)
        count += np.bincount(model.answers.rater, minlength=raters)
    return np.maximum((RELIABILITY_PRIOR + total) / (RELIABILITY_PRIOR + count), 1)
