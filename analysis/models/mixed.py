"""One question's linear mixed model, with the raters eliminated so that only systems are solved for.

    score = system + leniency[rater] + taste[rater, system] + conversation + noise

A cell is one rater's judgements of one system.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize

from analysis.models.base import Answers, Unpooled

FLOOR = 1e-3  # of the scale's span: the least noise that is believed


@dataclass
class Solution:
    """Generalised least squares at given variances, which are multiples of the noise variance."""

    mean: np.ndarray
    inverse: np.ndarray  # of the normal equations
    cell_weight: np.ndarray
    rater_precision: np.ndarray
    leniency: np.ndarray
    cell_residual: np.ndarray
    noise: float
    deviance: float


class MixedModel:
    """`spread` is each judgement's noise variance relative to the others, the same within a cell."""

    def __init__(self, answers: Answers, spread: np.ndarray, start: np.ndarray | None = None) -> None:
        self.answers, self.spread, self.size = answers, spread, len(answers.systems)
        cells, first, self.cell, self.count = np.unique(
            answers.rater * self.size + answers.system, True, True, True
        )
        self.rater, self.system = np.divmod(cells, self.size)
        self.cell_spread = spread[first]
        self.cell_mean = np.bincount(self.cell, answers.score) / self.count
        self.within = ((answers.score - self.cell_mean[self.cell]) ** 2 / spread).sum()
        self.dof = max(len(spread) - self.size, 1)
        self.row_starts = np.searchsorted(self.rater, np.arange(self.rater[-1] + 2))
        self.repeated = self.count.max() > 1
        self.log_ratios = self._learn_variances(np.array([-1.0, -3.0]) if start is None else start)
        self.solution = self.solve(self.log_ratios)

    def by_rater(self, values: np.ndarray) -> sparse.csr_array:
        """A value per cell, as a raters × systems matrix."""
        shape = (len(self.row_starts) - 1, self.size)
        return sparse.csr_array((values, self.system, self.row_starts), shape=shape)

    def solve(self, log_ratios: np.ndarray) -> Solution:
        leniency_ratio, taste_ratio = np.exp(log_ratios)
        weight = 1 / (self.cell_spread * (taste_ratio * self.repeated + 1 / self.count))
        precision = np.bincount(self.rater, weight) + 1 / leniency_ratio
        scaled = self.by_rater(weight / np.sqrt(precision)[self.rater])
        shared = (scaled.T @ scaled).toarray()
        factor = cho_factor(np.diag(np.bincount(self.system, weight)) - shared, check_finite=False)

        def without_leniency(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            leniency = np.bincount(self.rater, weight * values) / precision
            return values - leniency[self.rater], leniency

        inverse = cho_solve(factor, np.eye(self.size), check_finite=False)
        mean = inverse @ np.bincount(self.system, weight * without_leniency(self.cell_mean)[0])
        centred = self.cell_mean - mean[self.system]
        residual, leniency = without_leniency(centred)
        squares = self.within + (weight * residual) @ centred
        noise = max(squares / self.dof, (FLOOR * self.answers.scale.span) ** 2)
        determinants = (
            np.log(precision * leniency_ratio).sum()
            - np.log(weight).sum()
            + 2 * np.log(factor[0].diagonal()).sum()
        )
        deviance = self.dof * np.log(noise) + determinants
        return Solution(mean, inverse, weight, precision, leniency, residual, noise, deviance)

    def _objective(self, log_ratios: np.ndarray) -> float:
        """Minus the log posterior, with half-Cauchy priors on the two ratios of standard deviations."""
        log_prior = (log_ratios / 2 - np.logaddexp(0, log_ratios)).sum()
        return self.solve(log_ratios).deviance / 2 - log_prior

    def _learn_variances(self, start: np.ndarray) -> np.ndarray:
        options = {"xatol": 0.03, "fatol": 0.01, "initial_simplex": start + 0.5 * np.eye(3, 2)}
        found = minimize(
            self._objective, start, method="Nelder-Mead", bounds=[(-12, 10)] * 2, options=options
        )
        return found.x

    def surprises(self) -> tuple[np.ndarray, np.ndarray]:
        """Each judgement's standardised leave-one-out residual, and the share of it that is its own noise."""
        fit, cell = self.solution, self.cell
        per_judgement = (fit.cell_weight / self.count)[cell]
        pull = (self.answers.score - self.cell_mean[cell]) / self.spread + per_judgement * fit.cell_residual[
            cell
        ]
        precision = (1 - 1 / self.count[cell]) / self.spread + per_judgement / self.count[cell]
        precision -= per_judgement**2 / fit.rater_precision[self.answers.rater]
        precision *= self.dof / len(cell)
        return pull / np.sqrt(precision * fit.noise), precision * self.spread

    def unpooled(self) -> Unpooled:
        fit = self.solution
        return Unpooled(fit.mean, fit.noise * fit.inverse, self.dof)
