"""95% intervals that lean on a pooled prior, and hold whether or not that prior is right.

A posterior interval covers 95% of true values on average, but far fewer of the unusual ones, which are
what a study is looking for. These intervals (Pratt 1963; Yu and Hoff 2018) invert a 5% test of the
unpooled estimate at every candidate value. The prior only decides how the 5% is split between the tails.
"""

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

ALPHA = 0.05
# A more lopsided split narrows intervals a little more, but misses a lone better system far more often.
_SPLITS = np.linspace(0.35, 0.65, 31)
_TILTS = ndtri(ALPHA * _SPLITS) - ndtri(ALPHA * (1 - _SPLITS))


def assisted_interval(
    estimate: np.ndarray, error: np.ndarray, dof: float, mean: np.ndarray, sd: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """From an unpooled `estimate` ± `error` and the posterior `mean` ± `sd` of the same quantities."""
    # Dividing the estimate's likelihood out of the posterior leaves what the other data say.
    precision = np.maximum(sd**-2 - error**-2, 0)
    pull = np.where(precision > 0, mean / sd**2 - estimate / error**2, 0)
    reach = -stdtrit(dof, ALPHA * _SPLITS)

    def bound(side: int) -> np.ndarray:
        near, far = np.full_like(error, reach[-1]), np.full_like(error, reach[0])
        for _ in range(20):
            middle = (near + far) / 2
            tilt = 2 * error * (precision * (estimate + side * middle * error) - pull)
            inside = middle < np.interp(side * tilt, _TILTS, reach)
            near, far = np.where(inside, middle, near), np.where(inside, far, middle)
        return estimate + side * near * error

    quartile = ndtri(0.75) * sd
    return np.minimum(bound(-1), mean - quartile), np.maximum(bound(1), mean + quartile)


def two_sided_p(estimate: np.ndarray | float, error: np.ndarray | float, dof: float) -> np.ndarray:
    return 2 * stdtr(dof, -np.abs(estimate) / error)


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's adjusted p-values. NaN stays NaN and counts as no comparison."""
    order = np.argsort(p)
    steps = np.isfinite(p).sum() - np.arange(len(p))
    adjusted = np.empty(len(p))
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * steps), 1)
    return adjusted
