"""The time and memory of analysis at the paper's size and at a million ratings.

    python -m benchmarks.analysis_speed

`ratio` is the time that choix takes for strengths alone, bootstrapped 100 times for intervals, over that of
`analysis.compare` for everything.
"""

import json
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import choix
import numpy as np
import pandas as pd

import analysis
from benchmarks.commands import run
from benchmarks.simulation import simulate_ratings

RESAMPLES = 100


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return round(time.perf_counter() - start, 2)


def bootstrap_with_choix(votes: pd.DataFrame) -> None:
    codes, names = pd.factorize(pd.concat([votes["system_a"], votes["system_b"]]))
    (a, b), rng = codes.reshape(2, -1), np.random.default_rng(0)
    share, rater = (
        votes["winner"].map({"a": 1, "tie": 0.5, "b": 0}).to_numpy(),
        pd.factorize(votes["rater"])[0],
    )
    for _ in range(RESAMPLES):
        wins, weight = np.zeros((len(names),) * 2), rng.exponential(size=rater.max() + 1)[rater]
        np.add.at(wins, (np.r_[a, b], np.r_[b, a]), np.r_[weight * share, weight * (1 - share)])
        choix.ilsr_pairwise_dense(wins)


def main() -> None:
    data, rng = Path(os.environ["EVALSITE_TEST_DATA"]), np.random.default_rng(0)
    ratings = analysis.read_ratings(data / "see2019" / "ratings.csv")
    votes = analysis.read_votes(data / "llmfao" / "pairwise.csv")
    found: dict[str, object] = {
        f"calibrate see2019, {method}": seconds(analysis.calibrate, ratings, method)
        for method in ("hierarchical", "paper")
    }
    found["compare llmfao"] = ours = seconds(analysis.compare, votes)
    with tempfile.TemporaryDirectory() as folder:
        out, large = Path(folder) / "out", Path(folder) / "large.csv"
        million, _ = simulate_ratings(rng, rng.normal(0, 0.3, (25, 4)), 10_000, per_rater=5)
        million["system"] = rng.permuted(np.tile(np.arange(25), (10_000, 1)), axis=1).repeat(4)
        million.to_csv(large, index=False)
        found["analyze a million ratings by 50,000 raters, s and MB"] = run("analyze", large, "--out", out)
    print(json.dumps(found | {"ratio": round(seconds(bootstrap_with_choix, votes) / ours, 2)}))


if __name__ == "__main__":
    main()
