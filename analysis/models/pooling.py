"""Partial pooling of unpooled scores across systems and questions, by Gibbs sampling.

    estimates ~ Normal(scores, their errors' covariance)
    a system's scores on all questions ~ Student(3, centre, between)

Each question is measured in standard errors. `between` has the prior of Huang and Wand (2013), kept a
little off zero, and is integrated over: a plugged-in estimate makes intervals far too narrow.
"""

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular

from analysis.models.base import DRAWS, Unpooled

WARM_UP, KEPT = 50, 400
TAIL = 3  # heavy, so that an outlying system neither shrinks much nor stops the others from shrinking
PRIOR_SCALE, LEAST_SCATTER = 3.0, 0.1


def pool(
    estimates: list[Unpooled], systems: list[np.ndarray], correlation: np.ndarray, rng: np.random.Generator
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each question's posterior mean and draws.

    `systems` holds each question's codes, and `correlation` is that of errors between questions.
    """
    size, width = max(map(max, systems)) + 1, len(estimates)
    whiten, observed, units = np.zeros((width, size, size)), np.zeros((width, size)), np.zeros(width)
    for q, (estimate, present) in enumerate(zip(estimates, systems, strict=True)):
        values, vectors = np.linalg.eigh(estimate.covariance)
        units[q] = np.sqrt(np.median(values))
        whiten[q][np.ix_(present, present)] = vectors * (units[q] / np.sqrt(values)) @ vectors.T
        observed[q, present] = estimate.mean / units[q]
    stacked = whiten.reshape(-1, size)
    likelihood = np.kron(np.linalg.inv(correlation), np.ones((size, size))) * (stacked @ stacked.T)
    mean, draws = _sample(likelihood, observed, rng)
    return [(units[q] * mean[q, rated], units[q] * draws[:, q, rated]) for q, rated in enumerate(systems)]


def _sample(
    likelihood: np.ndarray, observed: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    width, size = observed.shape
    evidence = likelihood @ observed.ravel()
    typical, precision = np.ones(size), np.eye(width) / PRIOR_SCALE**2
    means, draws = [], []
    for _ in range(WARM_UP + KEPT):
        # The centre has a flat prior, and is integrated out of the next two steps.
        centring = np.diag(typical) - np.outer(typical, typical) / typical.sum()
        joint = np.kron(precision, centring)
        joint += likelihood
        root = cholesky(joint.T, lower=True, overwrite_a=True, check_finite=False)
        means.append(cho_solve((root, True), evidence, check_finite=False))
        noise = rng.standard_normal((width * size, DRAWS // KEPT))
        draws.append(means[-1] + solve_triangular(root, noise, "T", lower=True, check_finite=False).T)
        scores = draws[-1][0].reshape(width, size).T

        tightness = rng.gamma((1 + width) / 2, 1 / (precision.diagonal() + PRIOR_SCALE**-2))
        scatter = scores.T @ centring @ scores + np.diag(2 * tightness + LEAST_SCATTER)
        wishart = _inverse_root(scatter, rng.normal(size=(width, width + size - 1)))
        precision = wishart @ wishart.T

        centre = typical @ scores / typical.sum()
        offsets = scores - centre - _inverse_root(precision * typical.sum(), rng.standard_normal(width))
        typical = rng.gamma((TAIL + width) / 2, 2 / (TAIL + (offsets @ precision * offsets).sum(axis=1)))
    mean = np.mean(means[WARM_UP:], axis=0)
    return mean.reshape(width, size), np.concatenate(draws[WARM_UP:]).reshape(-1, width, size)


def _inverse_root(precision: np.ndarray, noise: np.ndarray | float) -> np.ndarray:
    """Standard normal noise, turned to have this precision."""
    return np.linalg.solve(np.linalg.cholesky(precision).T, noise)
