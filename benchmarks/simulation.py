"""Simulated studies whose truth is known, for the benchmarks and the tests."""

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

CUTS = np.array([-1.4, -0.4, 0.7])  # a 1–4 scale on which answers lean to the top, as real ones do
LENIENCY, CONVERSATION, NOISE = 0.6, 0.6, 0.7


def workloads(rng: np.random.Generator, total: int) -> np.ndarray:
    """The rater of each of `total` tasks. A tenth of the raters do nearly half of them."""
    appetite = rng.lognormal(0, 1.1, max(total // 5, 8))
    return rng.choice(len(appetite), total, p=appetite / appetite.sum())


def simulate_ratings(
    rng: np.random.Generator,
    quality: np.ndarray,
    per_system: int = 60,
    careless: float = 0.1,
    judges: int = 1,
    per_rater: int | None = None,
    taste: float = 0.2,
) -> tuple[pd.DataFrame, np.ndarray]:
    """Ratings of systems with a latent `quality` (systems × questions), and their expected scores.

    Careless raters answer at random. Each conversation is rated by up to `judges` raters.
    Workloads are uneven, unless `per_rater` fixes them.
    """
    systems, questions = quality.shape
    conversation = np.repeat(np.arange(systems * per_system), judges)
    rater = conversation // per_rater if per_rater else workloads(rng, len(conversation))
    conversation, rater = np.unique([conversation, rater], axis=1)
    system, raters = conversation % systems, rater.max() + 1

    def effect(sd: float, shared: float, *shape: int) -> np.ndarray:
        common, own = rng.standard_normal((*shape, 1)), rng.standard_normal((*shape, questions))
        return sd * (shared**0.5 * common + (1 - shared) ** 0.5 * own)

    latent = (
        quality[system]
        + effect(LENIENCY, 0.7, raters)[rater]
        + effect(taste, 0.7, raters, systems)[rater, system]
        + effect(CONVERSATION, 0.9, conversation.max() + 1)[conversation]
        + effect(NOISE, 0, len(rater))
    )
    at_random = (rng.random(raters) < careless)[rater, None]
    score = np.where(at_random, rng.integers(1, 5, latent.shape), 1 + np.searchsorted(CUTS, latent))
    spread = np.linalg.norm([LENIENCY, taste, CONVERSATION, NOISE])
    careful = 1 + ndtr((quality[..., None] - CUTS) / spread).sum(axis=-1)
    ratings = pd.DataFrame(
        {
            "rater": rater.repeat(questions),
            "system": system.repeat(questions),
            "conversation": conversation.repeat(questions),
            "question": np.tile(np.arange(questions), len(rater)),
            "score": score.ravel(),
        }
    )
    return ratings, (1 - careless) * careful + careless * 2.5


def simulate_votes(
    rng: np.random.Generator,
    strengths: np.ndarray,
    raters: int = 30,
    taste: float = 1.2,
    conversations: int = 100,
    conversation_sd: float = 0.0,
    left: float = 0.0,
) -> pd.DataFrame:
    """Each rater casts 2 to 24 votes. `taste` is the sd of their leaning between two systems, in log-odds."""
    rater = np.repeat(np.arange(raters), rng.integers(2, 25, raters))
    size = len(strengths)
    a = rng.integers(size, size=len(rater))
    b = (a + rng.integers(1, size, len(rater))) % size
    shown_a, shown_b = rng.integers(conversations, size=(2, len(rater)))
    liking = strengths + rng.normal(0, taste / 2**0.5, (raters, size))
    charm = rng.normal(0, conversation_sd, (size, conversations))
    gap = liking[rater, a] + charm[a, shown_a] - liking[rater, b] - charm[b, shown_b] + left
    return pd.DataFrame(
        {
            "rater": rater,
            "item": np.arange(len(rater)),
            "system_a": a,
            "system_b": b,
            "conversation_a": shown_a,
            "conversation_b": shown_b,
            "question": "overall",
            "winner": np.where(rng.random(len(rater)) < expit(gap), "a", "b"),
        }
    )
