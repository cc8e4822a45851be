"""The ordinal method against stock PyMC, on See et al.'s eight questions: python -m benchmarks.calibration

Each runs in a new process with empty compiler caches, so compilation counts. Stock PyMC is the same model
written with `pm.OrderedLogistic` and run by `pm.sample` (4 × 500 draws after 400). A method's effective
samples are the sum, over questions, of the smallest effective sample size of any system's score.
"""

import json
import multiprocessing
import os
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import analysis


def ours(ratings: pd.DataFrame) -> tuple[pd.DataFrame, float]:
    result = analysis.calibrate(ratings, "ordinal")
    return result.scores, result.diagnostics["ess_scores"].sum()


def stock(ratings: pd.DataFrame) -> tuple[pd.DataFrame, float]:
    import arviz
    import pymc as pm

    from analysis.models import ordinal

    tables, effective = [], 0.0
    for question, rows in ratings.groupby("question"):
        (system, systems), (rater, raters), (step, worth) = (
            pd.factorize(rows[column], sort=True) for column in ("system", "rater", "score")
        )
        with pm.Model():
            quality = pm.Normal("quality", 0, ordinal.SYSTEM_SD, shape=len(systems))
            sd = pm.HalfNormal("sd", ordinal.EFFECT_SD)
            leniency = sd * pm.Normal("leniency", shape=len(raters))
            gaps = pm.LogNormal("gaps", 0, ordinal.LOG_GAP_SD, shape=len(worth) - 2)
            sums = pm.math.concatenate([[0], gaps.cumsum()])
            cuts = pm.Deterministic("cuts", sums - sums.mean())
            eta = quality[system] + leniency[rater]
            pm.OrderedLogistic("answers", eta=eta, cutpoints=cuts, observed=step, compute_p=False)
            options = {"random_seed": 0, "progressbar": False, "compute_convergence_checks": False}
            trace = pm.sample(500, tune=400, chains=4, cores=min(os.cpu_count() or 1, 4), **options).posterior
        position, cut, spread = (trace[name].to_numpy() for name in ("quality", "cuts", "sd"))
        scores = ordinal.expected_answer(position, cut, spread[..., None], worth.to_numpy())
        effective += float(arviz.ess(arviz.convert_to_dataset(scores))["x"].min())
        moments = {"mean": scores.mean(axis=(0, 1)), "sd": scores.std(axis=(0, 1))}
        tables.append(pd.DataFrame({"system": systems, "question": question, **moments}))
    return pd.concat(tables), effective


def timed(method: Callable, ratings: pd.DataFrame, cache: str) -> tuple[pd.DataFrame, dict[str, Any]]:
    os.environ.update(PYTENSOR_FLAGS=f"base_compiledir={cache}", NUMBA_CACHE_DIR=cache)
    start = time.perf_counter()
    scores, effective = method(ratings)
    cpu = sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return scores, {"seconds": time.perf_counter() - start, "cpu_seconds": cpu, "ess": effective}


def main() -> None:
    ratings = analysis.read_ratings(Path(os.environ["EVALSITE_TEST_DATA"]) / "see2019" / "ratings.csv")
    ratings = ratings[ratings["question"] != "persona_guess"]
    scores, costs = {}, {}
    for method in (ours, stock):
        fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        with tempfile.TemporaryDirectory() as cache, fresh:
            scores[method], costs[method] = fresh.submit(timed, method, ratings, cache).result()
        print(method.__name__, {name: round(value, 1) for name, value in costs[method].items()}, flush=True)
    both = scores[ours].merge(scores[stock], on=["system", "question"])

    def ratio(clock: str) -> float:
        return round(costs[ours]["ess"] / costs[ours][clock] / (costs[stock]["ess"] / costs[stock][clock]), 2)

    summary = {
        "largest_gap_in_sd": round(np.max(abs(both["mean_x"] - both["mean_y"]) / both["sd_y"]), 3),
        "sd_ratio": round((both["sd_x"] / both["sd_y"]).mean(), 3),
        "cpu_ratio": ratio("cpu_seconds"),
        "ratio": ratio("seconds"),
    }
    print(json.dumps(summary))


if __name__ == "__main__":
    main()
