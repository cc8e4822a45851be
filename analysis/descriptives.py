"""Tables that need no model: raw scores, correlations, agreement, labels, scenarios and SSA."""

from itertools import combinations

import numpy as np
import pandas as pd

from analysis.agreement import agreement
from analysis.clusters import Clusters, mean_interval
from analysis.errors import InputError
from analysis.settings import Settings

SSA = "SSA"
JUDGEMENT = ["rater", "system", "conversation"]


def sort_rows(table: pd.DataFrame, settings: Settings, *then: str) -> pd.DataFrame:
    """By question and system, as the settings list them."""
    order = {"question": settings.question_order, "system": settings.system_order}

    def position(column: pd.Series) -> pd.Series:
        if column.name not in order:
            return column
        return column.map({name: i for i, name in enumerate(order[str(column.name)](column.unique()))})

    return table.sort_values([*order, *then], key=position, ignore_index=True)


def raw_scores(ratings: pd.DataFrame, blanks: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    scored = ratings[ratings["score"].notna()]
    raw = scored.groupby(["system", "question"])["score"].agg(n="size", mean="mean", sd="std")
    raw["missing"] = blanks.groupby(["system", "question"]).size().reindex(raw.index, fill_value=0)
    return sort_rows(raw.reset_index(), settings)


def correlations(ratings: pd.DataFrame, raw: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Pearson's r between questions, over rated conversations and over systems' raw means."""
    scored = ratings[ratings["score"].notna()]
    columns = ["question_a", "question_b", "n", "r", "r_systems"]
    if raw["question"].nunique() < 2:
        return pd.DataFrame(columns=columns)
    judgement = scored.groupby(JUDGEMENT).ngroup()
    wide = scored.groupby([judgement, "question"])["score"].mean().unstack()
    answered = wide.notna().astype(float)
    n, r = answered.T @ answered, wide.corr(min_periods=3)
    across = raw.pivot(index="system", columns="question", values="mean").corr(min_periods=3)
    pairs = combinations(settings.question_order(wide.columns), 2)
    rows = [(a, b, int(n[a][b]), r[a][b], across[a][b]) for a, b in pairs]
    return pd.DataFrame(rows, columns=columns)


def rater_agreement(ratings: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    unit = ratings.groupby(["system", "conversation", "message"]).ngroup().to_numpy()
    rater = pd.factorize(ratings["rater"], sort=True)[0]
    score, positions, found = ratings["score"].to_numpy(), ratings.groupby("question").indices, []
    for name in settings.question_order(positions):
        rows = positions[name][np.argsort(rater[positions[name]], kind="stable")]
        if (scored := ~np.isnan(score[rows])).any():
            rows = rows[scored]
        answers = score[rows] if scored.any() else pd.factorize(ratings["label"].iloc[rows])[0]
        nominal = not scored.any() or bool(np.isin(answers, [0, 1]).all())
        found.append({"question": name, **agreement(unit[rows], answers, nominal)})
    table = pd.DataFrame(found)
    return table[table["items"] > 0].reset_index(drop=True)


def label_shares(ratings: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    labelled = ratings[ratings["score"].isna()]
    counts = labelled.groupby(["question", "system", "label"]).size().rename("n").reset_index()
    counts["share"] = counts["n"] / counts.groupby(["question", "system"])["n"].transform("sum")
    return sort_rows(counts, settings, "label")


def scenario_scores(ratings: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Raw means, with intervals that allow for recurring raters and conversations."""
    ratings = ratings[ratings["score"].notna() & (ratings["scenario"] != "")]
    clusters = Clusters(*(pd.factorize(ratings[name])[0] for name in ("rater", "conversation")))
    score, found = ratings["score"].to_numpy(), []
    for (question, scenario, system), rows in ratings.groupby(
        ["question", "scenario", "system"]
    ).indices.items():
        scale = settings.questions[question].scale
        assert scale
        low, high = np.clip(mean_interval(score[rows], clusters.at(rows)), scale.low, scale.high)
        found.append((question, scenario, system, len(rows), score[rows].mean(), low, high))
    columns = ["question", "scenario", "system", "n", "mean", "low", "high"]
    return sort_rows(pd.DataFrame(found, columns=columns), settings, "scenario")


def with_ssa(ratings: pd.DataFrame, sensible: str, specific: str) -> pd.DataFrame:
    """Add Meena's sensibleness and specificity average. What is not sensible counts as not specific."""
    key = [*JUDGEMENT, "message"]
    real = ratings["expected"].isna()
    first, second = (ratings[real & (ratings["question"] == name)] for name in (sensible, specific))
    if first.empty or SSA in set(ratings["question"]):
        raise InputError(f"SSA needs answers to {sensible!r}, and no other question called {SSA}.")
    if not pd.concat([first, second])["score"].dropna().isin([0, 1]).all():
        raise InputError(f"SSA needs {sensible!r} and {specific!r} to be answered with 0 or 1.")
    given = first[key].merge(second[[*key, "score"]], how="left")["score"].to_numpy()
    specificity = np.where(first["score"] == 0, 0, given)
    parts = [
        ratings.drop(second.index),
        second[~second.set_index(key).index.isin(first.set_index(key).index)],
        first.assign(question=specific, score=specificity),
        first.assign(question=SSA, score=(first["score"] + specificity) / 2).dropna(subset="score"),
    ]
    return pd.concat(parts, ignore_index=True)
