"""What every method takes and gives."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from analysis.settings import Scale

DRAWS = 4000


@dataclass
class Answers:
    """The scores on one question. The arrays of codes run in parallel with `score`."""

    question: str
    scale: Scale
    systems: list[str]  # those rated on this question; `system` indexes into it
    system: np.ndarray
    rater: np.ndarray  # this code and the next two mean the same on every question
    conversation: np.ndarray
    judgement: np.ndarray  # one rater's look at one conversation; repeats for per-message labels
    score: np.ndarray

    @cached_property
    def by_judgement(self) -> "Answers":
        """The same with per-message labels averaged, since those of one chat are not independent."""
        _, first, group = np.unique(self.judgement, return_index=True, return_inverse=True)
        codes = (self.system, self.rater, self.conversation, self.judgement)
        system, rater, conversation, judgement = (column[first] for column in codes)
        score = np.bincount(group, self.score) / np.bincount(group)
        return Answers(self.question, self.scale, self.systems, system, rater, conversation, judgement, score)


@dataclass
class Unpooled:
    """System scores from their own ratings alone, with the covariance of their errors."""

    mean: np.ndarray
    covariance: np.ndarray
    degrees_of_freedom: float


@dataclass
class Posterior:
    """One question's system scores, on its own scale."""

    mean: np.ndarray
    covariance: np.ndarray
    draws: np.ndarray  # draws × systems
    leniency: np.ndarray  # by rater code, in points
    unpooled: Unpooled | None = None
    reliability: np.ndarray | None = None  # by rater code: the weight of their answers
    diagnostics: dict[str, float] = field(default_factory=dict)
