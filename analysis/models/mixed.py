"""One question's linear mixed model, with the raters eliminated so that only systems are solved for.

    score = system + leniency[rater] + taste[rater, system] + conversation + noise

A cell holds one rater's judgements of one system. The fit counts the conversation as part of the noise;
`unpooled` then adds what raters who judged the same conversation have in common.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize

from analysis.models.base import Answers, Unpooled

PRIOR_NOISE = 0.25  # of the scale's span; one answer's worth, so that a few that agree are not taken as exact
PRIOR_SCALES = [1.0, 0.5]  # of the sd of leniency and of taste, as multiples of that of noise
DISPERSION_PRIOR = 30  # judgements' worth of belief that a system's noise follows from its mean


@dataclass
class Solution:
    """Generalised least squares at given variances, which are multiples of `noise`."""

    mean: np.ndarray
    inverse: np.ndarray  # of the normal equations
    cell_weight: np.ndarray
    cell_residual: np.ndarray
    rater_precision: np.ndarray
    leniency: np.ndarray
    noise: float
    cost: float  # minus the log posterior of the variances


class MixedModel:
    """`spread` is each rater's noise variance relative to the others'."""

    def __init__(self, answers: Answers, spread: np.ndarray, start: np.ndarray | None = None) -> None:
        self.answers, self.size, self.spread = answers, len(answers.systems), spread[answers.rater]
        cells, self.cell, self.count = np.unique(
            answers.rater * self.size + answers.system, return_inverse=True, return_counts=True
        )
        self.rater, self.system = np.divmod(cells, self.size)
        self.row_starts = np.searchsorted(self.rater, np.arange(self.rater[-1] + 2))
        self.cell_spread = spread[self.rater]
        self.cell_mean = np.bincount(self.cell, answers.score) / self.count
        self.within = ((answers.score - self.cell_mean[self.cell]) ** 2 / self.spread).sum()
        self.dof = max(len(self.cell) - self.size, 1)
        # Taste can be told from noise only where some rater met a system twice.
        self.has_taste = self.count.max() > 1
        if start is None:
            start = np.array([-1.0, -2.5][: 1 + self.has_taste])
        simplex = start + 0.4 * np.eye(len(start) + 1, len(start))
        self.log_ratios = minimize(
            lambda log_ratios: self.solve(log_ratios).cost,
            start,
            method="Nelder-Mead",
            bounds=[(-12, 10)] * len(start),
            options={"xatol": 0.05, "fatol": 0.05, "initial_simplex": simplex},
        ).x
        self.fit = self.solve(self.log_ratios)

    def solve(self, log_ratios: np.ndarray) -> Solution:
        """The variances of leniency and taste over that of noise; their roots have half-Cauchy priors."""
        leniency_ratio, taste_ratio = np.exp(log_ratios[0]), np.exp(log_ratios[1:]).sum()
        weight = 1 / (self.cell_spread * (taste_ratio + 1 / self.count))
        precision = np.bincount(self.rater, weight) + 1 / leniency_ratio
        shared = self._gram(weight / np.sqrt(precision)[self.rater])
        normal = np.diag(np.bincount(self.system, weight)) - shared
        factor = cho_factor(normal, check_finite=False)
        inverse = cho_solve(factor, np.eye(self.size), check_finite=False)

        def leniency_in(values: np.ndarray) -> np.ndarray:
            return np.bincount(self.rater, weight * values) / precision

        adjusted = self.cell_mean - leniency_in(self.cell_mean)[self.rater]
        mean = inverse @ np.bincount(self.system, weight * adjusted)
        centred = self.cell_mean - mean[self.system]
        leniency = leniency_in(centred)
        residual = centred - leniency[self.rater]
        squares = self.within + (weight * residual) @ centred
        noise = (squares + (PRIOR_NOISE * self.answers.scale.span) ** 2) / (self.dof + 1)
        volume = np.log(precision * leniency_ratio).sum() - np.log(weight).sum()
        cost = ((self.dof + 1) * np.log(noise) + volume) / 2 + np.log(factor[0].diagonal()).sum()
        scaled = log_ratios - 2 * np.log(PRIOR_SCALES[: len(log_ratios)])
        cost -= (scaled / 2 - np.logaddexp(0, scaled)).sum()
        return Solution(mean, inverse, weight, residual, precision, leniency, noise, cost)

    @cached_property
    def precision(self) -> np.ndarray:
        """Of each judgement given all the others, in units of the noise."""
        count, weight = self.count[self.cell], (self.fit.cell_weight / self.count)[self.cell]
        own = (1 - 1 / count) / self.spread + weight / count
        return (own - weight**2 / self.fit.rater_precision[self.answers.rater]) * self.dof / len(count)

    @cached_property
    def surprise(self) -> np.ndarray:
        """Each judgement's leave-one-out residual, standardised."""
        between = (self.fit.cell_weight * self.fit.cell_residual / self.count)[self.cell]
        within = (self.answers.score - self.cell_mean[self.cell]) / self.spread
        return (within + between) / np.sqrt(self.precision * self.fit.noise)

    @cached_property
    def shared(self) -> np.ndarray:
        """Which judgements are of a conversation that somebody else judged too."""
        return np.bincount(self.answers.conversation)[self.answers.conversation] > 1

    @cached_property
    def conversation_ratio(self) -> float:
        """The part of the noise that belongs to the conversation, by the method of moments."""
        if not self.shared.any():
            return np.nan
        conversation = self.answers.conversation

        def products(values: np.ndarray) -> float:
            return (np.bincount(conversation, values) ** 2).sum() - (values**2).sum()

        count = len(np.unique(conversation))
        ratio = products(self.surprise * np.sqrt(self.precision)) / products(self.precision)
        return float(np.clip(ratio * count / max(count - self.size, 1), 0, self.spread.min()))

    def dispersion(self) -> np.ndarray:
        """Each system's noise over the average: less near the scale's ends, more if raters disagree."""
        answers, own = self.answers, self.precision * self.spread
        height = (answers.score - answers.scale.low) / answers.scale.span
        rate = (np.bincount(answers.system, height) + 2) / (np.bincount(answers.system) + 4)
        expected = rate * (1 - rate) / (rate * (1 - rate))[answers.system].mean()
        evidence = np.bincount(answers.system, own**2)
        seen = evidence + np.bincount(answers.system, own * (self.surprise**2 - 1))
        return np.maximum((DISPERSION_PRIOR * expected + seen) / (DISPERSION_PRIOR + evidence), 0.1)

    def covariance(self, dispersion: np.ndarray) -> np.ndarray:
        """Of the estimates' errors, given each system's dispersion and who shared a conversation."""
        fit, answers = self.fit, self.answers
        weight = fit.cell_weight / self.count
        borrowed = self._by_rater(fit.cell_weight / fit.rater_precision[self.rater])
        # What each cell adds beyond the variance that the fit assumed for it.
        excess = (dispersion[self.system] - 1) * fit.cell_weight
        middle = np.zeros_like(fit.inverse)
        if self.shared.any():
            cell, ratio = self.cell[self.shared], self.conversation_ratio * dispersion
            reach = weight[cell] * np.sqrt(ratio)[self.system[cell]]
            excess -= np.bincount(cell, reach**2, len(excess))
            conversation = np.unique(answers.conversation[self.shared], return_inverse=True)[1]
            direct, through_raters = (
                sparse.csr_array((reach, (conversation, codes[cell])), shape=(conversation.max() + 1, size))
                for codes, size in ((self.system, self.size), (self.rater, borrowed.shape[0]))
            )
            effect = direct - through_raters @ borrowed
            middle += (effect.T @ effect).toarray()
        cross = (self._by_rater(excess).T @ borrowed).toarray()
        middle += np.diag(np.bincount(self.system, excess)) - cross - cross.T
        middle += (borrowed.T @ (borrowed * np.bincount(self.rater, excess)[:, None])).toarray()
        return fit.noise * (fit.inverse + fit.inverse @ middle @ fit.inverse)

    def unpooled(self, dispersion: np.ndarray) -> Unpooled:
        return Unpooled(self.fit.mean, self.covariance(dispersion), self._degrees_of_freedom())

    def standard_deviations(self) -> dict[str, float]:
        noise, ratios = self.fit.noise, np.exp(self.log_ratios)
        typical = self.spread.mean()
        variances = {
            "leniency_sd": ratios[0],
            "taste_sd": ratios[1] * typical if self.has_taste else np.nan,
            "conversation_sd": self.conversation_ratio,
            "noise_sd": max(typical - np.nan_to_num(self.conversation_ratio), 0),
        }
        return {name: float(np.sqrt(noise * ratio)) for name, ratio in variances.items()}

    def _degrees_of_freedom(self) -> float:
        """Satterthwaite's, for a typical difference, from how well each variance is known."""

        def log_variance(fit: Solution) -> float:
            return np.log(fit.noise * (np.trace(fit.inverse) - fit.inverse.sum() / (self.size + 1e-6)))

        doubt = 1 / self.dof
        for step in 0.5 * np.eye(len(self.log_ratios)):
            up, down = self.solve(self.log_ratios + step), self.solve(self.log_ratios - step)
            curvature = max(4 * (up.cost + down.cost - 2 * self.fit.cost), 0.25)
            doubt += (log_variance(up) - log_variance(down)) ** 2 / curvature / 2
        if self.shared.any():
            doubt = max(doubt, 1 / max(len(np.unique(self.answers.conversation)) - self.size, 1))
        return max(1 / doubt, 1)

    def _gram(self, values: np.ndarray) -> np.ndarray:
        """The inner products of the columns of `_by_rater`. For a small study, dense is far quicker."""
        if len(self.row_starts) * self.size > 100_000:
            matrix = self._by_rater(values)
            return (matrix.T @ matrix).toarray()
        dense = np.zeros((len(self.row_starts), self.size))
        dense[self.rater, self.system] = values
        return dense.T @ dense

    def _by_rater(self, values: np.ndarray) -> sparse.csr_array:
        """A value per cell, as a raters × systems matrix."""
        shape = (len(self.row_starts) - 1, self.size)
        return sparse.csr_array((values, self.system, self.row_starts), shape=shape)
