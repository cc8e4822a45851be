"""The default method: a mixed model per question, then partial pooling of its scores."""

import numpy as np
import pandas as pd

from analysis.models.base import DRAWS, Answers, Posterior
from analysis.models.mixed import MixedModel
from analysis.models.pooling import pool

MIN_POOLED = 4


def fit(questions: list[Answers], seed: int) -> list[Posterior]:
    rng = np.random.default_rng(seed)
    models = [MixedModel(a := q.by_judgement, np.ones(len(a.score))) for q in questions]
    estimates = [model.unpooled() for model in models]
    results = [
        (e.mean, e.covariance, rng.multivariate_normal(e.mean, e.covariance, DRAWS)) for e in estimates
    ]
    pooled = [q for q, answers in enumerate(questions) if len(answers.systems) >= MIN_POOLED]
    if pooled:
        names = pd.Index(sorted({name for q in pooled for name in questions[q].systems}))
        systems = [names.get_indexer(questions[q].systems) for q in pooled]
        correlation = _error_correlation([models[q] for q in pooled])
        for q, result in zip(
            pooled, pool([estimates[q] for q in pooled], systems, correlation, rng), strict=True
        ):
            results[q] = result
    return [
        Posterior(*result, model.solution.leniency, estimate)
        for result, model, estimate in zip(results, models, estimates, strict=True)
    ]


def _error_correlation(models: list[MixedModel]) -> np.ndarray:
    conversations = max(model.answers.conversation.max() for model in models) + 1
    totals = np.array([np.bincount(m.answers.conversation, m.surprises()[0], conversations) for m in models])
    scatter = totals @ totals.T
    scatter += np.diag(scatter.diagonal() * len(models) / conversations + 1e-9)
    return scatter / np.sqrt(np.outer(scatter.diagonal(), scatter.diagonal()))
