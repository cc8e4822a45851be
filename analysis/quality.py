"""Flags on raters, and the stated rule that may exclude them. A flag alone excludes nobody."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from analysis.errors import InputError
from analysis.flags import FLAG_MEANINGS, STRAIGHT_LINE_ANSWERS
from analysis.settings import Settings

SHARE_OF_MEDIAN_TIME = 0.25


def apply_exclusions(
    answers: pd.DataFrame, evidence: pd.DataFrame, settings: Settings, notes: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The answers that count, which are no gold items and come from no excluded rater, and the raters."""
    raters = flag_raters(evidence, settings)
    if settings.exclude or settings.exclude_raters:
        notes.append(exclusion_rule(settings, raters))
    if unknown := sorted(settings.exclude_raters.keys() - set(raters["rater"])):
        notes.append(f"These raters were to be excluded but gave no answers: {', '.join(unknown)}.")
    kept = answers[evidence["right"].isna() & ~answers["rater"].isin(raters["rater"][raters["excluded"]])]
    if kept.empty:
        raise InputError("No answer is left once gold items and excluded raters are set aside.")
    return kept, raters


def rating_evidence(ratings: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    score, gold = ratings["score"].to_numpy(), ratings["expected"].notna().to_numpy()
    bad = (ratings["system"] == settings.bad_system).to_numpy()
    answer, height, merit = np.full((3, len(score)), np.nan)
    for name, positions in ratings.groupby("question").indices.items():
        if (scale := settings.question(str(name)).scale) is None:
            continue
        rows = positions[~gold[positions]]
        if scale.span > 1:  # an honest rater may well say "yes" every time
            answer[rows], height[rows] = score[rows], (score[rows] - scale.low) / scale.span
        worth = pd.Series(-abs(score[rows] - (scale.high if scale.best is None else scale.best)) / scale.span)
        degraded = worth[bad[rows]].mean() < worth[~bad[rows]].mean()
        if name in settings.bad_questions or (degraded and not settings.bad_questions):
            merit[rows] = worth
    right = np.where(gold, score == ratings["expected"], np.nan)
    return ratings[["rater", "seconds"]].assign(
        answer=answer, height=height, right=right, bad=bad, merit=merit
    )


def flag_raters(table: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """One row per rater, with `n`, `flags`, `excluded` and the evidence.

    `table` has one row per answer: rater, seconds, `answer` (NaN where sameness means nothing), `right`
    (NaN unless a gold item), and for ratings `height` on the scale, `bad` (of the bad system) and
    `merit` (NaN where it is not bad).
    """
    by_rater = table.groupby("rater")
    raters = by_rater.agg(n=("right", "size"), seconds=("seconds", "median"), gold=("right", "mean"))
    raters["n"] -= by_rater["right"].count()
    raters["p_control"] = _control_test(table.dropna(subset="merit")) if "merit" in table else np.nan
    fastest = settings.min_seconds
    if fastest is None:
        fastest = SHARE_OF_MEDIAN_TIME * raters["seconds"].dropna().median()
    # The top of a 1–3 scale and the top of a 1–4 one are the same answer too.
    unvaried = (by_rater[list({"answer", "height"} & set(table))].nunique() == 1).any(axis=1)
    flags = pd.DataFrame(
        {
            "straight_lining": unvaried & (by_rater["answer"].count() >= STRAIGHT_LINE_ANSWERS),
            "too_fast": raters["seconds"] < fastest,
            "failed_gold": raters["gold"] < settings.min_gold - 1e-9,
            "failed_control": raters["p_control"] >= 0.05,
        }
    )
    raters["flags"] = [" ".join(flags.columns[row]) if row.any() else "" for row in flags.to_numpy()]
    raters["excluded"] = flags[settings.exclude].any(axis=1) | raters.index.isin(settings.exclude_raters)
    return raters.reset_index()


def _control_test(rows: pd.DataFrame) -> pd.Series:
    """Each rater's one-sided Mann–Whitney p that the bad system is below the rest (Ji et al. 2022)."""
    bad, rater = rows["bad"], rows["rater"]
    total, n_bad = bad.groupby(rater).size(), bad.groupby(rater).sum()
    pairs = (n_bad * (total - n_bad)).where(lambda count: count > 0)
    u = (rows.groupby("rater")["merit"].rank() * bad).groupby(rater).sum() - n_bad * (n_bad + 1) / 2
    tied = rows.groupby(["rater", "merit"]).size()
    ties = (tied**3 - tied).groupby("rater").sum()
    variance = pairs / 12 * (total + 1 - ties / (total * (total - 1)))
    return ndtr((u - pairs / 2 + 0.5) / np.sqrt(variance.clip(lower=1e-12)))


def exclusion_rule(settings: Settings, raters: pd.DataFrame) -> str:
    """The rule and its effect, as a sentence."""
    listed = {reason or "no reason given" for reason in settings.exclude_raters.values()}
    if not (reasons := [*(FLAG_MEANINGS[flag] for flag in settings.exclude), *sorted(listed)]):
        return "No rater was excluded."
    excluded = f"{raters['excluded'].sum():,} of {len(raters):,}"
    return f"We excluded {excluded} raters, on these grounds: {'; '.join(reasons)}."
