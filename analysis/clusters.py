"""Standard errors that allow for raters and conversations recurring."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit


@dataclass
class Clusters:
    """Codes for who judged, what they saw as a whole (a conversation, or a pair), and its two sides."""

    rater: np.ndarray
    item: np.ndarray
    sides: tuple[np.ndarray, np.ndarray] | None = None

    @cached_property
    def judgement(self) -> np.ndarray:
        return np.unique(self.rater * (self.item.max() + 1) + self.item, return_inverse=True)[1]

    def at(self, rows: np.ndarray) -> "Clusters":
        rater, item = (np.unique(codes[rows], return_inverse=True)[1] for codes in (self.rater, self.item))
        if self.sides is None:
            return Clusters(rater, item)
        left, right = np.unique([side[rows] for side in self.sides], return_inverse=True)[1].reshape(2, -1)
        return Clusters(rater, item, (left, right))

    def variance(self, influence: np.ndarray, share: np.ndarray, independent: float) -> tuple[float, float]:
        """An estimate's variance, never below `independent`, and its degrees of freedom.

        `influence` is what each row added to the estimate's error, and `share` its part of the
        information. Clusterings add as in Cameron, Gelbach and Miller (2011), each with the small-sample
        correction and Satterthwaite degrees of freedom of Bell and McCaffrey (2002).
        """
        alone = float(influence @ influence)

        def clustered(codes: np.ndarray, copies: int = 1) -> tuple[float, float]:
            held = np.bincount(codes, np.tile(share, copies))
            totals = np.bincount(codes, np.tile(influence, copies))
            variance = float((totals**2 / np.maximum(1 - held, 0.05)).sum())
            shared = max(variance / copies - alone, 0) * held**2 / (held**2).sum()
            expected = shared + independent * held / copies
            return variance, max(expected.sum() ** 2 / (expected**2).sum() - 1, 1)

        by_rater, rater_dof = clustered(self.rater)
        by_item, item_dof = clustered(self.item)
        if self.sides is not None:
            by_side, item_dof = clustered(np.concatenate(self.sides), copies=2)
            by_item = by_side - by_item
        extra = max(by_item - clustered(self.judgement)[0], 0)
        total = max(by_rater + extra, independent)
        # The part that items add is a difference of two variances, so it is as noisy as the larger.
        noise = (total - extra) ** 2 / rater_dof + extra * max(by_item, 0) / item_dof
        return total, max(total**2 / noise, 1)


def rate_interval(outcomes: np.ndarray, clusters: Clusters) -> tuple[float, float, float, float]:
    """Wilson's interval at the effective sample size (Korn and Graubard 1998), its size and its dof."""
    n, rate = len(outcomes), outcomes.mean()
    if 0 < rate < 1:
        variance, dof = clusters.variance((outcomes - rate) / n, np.full(n, 1 / n), rate * (1 - rate) / n)
        size = rate * (1 - rate) / variance
    else:  # unanimous votes say nothing of how alike one rater's are, so take them for one
        size = n**2 / max((np.bincount(codes) ** 2).sum() for codes in (clusters.rater, clusters.item))
        dof = np.inf
    spread = stdtrit(dof, 0.975) ** 2 / size
    reach = np.sqrt(spread * rate * (1 - rate) + spread**2 / 4)
    low, high = np.clip((rate + spread / 2 + np.array([-reach, reach])) / (1 + spread), 0, 1)
    return min(low, rate), max(high, rate), size, dof


def mean_interval(values: np.ndarray, clusters: Clusters) -> tuple[float, float]:
    """NaN where there is one rater, one item, or no spread to go by."""
    n, mean = len(values), values.mean()
    if np.ptp(values) == 0 or np.ptp(clusters.rater) == 0 or np.ptp(clusters.item) == 0:
        return np.nan, np.nan
    variance, dof = clusters.variance((values - mean) / n, np.full(n, 1 / n), values.var(ddof=1) / n)
    reach = stdtrit(dof, 0.975) * np.sqrt(variance)
    return mean - reach, mean + reach
