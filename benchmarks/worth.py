"""How many raw ratings each calibrated one is worth, on published data: python -m benchmarks.worth [SPLITS]

Raters are split at random in two. A method's error is the squared distance of one half's centred scores
from the other half's unpooled estimate, less that estimate's own variance. Worth is the raw mean's error
over the method's. Agreement is how often the halves' differences lie within 1.96 combined sd.
"""

import json
import os
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import analysis
from analysis.calibration import split_questions
from analysis.models import hierarchical, paper
from analysis.models.base import Answers
from analysis.models.mixed import MixedModel

DATA = {"see2019": "ratings.csv", "ji2022": "ratings_run1.csv", "kulikov2019": "ratings.csv"}
Estimates = list[tuple[np.ndarray, np.ndarray]]


def estimates(questions: list[Answers]) -> dict[str, Estimates]:
    raw = [pd.Series(answers.score).groupby(answers.system) for answers in questions]
    plain = [MixedModel(answers, np.ones(answers.rater.max() + 1)) for answers in questions]
    return {
        "raw": [(scores.mean().to_numpy(), np.diag(scores.sem() ** 2)) for scores in raw],
        "paper": [(fit.mean, fit.covariance) for fit in paper.fit(questions, 0)],
        "unpooled": [(model.fit.mean, model.covariance(np.ones(model.size))) for model in plain],
        "hierarchical": [(fit.mean, fit.covariance) for fit in hierarchical.fit(questions, 0)],
    }


def worth(ratings: pd.DataFrame, splits: int) -> pd.DataFrame:
    result = analysis.calibrate(ratings[ratings["question"] != "persona_guess"], "paper")
    ratings, raters, rng = result.ratings, pd.Index(result.raters["rater"]), np.random.default_rng(0)
    error: Counter[str] = Counter()
    agreed: dict[str, list[float]] = {}
    for _ in range(splits):
        chosen = ratings["rater"].isin(rng.permutation(raters)[: len(raters) // 2])
        if not chosen.groupby(ratings["system"]).nunique().eq(2).all():
            continue
        one, two = (
            estimates(split_questions(ratings[rows], result.settings, raters)) for rows in (chosen, ~chosen)
        )
        for method in one:
            for half, other in ((one, two), (two, one)):
                for (mean, _), (target, noise) in zip(half[method], other["unpooled"], strict=True):
                    error[method] += (
                        len(mean) * np.var(mean - target) - np.trace(noise) + noise.mean() * len(mean)
                    )
            for (first, noise), (second, more) in zip(one[method], two[method], strict=True):
                a, b = np.triu_indices(len(first), 1)
                gap, both = first - second, noise + more
                sd = np.sqrt(both[a, a] + both[b, b] - 2 * both[a, b])
                agreed.setdefault(method, []).append(np.mean(abs(gap[a] - gap[b]) < 1.96 * sd))
    return pd.DataFrame({"worth": error["raw"] / pd.Series(error), "agreement": pd.DataFrame(agreed).mean()})


def main() -> None:
    splits, folder = int(sys.argv[1]) if len(sys.argv) > 1 else 30, Path(os.environ["EVALSITE_TEST_DATA"])
    found = {}
    for name, file in DATA.items():
        table = worth(analysis.read_ratings(folder / name / file), splits)
        found[name] = round(table["worth"]["hierarchical"], 3)
        print(name, table.round(3), sep="\n", flush=True)
    print(json.dumps({"worth": found, "ratio": found["see2019"]}))


if __name__ == "__main__":
    main()
