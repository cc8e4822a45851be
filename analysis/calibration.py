"""From tidy ratings to raw scores, calibrated scores, differences and raters."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from analysis import descriptives, methods
from analysis.intervals import ALPHA, holm
from analysis.models.base import Answers, Posterior
from analysis.quality import apply_exclusions, rating_evidence
from analysis.reading.columns import check_counts, leave_out_blanks
from analysis.reading.ratings import tidy_ratings, with_paper_names
from analysis.settings import Scale, Settings
from analysis.summaries import summarise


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

    @cached_property
    def correlations(self) -> pd.DataFrame:
        return descriptives.correlations(self.ratings, self.raw, self.settings)

    @cached_property
    def agreement(self) -> pd.DataFrame:
        return descriptives.rater_agreement(self.ratings, self.settings)

    @cached_property
    def labels(self) -> pd.DataFrame:
        return descriptives.label_shares(self.ratings, self.settings)

    @cached_property
    def scenarios(self) -> pd.DataFrame:
        return descriptives.scenario_scores(self.ratings, self.settings)

    @cached_property
    def methods(self) -> str:
        return methods.describe_calibration(self)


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
    check_counts(source["system"], source["question"])
    full = source
    if settings.ssa:
        full = descriptives.with_ssa(source, *settings.ssa)
        settings = settings.with_questions(
            scale=dict.fromkeys([*settings.ssa, descriptives.SSA], Scale(0, 1))
        )
    blank = full["score"].isna() & (full["label"] == "")
    answered = leave_out_blanks(full, blank, notes)
    settings = _with_scales(
        with_paper_names(settings, answered), answered[answered["expected"].isna()], notes
    )
    kept, raters = apply_exclusions(answered, rating_evidence(answered, settings), settings, notes)

    questions = split_questions(kept[kept["score"].notna()], settings, pd.Index(raters["rater"]))
    model = import_module(f"analysis.models.{settings.method}")
    with threadpool_limits(1):  # the matrices are small: more threads only wait for each other
        posteriors = model.fit(questions, settings.seed)
    scores, differences = _tables(questions, posteriors, settings)
    notes += _design_notes(scores, differences, settings)
    return Calibration(
        raw=descriptives.raw_scores(kept, full[blank], settings),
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


def split_questions(ratings: pd.DataFrame, settings: Settings, raters: pd.Index) -> list[Answers]:
    """Codes follow the names, so that the order of the rows cannot change a result."""
    systems = pd.Index(settings.system_order(ratings["system"].unique()))
    system, rater = systems.get_indexer(ratings["system"]), raters.get_indexer(ratings["rater"])
    named = pd.factorize(ratings["conversation"], sort=True)[0]
    conversation = np.unique(named * len(systems) + system, return_inverse=True)[1]
    judgement = np.unique(conversation * len(raters) + rater, return_inverse=True)[1]
    score, positions = ratings["score"].to_numpy(), ratings.groupby("question").indices
    questions = []
    for name in settings.question_order(positions):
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
