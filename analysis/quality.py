"""Flags on raters, and the stated rule that may exclude them. A flag alone excludes nobody."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from analysis.errors import InputError
from analysis.settings import Settings

STRAIGHT_LINE_ANSWERS = 10
SHARE_OF_MEDIAN_TIME = 0.25
FLAG_MEANINGS = {
    "straight_lining": f"gave one and the same answer throughout, {STRAIGHT_LINE_ANSWERS} times or more",
    "too_fast": "answered implausibly fast",
    "failed_gold": "failed gold or attention items",
    "failed_control": "did not rate the deliberately bad system below the rest",
}


def flag_raters(table: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """One row per rater, with `n`, `flags`, `excluded` and the evidence.

    `table` has one row per answer: rater, seconds, `answer` (NaN where sameness means nothing), `right`
    (NaN unless a gold item), and for ratings the system and `merit`.
    """
    by_rater = table.groupby("rater")
    raters = by_rater.agg(n=("right", "size"), seconds=("seconds", "median"), gold=("right", "mean"))
    raters["n"] -= by_rater["right"].count()
    raters["p_control"] = _control_test(table, settings.bad_system) if "merit" in table else np.nan
    fastest = settings.min_seconds
    if fastest is None:
        fastest = SHARE_OF_MEDIAN_TIME * raters["seconds"].dropna().median()
    answers = by_rater["answer"]
    flags = pd.DataFrame(
        {
            "straight_lining": (answers.nunique() == 1) & (answers.count() >= STRAIGHT_LINE_ANSWERS),
            "too_fast": raters["seconds"] < fastest,
            "failed_gold": raters["gold"] < settings.min_gold - 1e-9,
            "failed_control": raters["p_control"] >= 0.05,
        }
    )
    raters["flags"] = [" ".join(flags.columns[row]) if row.any() else "" for row in flags.to_numpy()]
    raters["excluded"] = flags[settings.exclude].any(axis=1) | raters.index.isin(settings.exclude_raters)
    if raters["excluded"].all():
        raise InputError("The exclusion rule leaves no rater.")
    return raters.reset_index()


def _control_test(table: pd.DataFrame, bad_system: str | None) -> pd.Series | float:
    """Each rater's one-sided Mann–Whitney p that the bad system is below the rest (Ji et al. 2022)."""
    if bad_system is None:
        return np.nan
    rows = table.loc[table["merit"].notna() & table["right"].isna(), ["rater", "system", "merit"]]
    bad = rows["system"] == bad_system
    rater = rows["rater"]
    total, n_bad = bad.groupby(rater).size(), bad.groupby(rater).sum()
    pairs = (n_bad * (total - n_bad)).where(lambda count: count > 0)
    u = (rows.groupby("rater")["merit"].rank() * bad).groupby(rater).sum() - n_bad * (n_bad + 1) / 2
    tied = rows.groupby(["rater", "merit"]).size()
    ties = (tied**3 - tied).groupby("rater").sum()
    variance = pairs / 12 * (total + 1 - ties / (total * (total - 1)))
    return ndtr((u - pairs / 2 + 0.5) / np.sqrt(variance.clip(lower=1e-12)))


def exclusion_rule(settings: Settings, raters: pd.DataFrame) -> str:
    """The rule and its effect, as a sentence."""
    reasons = [FLAG_MEANINGS[flag] for flag in settings.exclude]
    if listed := sorted(set(settings.exclude_raters.values())):
        reasons.append(
            f"were listed by the researcher ({'; '.join(filter(None, listed)) or 'no reason given'})"
        )
    if not reasons:
        return "No rater was excluded."
    return (
        f"Raters were excluded if they {' or '.join(reasons)}:"
        f" {raters['excluded'].sum():,} of {len(raters):,}."
    )
