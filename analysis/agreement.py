"""How far raters agree where several judged the same thing. `unit` holds a code for each thing."""

import numpy as np


def agreement(unit: np.ndarray, answers: np.ndarray, nominal: bool) -> dict[str, float]:
    """Krippendorff's α, the share of pairs of answers that are equal, and for labels Cohen's κ.

    κ pools every two answers to one unit, in the order given; with two raters it is Cohen's own.
    """
    shared = np.bincount(unit)[unit] > 1
    if not shared.any():
        return {"items": 0, "agreement": np.nan, "alpha": np.nan, "kappa": np.nan}
    order = np.flatnonzero(shared)[np.argsort(unit[shared], kind="stable")]
    _, first, unit, size = np.unique(unit[order], return_index=True, return_inverse=True, return_counts=True)
    answers, n = answers[order], len(unit)
    category = np.unique(answers, return_inverse=True)[1]
    _, group, count = np.unique(unit * n + category, return_inverse=True, return_counts=True)
    alike = count[group] - 1
    others = size[unit] - 1
    observed = alike.sum() / others.sum()
    if nominal:
        within, overall = (
            (1 - alike / others).mean(),
            (n**2 - (np.bincount(category) ** 2).sum()) / n / (n - 1),
        )
    else:
        deviation = answers - (np.bincount(unit, answers) / size)[unit]
        within, overall = (deviation**2 * (others + 1) / others).mean(), answers.var(ddof=1)
    earlier = np.arange(n) - first[unit]
    chance = np.bincount(category, earlier) @ np.bincount(category, others - earlier) / earlier.sum() ** 2
    varied = category.max() > 0
    return {
        "items": len(size),
        "agreement": observed,
        "alpha": 1 - within / overall if varied else np.nan,
        "kappa": (observed - chance) / (1 - chance) if nominal and varied else np.nan,
    }
