"""Bradley–Terry strengths with Davidson's (1970) ties and a pull towards the left side.

    d = strength[a] − strength[b] + left        P(a) : P(tie) : P(b) = exp(d/2) : exp(tie) : exp(−d/2)

Wide normal priors keep the strength of an unbeaten system finite.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import brentq
from scipy.sparse.csgraph import connected_components
from scipy.special import softmax, stdtrit

from analysis.clusters import Clusters

PRIOR_SD = 3.0


@dataclass
class Strengths:
    estimates: np.ndarray  # systems × (strength, low, high), centred within each group
    group: np.ndarray  # systems that no chain of votes links are in different groups
    left: np.ndarray  # the left side's advantage, low and high; NaN unless some pair was seen both ways


def fit(a: np.ndarray, b: np.ndarray, side: np.ndarray, clusters: Clusters) -> Strengths:
    """`a` and `b` code the left and right system from 0 up; `side` is 1, 0 for a tie, or −1."""
    size, n = max(a.max(), b.max()) + 1, len(side)
    met = sparse.csr_array((np.ones(n), (a, b)), shape=(size, size))
    group, swapped = connected_components(met)[1], met.multiply(met.T).nnz > 0
    rows = np.arange(n)
    # The parameters are the strengths, then `left`, then `tie`.
    gap = sparse.csr_array(
        (np.repeat([0.5, -0.5, 0.5 * swapped], n), (np.tile(rows, 3), np.r_[a, b, np.full(n, size)])),
        shape=(n, size + 2),
    )
    tied, tie_axis = side == 0, np.eye(size + 2)[-1]
    parameters = np.zeros(size + 2)
    for _ in range(100):
        half = gap @ parameters
        win, tie, loss = softmax([half, np.full(n, parameters[-1] if tied.any() else -np.inf), -half], axis=0)
        lean, tie_residual = side - (win - loss), tied - tie
        curvature = win + loss - (win - loss) ** 2
        cross = np.outer(gap.T @ (-(win - loss) * tie), tie_axis)
        information = (gap.T @ (gap * curvature[:, None])).toarray() + cross + cross.T
        information += np.diag(PRIOR_SD**-2 + tie_axis * (tie * (1 - tie)).sum())
        gradient = gap.T @ lean + tie_axis * tie_residual.sum() - parameters / PRIOR_SD**2
        step = np.linalg.solve(information, gradient)
        parameters += step / max(1, abs(step).max() / 2)
        if abs(step).max() < 1e-8:
            break
    covariance = np.linalg.inv(information)

    _, first, count = np.unique((a * size + b) * 3 + side, return_index=True, return_counts=True)
    distinct, outcome = gap[first], side[first]

    def cost(at: np.ndarray) -> float:
        """Minus the log posterior."""
        half, tie = distinct @ at, at[-1] if tied.any() else -np.inf
        chosen = np.where(outcome == 0, tie, outcome * half)
        return count @ (np.logaddexp(np.logaddexp(half, -half), tie) - chosen) + at @ at / PRIOR_SD**2 / 2

    least = cost(parameters)

    def interval(contrast: np.ndarray) -> np.ndarray:
        direction = covariance @ contrast
        reach = gap @ direction
        share = reach**2 * curvature + 1e-300
        influence = reach * lean + direction[-1] * tie_residual
        variance, dof = clusters.variance(influence, share / share.sum(), contrast @ direction)
        # The ends follow the posterior's own shape, which is lopsided for a system that rarely loses.
        sd = np.sqrt(contrast @ direction)
        width = stdtrit(dof, 0.975) * np.sqrt(variance) / sd

        def excess(step: float) -> float:
            return np.sqrt(2 * max(cost(parameters + step * direction / sd) - least, 0)) - width

        far = 2 * width * PRIOR_SD * sd / np.linalg.norm(direction)
        ends = [brentq(excess, 0, end, xtol=1e-4) for end in (-far, far)]
        return contrast @ parameters + sd * np.array([0, *ends])

    together = group[:, None] == group
    centred = np.pad(np.eye(size) - together / together.sum(axis=1), [(0, 0), (0, 2)])
    left = interval(np.eye(size + 2)[size]) if swapped else np.full(3, np.nan)
    return Strengths(np.array([interval(contrast) for contrast in centred]), group, left)
