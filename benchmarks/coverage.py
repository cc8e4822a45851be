"""How often 95% intervals hold the truth in simulated studies: python -m benchmarks.coverage [SHARE]

SHARE scales the number of studies. `ratio` is the misses of raw means' intervals over those of the default.
"""

import json
import sys
from collections.abc import Callable

import numpy as np
import pandas as pd

import analysis
from benchmarks.simulation import simulate_ratings, simulate_votes

QUESTIONS = 4
Design = Callable[[np.random.Generator], np.ndarray]


def ordinary(systems: int, sd: float = 0.3) -> Design:
    return lambda rng: sd * (rng.normal(size=(systems, 1)) + 0.4 * rng.normal(size=(systems, QUESTIONS)))


def first_apart(systems: int, by: float, questions: slice) -> Design:
    def design(rng: np.random.Generator) -> np.ndarray:
        quality = ordinary(systems, 0.1)(rng)
        quality[0, questions] += by
        return quality

    return design


# name: the design, the number of studies, options of the simulation, and the differences that are counted
CASES: dict[str, tuple[Design, int, dict[str, int], str]] = {
    "2 systems": (ordinary(2), 240, {"per_system": 100}, "a >= 0"),
    "5 systems": (ordinary(5), 100, {}, "a >= 0"),
    "29 systems": (ordinary(29), 16, {}, "a >= 0"),
    "an outlying system": (first_apart(15, 0.9, slice(None)), 60, {}, "a == 0"),
    "one system on one question": (first_apart(15, 0.5, slice(1)), 40, {}, "a == 0 and q == 0"),
    "all systems on one question": (lambda r: ordinary(15)(r) * np.eye(QUESTIONS)[0], 16, {}, "q == 0"),
    "2 equal systems": (ordinary(2, 0), 240, {"per_system": 100}, "a >= 0"),
    "5 equal systems": (ordinary(5, 0), 30, {}, "a >= 0"),
    "29 equal systems": (ordinary(29, 0), 5, {}, "a >= 0"),
    "3 systems, 12 chats each": (ordinary(3), 120, {"per_system": 12}, "a >= 0"),
    "3 systems, 4 judges a chat": (ordinary(3), 120, {"per_system": 25, "judges": 4}, "a >= 0"),
}


def ratings_coverage(case: str, studies: int, seed: int = 0) -> pd.Series:
    """The share of intervals that cover for the default and for raw means, and their relative width."""
    design, _, options, counted = CASES[case]
    rng, found = np.random.default_rng([seed, list(CASES).index(case)]), []
    for _ in range(studies):
        ratings, truth = simulate_ratings(rng, design(rng), **options)
        result = analysis.calibrate(ratings)
        table = result.differences.dropna(subset="sd")
        a, b, q = (table[name].astype(int) for name in ("system_a", "system_b", "question"))
        raw = ratings.groupby(["system", "question"])["score"]
        mean, variance = raw.mean().unstack().to_numpy(), raw.sem().unstack().to_numpy() ** 2
        true, reach = truth[a, q] - truth[b, q], 1.96 * np.sqrt(variance[a, q] + variance[b, q])
        outcome = {
            "default": (table["low"] <= true) & (true <= table["high"]),
            "mean ± 1.96 sd": abs(table["mean"] - true) <= 1.96 * table["sd"],
            "raw": abs(mean[a, q] - mean[b, q] - true) <= reach,
            "width": (table["high"] - table["low"]) / 2 / reach,
        }
        found.append(pd.DataFrame(outcome | {"a": a, "q": q}).query(counted)[list(outcome)])
    return pd.concat(found).mean()


def false_winners(studies: int, seed: int = 0, **options: float) -> pd.Series:
    """How often each test crowns one of two equal systems."""
    rng, found = np.random.default_rng(seed), []
    for start in range(0, studies, 50):  # one call takes fifty studies, each as a question
        batch = [simulate_votes(rng, np.zeros(2), **options) for _ in range(min(50, studies - start))]
        outcome = analysis.compare(pd.concat(votes.assign(question=i) for i, votes in enumerate(batch)))
        pairs, top = outcome.pairs, outcome.ranking[::2].reset_index()
        crowned = {
            "win rate": (pairs["low"] > 0.5) | (pairs["high"] < 0.5),
            "ranking": top["low"] > 0,
            "binomial": pairs["p_binomial"] < 0.05,
        }
        found.append(pd.DataFrame(crowned))
    return pd.concat(found).mean()


def main() -> None:
    share = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
    rows = {}
    for case, (_, studies, _, _) in CASES.items():
        rows[case] = ratings_coverage(case, round(studies * share))
        print(f"{case:30}", rows[case].round(3).to_dict(), flush=True)
    for name, options in {
        "votes, 30 raters with tastes": {},
        "votes, no tastes": {"taste": 0},
        "votes, 20 recurring chats": {"conversations": 20, "conversation_sd": 1.0},
    }.items():
        print(f"{name:30}", false_winners(round(400 * share), **options).round(3).to_dict(), flush=True)
    covered = pd.DataFrame(rows).mean(axis=1)
    print(
        json.dumps({"coverage": covered["default"], "ratio": (1 - covered["raw"]) / (1 - covered["default"])})
    )


if __name__ == "__main__":
    main()
