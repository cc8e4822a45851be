"""From tidy ratings to raw scores, calibrated scores, differences and raters."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module

import numpy as np
import pandas as pd

from analysis.errors import InputError
from analysis.intervals import ALPHA, holm
from analysis.models.base import Answers, Posterior
from analysis.quality import exclusion_rule, flag_raters
from analysis.reading.columns import lookalikes
from analysis.reading.ratings import tidy_ratings, with_paper_names
from analysis.settings import Scale, Settings
from analysis.summaries import summarise

MAX_SYSTEMS, MAX_QUESTIONS = 300, 100


@dataclass
class Calibration:
    raw: pd.DataFrame
    scores: pd.DataFrame
    differences: pd.DataFrame
    raters: pd.DataFrame
    diagnostics: pd.DataFrame
    notes: list[str]
    settings: Settings  # as used, with every scale filled in
    ratings: pd.DataFrame = field(repr=False)  # those that count: no blanks, gold items or excluded raters
    source: pd.DataFrame = field(repr=False)

    @cached_property
    def without_exclusions(self) -> "Calibration | None":
        """The same analysis of every rater, or None if nobody was excluded."""
        if not self.raters["excluded"].any():
            return None
        return calibrate(self.source, settings=self.settings.changed(exclude=[], exclude_raters={}))


def calibrate(
    ratings: pd.DataFrame,
    method: str | None = None,
    scales: Mapping[str, Scale] | None = None,
    seed: int | None = None,
    *,
    settings: Settings | None = None,
) -> Calibration:
    """Estimate each system's score on each question, allowing for who rated it.

    `method` ("hierarchical" unless set), `scales` and `seed` (0 unless set) override `settings`, which
    default to those of the bundle that the ratings were read from.
    """
    settings = settings or ratings.attrs.get("settings") or Settings()
    settings = settings.changed(method=method, seed=seed).with_questions(scale=dict(scales or {}))
    notes = list(ratings.attrs.get("notes", []))
    source = tidy_ratings(pd.DataFrame(ratings), settings).reset_index(drop=True)
    for column, limit in (("system", MAX_SYSTEMS), ("question", MAX_QUESTIONS)):
        if (count := source[column].nunique()) > limit:
            raise InputError(
                f"There are {count:,} {column}s and the limit is {limit}. Is it the right column?"
            )
        notes += lookalikes(source[column], column)

    blank = source["score"].isna() & (source["label"] == "")
    if blank.all():
        raise InputError("Every answer is blank.")
    if blank.any():
        notes.append(f"{blank.sum():,} of {len(source):,} answers were blank, and count as missing.")
    answered = source[~blank]
    settings = _with_scales(with_paper_names(settings, answered), answered, notes)
    raters = flag_raters(_evidence(answered, settings), settings)
    if settings.exclude or settings.exclude_raters:
        notes.append(exclusion_rule(settings, raters))
    kept = answered[
        answered["expected"].isna() & ~answered["rater"].isin(raters["rater"][raters["excluded"]])
    ]
    if kept.empty:
        raise InputError("There are no ratings besides gold items.")

    questions = _split(kept[kept["score"].notna()], settings, pd.Index(raters["rater"]))
    posteriors = import_module(f"analysis.models.{settings.method}").fit(questions, settings.seed)
    scores, differences = _tables(questions, posteriors, settings)
    notes += _design_notes(scores, differences, settings)
    return Calibration(
        raw=raw_table(kept, source[blank], settings),
        scores=scores,
        differences=differences,
        raters=_with_leniency(raters, questions, posteriors),
        diagnostics=pd.DataFrame(
            [{"question": q.question, **p.diagnostics} for q, p in zip(questions, posteriors, strict=True)]
        ),
        notes=notes,
        settings=settings,
        ratings=kept,
        source=source,
    )


def in_order(names: Iterable[str], listed: Iterable[str]) -> list[str]:
    present = set(names)
    first = [name for name in listed if name in present]
    return first + sorted(present - set(first))


def raw_table(ratings: pd.DataFrame, blanks: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    scored = ratings[ratings["score"].notna()]
    raw = scored.groupby(["system", "question"])["score"].agg(n="size", mean="mean", sd="std")
    raw["missing"] = blanks.groupby(["system", "question"]).size().reindex(raw.index, fill_value=0)
    systems = in_order(scored["system"].unique(), settings.systems)
    questions = in_order(scored["question"].unique(), settings.questions)
    return raw.loc[[(s, q) for q in questions for s in systems if (s, q) in raw.index]].reset_index()


def _with_scales(settings: Settings, ratings: pd.DataFrame, notes: list[str]) -> Settings:
    guessed = {}
    for name, (least, most) in ratings.groupby("question")["score"].agg(["min", "max"]).dropna().iterrows():
        if settings.question(str(name)).scale is None:
            if least >= 0 and (most <= 1 or 20 < most <= 100):
                guessed[str(name)] = Scale(0, 1 if most <= 1 else 100)
            else:
                guessed[str(name)] = Scale(min(np.floor(least), 1), max(np.ceil(most), np.floor(least) + 1))
    if guessed:
        ranges = ", ".join(f"{name} {scale.low:g} to {scale.high:g}" for name, scale in guessed.items())
        notes.append(f"Scales were taken from the answers, with higher as better: {ranges}.")
    return settings.with_questions(scale=guessed)


def _evidence(ratings: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    score = ratings["score"].to_numpy()
    answer, merit = np.full((2, len(score)), np.nan)
    for name, rows in ratings.groupby("question").indices.items():
        if scale := settings.question(str(name)).scale:
            best = scale.high if scale.best is None else scale.best
            merit[rows] = -abs(score[rows] - best) / scale.span
            if scale.span > 1:  # an honest rater may well say "yes" every time
                answer[rows] = score[rows]
    gold = ratings["expected"].notna()
    return ratings[["rater", "system", "seconds"]].assign(
        answer=np.where(gold, np.nan, answer),
        merit=merit,
        right=np.where(gold, score == ratings["expected"], np.nan),
    )


def _split(ratings: pd.DataFrame, settings: Settings, raters: pd.Index) -> list[Answers]:
    """Codes follow the names, so that the order of the rows cannot change a result."""
    systems = pd.Index(in_order(ratings["system"].unique(), settings.systems))
    system, rater = systems.get_indexer(ratings["system"]), raters.get_indexer(ratings["rater"])
    named = pd.factorize(ratings["conversation"], sort=True)[0]
    conversation = np.unique(named * len(systems) + system, return_inverse=True)[1]
    judgement = np.unique(conversation * len(raters) + rater, return_inverse=True)[1]
    score, positions = ratings["score"].to_numpy(), ratings.groupby("question").indices
    questions = []
    for name in in_order(map(str, positions), settings.questions):
        rows = positions[name][np.lexsort((score[positions[name]], judgement[positions[name]]))]
        present, local = np.unique(system[rows], return_inverse=True)
        scale = settings.questions[name].scale
        assert scale
        codes = (local, rater[rows], conversation[rows], judgement[rows])
        questions.append(Answers(name, scale, systems[present].tolist(), *codes, score[rows]))
    return questions


def _tables(
    questions: list[Answers], posteriors: list[Posterior], settings: Settings
) -> tuple[pd.DataFrame, pd.DataFrame]:
    if not questions:
        estimate = ["mean", "sd", "low", "high", "note"]
        return (
            pd.DataFrame(columns=["system", "question", *estimate]),
            pd.DataFrame(columns=["question", "system_a", "system_b", *estimate, "survives"]),
        )
    parts = [summarise(q, p, settings.randomised) for q, p in zip(questions, posteriors, strict=True)]
    scores, differences = (pd.concat(tables, ignore_index=True) for tables in zip(*parts, strict=True))
    note = differences.pop("note")
    differences["p_holm"] = holm(differences["p"].to_numpy())
    differences["survives"] = (differences["p_holm"] < ALPHA) & (differences["low"] * differences["high"] > 0)
    return scores, differences.assign(note=note)


def _design_notes(scores: pd.DataFrame, differences: pd.DataFrame, settings: Settings) -> list[str]:
    notes = [f"No interval where {fault}." for fault in scores["note"].unique() if fault]
    if differences["note"].eq("the two share no rater").any():
        notes.append(
            "Some systems share no rater; their comparison rests on raters having been assigned at random."
            if settings.randomised
            else "Some systems share no rater, so their difference cannot be told from that of their raters."
            " If raters were assigned at random, say so with --randomised."
        )
    if settings.bad_system is not None and settings.bad_system not in set(scores["system"]):
        notes.append(f"Nobody rated the deliberately bad system, {settings.bad_system!r}.")
    return notes


def _with_leniency(
    raters: pd.DataFrame, questions: list[Answers], posteriors: list[Posterior]
) -> pd.DataFrame:
    """Leniency is in points, averaged over the questions on the commonest scale that a rater answered."""
    spans = [answers.scale.span for answers in questions]
    total, count = np.zeros((2, len(raters)))
    reliability = np.full(len(raters), np.nan)
    for answers, posterior in zip(questions, posteriors, strict=True):
        who, scale = np.unique(answers.rater), answers.scale
        direction = -1 if scale.best == scale.low else 1
        total[who] += direction * posterior.leniency[who] / scale.span * max(spans, key=spans.count)
        count[who] += 1
        if posterior.reliability is not None:
            reliability[who] = posterior.reliability[who]
    raters = raters.assign(leniency=total / np.where(count, count, np.nan), reliability=reliability)
    first = ["rater", "n", "leniency", "flags", "excluded", "reliability"]
    return raters[[*first, *raters.columns.drop(first)]]
