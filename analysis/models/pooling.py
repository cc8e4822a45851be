"""Partial pooling of the unpooled scores, across systems and across questions."""

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular

from analysis.models.base import DRAWS, Unpooled

WARM_UP, KEPT = 50, 250
K = {"tail": 4, "nu": 2, "rot": 1, "floor": 0.05, "A": 3.0}


def pool(
    estimates: list[Unpooled], systems: list[np.ndarray], correlation: np.ndarray, rng: np.random.Generator
) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    size, width = max(map(max, systems)) + 1, len(estimates)
    whiten = np.zeros((width, size, size))
    observed, units = np.zeros((width, size)), np.zeros(width)
    for q, (estimate, present) in enumerate(zip(estimates, systems, strict=True)):
        values, vectors = np.linalg.eigh(estimate.covariance)
        units[q] = np.sqrt(np.median(values))
        whiten[q][np.ix_(present, present)] = vectors * (units[q] / np.sqrt(values)) @ vectors.T
        observed[q, present] = estimate.mean / units[q]
    likelihood = np.einsum("pq,pik,qkj->piqj", np.linalg.inv(correlation), whiten, whiten, optimize=True)
    likelihood = likelihood.reshape(width * size, -1)
    evidence = likelihood @ observed.ravel()
    axes = np.linalg.eigh(correlation)[1] if K["rot"] else np.eye(width)

    typical, between_precision = np.ones(size), np.eye(width) / 4
    means, draws = [], []
    nu = K["nu"]
    for _ in range(WARM_UP + KEPT):
        centring = np.diag(typical) - np.outer(typical, typical) / typical.sum()
        root = cholesky(likelihood + np.kron(axes @ between_precision @ axes.T, centring), check_finite=False)
        means.append(cho_solve((root, False), evidence, check_finite=False))
        noise = rng.standard_normal((width * size, DRAWS // KEPT))
        draws.append(means[-1] + solve_triangular(root, noise, check_finite=False).T)
        scores = draws[-1][0].reshape(width, size).T @ axes
        scale = rng.gamma((nu + width) / 2, 1 / (nu * between_precision.diagonal() + K["A"] ** -2))
        scatter = scores.T @ centring @ scores + np.diag(2 * nu / scale + K["floor"] * nu)
        normal = np.linalg.solve(
            np.linalg.cholesky(scatter).T, rng.standard_normal((width, nu + width + size - 2))
        )
        between_precision = normal @ normal.T
        centre = typical @ scores / typical.sum()
        centre += np.linalg.solve(
            np.linalg.cholesky(between_precision * typical.sum()).T, rng.standard_normal(width)
        )
        distance = ((scores - centre) @ between_precision * (scores - centre)).sum(axis=1)
        typical = rng.gamma((K["tail"] + width) / 2, 2 / (K["tail"] + distance))
    mean = np.mean(means[WARM_UP:], axis=0).reshape(width, size)
    sample = np.concatenate(draws[WARM_UP:]).reshape(-1, width, size)
    return [
        (
            units[q] * mean[q, present],
            np.atleast_2d(np.cov(part := units[q] * sample[:, q, present], rowvar=False)),
            part,
        )
        for q, present in enumerate(systems)
    ]
