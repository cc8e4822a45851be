"""From pairwise votes to win rates, a ranking, grades and reasons."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtr

from analysis import methods
from analysis.agreement import agreement
from analysis.clusters import Clusters, rate_interval
from analysis.errors import InputError
from analysis.intervals import ALPHA, holm, two_sided_p
from analysis.models import bradley_terry
from analysis.quality import apply_exclusions
from analysis.reading.columns import check_counts, leave_out_blanks
from analysis.reading.votes import tidy_votes
from analysis.settings import Settings

PAIR = ["question", "system_a", "system_b"]
SIDE = {"a": 1, "tie": 0, "b": -1}


@dataclass
class Comparison:
    pairs: pd.DataFrame
    ranking: pd.DataFrame
    position: pd.DataFrame
    grades: pd.DataFrame
    scenarios: pd.DataFrame
    reasons: pd.DataFrame
    raters: pd.DataFrame
    notes: list[str]
    settings: Settings
    votes: pd.DataFrame = field(repr=False)  # those that count: no blanks, gold pairs or excluded raters
    source: pd.DataFrame = field(repr=False)

    @cached_property
    def without_exclusions(self) -> "Comparison | None":
        """The same analysis of every rater, or None if nobody was excluded."""
        if not self.raters["excluded"].any():
            return None
        return compare(self.source, settings=self.settings.changed(exclude=[], exclude_raters={}))

    @property
    def methods(self) -> str:
        return methods.describe_comparison(self)


def compare(votes: pd.DataFrame, seed: int | None = None, *, settings: Settings | None = None) -> Comparison:
    """Compare systems on each question. Nothing here is random, so `seed` is only recorded."""
    settings = (settings or votes.attrs.get("settings") or Settings()).changed(seed=seed)
    notes = list(votes.attrs.get("notes", []))
    source = tidy_votes(pd.DataFrame(votes)).reset_index(drop=True)
    systems = pd.concat([source["system_a"], source["system_b"]])
    check_counts(systems, source["question"])
    if settings.baseline is not None and settings.baseline not in set(systems):
        notes.append(f"No vote involves the baseline, {settings.baseline!r}.")
    answered = leave_out_blanks(source, source["winner"] == "", notes)
    side, gold = answered["winner"].map(SIDE), answered["expected"] != ""
    evidence = answered[["rater", "seconds"]].assign(
        answer=side.mask(gold), right=np.where(gold, answered["winner"] == answered["expected"], np.nan)
    )
    kept, raters = apply_exclusions(answered.assign(side=side), evidence, settings, notes)
    if (itself := kept["system_a"] == kept["system_b"]).any():
        notes.append(f"Votes between a system and itself are left out ({itself.sum():,}).")
    if (kept := kept[~itself]).empty:
        raise InputError("No vote compares two different systems.")

    names = settings.system_order(systems.unique())
    names.sort(key=lambda name: name == settings.baseline)
    kept = kept.sort_values(["rater", *PAIR, "item"], ignore_index=True)
    folded, clusters = _fold(kept, pd.Index(names), settings)
    pairs = _win_rates(folded, clusters, PAIR)
    note = pairs.pop("note")
    pairs["p_holm"] = holm(pairs["p"].to_numpy())
    ranking, position = _rank(kept, clusters, settings, notes)
    staged = np.flatnonzero(folded["scenario"] != "")
    return Comparison(
        pairs=pairs.assign(survives=pairs["p_holm"] < ALPHA, note=note),
        ranking=ranking,
        position=position,
        grades=_grades(folded),
        scenarios=_win_rates(folded.iloc[staged], clusters.at(staged), [*PAIR, "scenario"]),
        reasons=_reasons(kept),
        raters=raters.drop(columns="p_control"),
        notes=notes,
        settings=settings,
        votes=kept.drop(columns="side"),
        source=source,
    )


def _fold(votes: pd.DataFrame, systems: pd.Index, settings: Settings) -> tuple[pd.DataFrame, Clusters]:
    """Turn each vote so that a pair of systems always reads the same way round."""
    a, b = systems.get_indexer(votes["system_a"]), systems.get_indexer(votes["system_b"])
    sign = np.where(a < b, 1, -1)
    folded = votes.assign(
        question=pd.Categorical(votes["question"], settings.question_order(votes["question"].unique())),
        system_a=pd.Categorical.from_codes(np.minimum(a, b), systems),
        system_b=pd.Categorical.from_codes(np.maximum(a, b), systems),
        side=sign * votes["side"],
        grade=sign * votes["grade"] + 0.0,
        left=a < b,
    )
    # An unnamed conversation is known by its item, and failing that is taken to be seen once.
    item = votes["item"].where(votes["item"] != "", "\0" + votes.index.astype(str))
    shown = [votes[f"conversation_{x}"].where(lambda name: name != "", "\0" + item) for x in "ab"]
    codes = pd.factorize(pd.concat(shown))[0] * len(systems) + np.r_[a, b]
    sides = pd.factorize(codes)[0].reshape(2, -1)
    pair = pd.factorize(sides.min(axis=0) * sides.size + sides.max(axis=0))[0]
    return folded, Clusters(pd.factorize(votes["rater"])[0], pair, (sides[0], sides[1]))


def _win_rates(folded: pd.DataFrame, clusters: Clusters, key: list[str]) -> pd.DataFrame:
    side, left = folded["side"].to_numpy(), folded["left"].to_numpy()
    groups = folded.groupby(key, observed=True)
    positions = groups.indices
    rows = [
        dict(zip(key, names, strict=True))
        | _win_rate(side[at := positions[names]], left[at], clusters.at(at))
        for names in groups.size().index
    ]
    columns = "n win_rate low high p_binomial wins_a wins_b ties raters kappa p note"
    return pd.DataFrame(rows, columns=[*key, *columns.split()])


def _win_rate(side: np.ndarray, left: np.ndarray, clusters: Clusters) -> dict[str, Any]:
    decided = np.flatnonzero(side)
    wins, losses = int((side > 0).sum()), int((side < 0).sum())
    row = {"n": len(side), "wins_a": wins, "wins_b": losses, "ties": len(side) - len(decided)}
    row |= {"raters": clusters.rater.max() + 1, "low": 0, "high": 1}
    found: dict[str, Any] = row | {"kappa": agreement(clusters.item, side, nominal=True)["kappa"]}
    if not len(decided):
        return found | {"note": "every vote is a tie"}
    rate = wins / len(decided)
    found |= {"win_rate": rate, "p_binomial": min(1, 2 * bdtr(min(wins, losses), len(decided), 0.5))}
    clusters = clusters.at(decided)
    if clusters.rater.max() == 0:
        return found | {"note": "only one rater chose between them"}
    if clusters.item.max() == 0:
        return found | {"note": "only one pair of conversations was decided"}
    low, high, size, dof = rate_interval((side[decided] > 0) * 1.0, clusters)
    p = two_sided_p(rate - 0.5, 0.5 / np.sqrt(size), dof)
    note = "the sides were never swapped" if left.all() or not left.any() else ""
    return found | {"low": low, "high": high, "p": p, "note": note}


def _rank(
    votes: pd.DataFrame, clusters: Clusters, settings: Settings, notes: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    positions, tables, position = votes.groupby("question").indices, [], []
    for question in settings.question_order(positions):
        asked, judged = votes.iloc[positions[question]], clusters.at(positions[question])
        codes, names = pd.factorize(pd.concat([asked["system_a"], asked["system_b"]]), sort=True)
        side = asked["side"].to_numpy()
        fit = bradley_terry.fit(codes[: len(side)], codes[len(side) :], side, judged)
        seen = pd.DataFrame({"side": np.r_[side, -side], "rater": np.tile(judged.rater, 2)})
        record = seen.assign(item=np.tile(judged.item, 2)).groupby(codes)
        worst, best = record["side"].min(), record["side"].max()
        faults = [record["rater"].nunique() == 1, record["item"].nunique() == 1]
        table = pd.DataFrame(fit.estimates, columns=["strength", "low", "high"])
        table.loc[faults[0] | faults[1], ["low", "high"]] = np.nan
        table = table.assign(question=question, system=names, n=record.size(), group=fit.group + 1)
        table["note"] = np.select(
            [*faults, (worst >= 0) & (best > 0), (best <= 0) & (worst < 0)],
            ["only one rater", "only one pair of conversations", "unbeaten", "never won"],
            "",
        )
        table = table.sort_values(["group", "strength"], ascending=[True, False])
        tables.append(table.assign(rank=table.groupby("group").cumcount() + 1))
        position.append((question, *fit.left))
        if fit.group.any():
            notes.append(
                f"On {question}, the systems fall into {fit.group.max() + 1} unconnected groups."
                " Strengths and ranks compare within a group only."
            )
    columns = ["question", "system", "strength", "low", "high", "rank", "group", "n", "note"]
    return (
        pd.concat(tables, ignore_index=True)[columns],
        pd.DataFrame(position, columns=["question", "left_advantage", "low", "high"]),
    )


def _grades(folded: pd.DataFrame) -> pd.DataFrame:
    """Positive grades favour system_a, whichever side it was shown on."""
    graded = folded[folded["grade"].notna()].groupby([*PAIR, "scenario"], observed=True)["grade"]
    return graded.agg(n="size", median="median", mean="mean").reset_index().astype(dict.fromkeys(PAIR, str))


def _reasons(votes: pd.DataFrame) -> pd.DataFrame:
    """Each reason given for preferring `system` to `other`, the commonest first."""
    given = votes[(votes["reason"] != "") & (votes["side"] != 0)]
    won = given["side"] > 0
    given = given.assign(
        system=given["system_a"].where(won, given["system_b"]),
        other=given["system_b"].where(won, given["system_a"]),
        wording=given["reason"].str.casefold().str.replace(r"[\s.!]+", " ", regex=True).str.strip(),
    )
    key = ["question", "system", "other"]
    counted = given.groupby([*key, "wording"])["reason"].agg(reason="min", n="size").reset_index()
    counted = counted.sort_values([*key, "n", "wording"], ascending=[True, True, True, False, True])
    return counted.drop(columns="wording").reset_index(drop=True)
