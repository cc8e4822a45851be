"""A cumulative-logit model per question, written in PyMC and sampled by nutpie.

    P(answer ≤ k) = logistic(cut_k − system − leniency[rater] − taste[rater, system] − conversation)

Compiling takes longer than sampling, so one model is compiled and each question's data swapped into it.
A system's score is its expected answer over the population of raters and conversations.
"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from analysis.errors import InputError
from analysis.models.base import DRAWS, Answers, Posterior

with warnings.catch_warnings(action="ignore"):  # ArviZ announces its next version
    import arviz
    import nutpie
    import pymc as pm
    import pytensor
    import pytensor.tensor as pt

MOST_RATINGS = 20_000  # on one question
MOST_STEPS = 11  # a slider's answers are binned into this many
LEAST_RECURRING = 0.05  # the share of answers that must share an effect for it to be modelled
SYSTEM_SD, EFFECT_SD, LOG_GAP_SD = 3.0, 1.5, 1.0
CHAINS = 4
MOST_R_HAT, LEAST_ESS = 1.01, 400
ATTEMPTS = [
    {"tune": 250, "draws": DRAWS // CHAINS, "target_accept": 0.8},
    {"tune": 1000, "draws": 3 * DRAWS // CHAINS, "target_accept": 0.97},
]
BEYOND = 40.0  # a cut that no answer crosses


@dataclass
class Design:
    """One question as the model sees it."""

    answers: Answers
    step: np.ndarray  # each answer's place on the scale, from 0
    worth: np.ndarray  # of each step, in points
    groups: dict[str, np.ndarray]  # each answer's code in every effect that could apply

    @classmethod
    def of(cls, answers: Answers) -> "Design":
        binned = answers.score
        if len(np.unique(binned)) > MOST_STEPS:
            binned = np.round((binned - binned.min()) / np.ptp(binned) * (MOST_STEPS - 1))
        step = _codes(binned)
        groups = {
            "leniency": answers.rater,
            "taste": answers.rater * len(answers.systems) + answers.system,
            "conversation": answers.conversation,
            "judgement": answers.judgement,
        }
        worth = np.bincount(step, answers.score) / np.bincount(step)
        return cls(answers, step, worth, {name: _codes(codes) for name, codes in groups.items()})

    def needs(self, effect: str) -> bool:
        """Taste and conversation must recur across judgements; a judgement recurs across messages."""
        codes = self.groups[effect]
        if effect != "judgement":
            codes = codes[np.unique(self.answers.judgement, return_index=True)[1]]
        return effect == "leniency" or (np.bincount(codes)[codes] > 1).mean() >= LEAST_RECURRING


def fit(questions: list[Answers], seed: int) -> list[Posterior]:
    for answers in questions:
        if len(answers.score) > MOST_RATINGS:
            raise InputError(
                f"The ordinal method takes {MOST_RATINGS:,} ratings a question, and {answers.question} has"
                f" {len(answers.score):,}. Use the hierarchical method."
            )
    designs = {answers.question: Design.of(answers) for answers in questions if np.ptp(answers.score) > 0}
    sampler = Sampler(list(designs.values())) if designs else None
    return [
        sampler.posterior(designs[answers.question], seed)
        if sampler and answers.question in designs
        else _unanimous(answers)
        for answers in questions
    ]


class Sampler:
    """Parameters are sized for the largest question; those that another does not use follow their priors."""

    def __init__(self, designs: list[Design]) -> None:
        self.effects = {
            name: max(int(design.groups[name].max()) for design in designs) + 1
            for name in designs[0].groups
            if any(design.needs(name) for design in designs)
        }
        self.gaps = max(max(len(design.worth) for design in designs) - 2, 1)
        systems = max(len(design.answers.systems) for design in designs)
        # Numba compiles the model; the C compiler would only be run on throwaway graphs.
        with pm.Model() as model, pytensor.config.change_flags(cxx=""):
            data = {name: pm.Data(name, value) for name, value in self._data(designs[0]).items()}
            level = position = 0
            for name, size in self.effects.items():
                sd, centring = pm.HalfNormal(f"{name}_sd", EFFECT_SD), data[f"{name}_centring"]
                effect = pm.Normal(name, 0, sd**centring, shape=size) * sd ** (1 - centring)
                average = (effect * data[f"{name}_shares"]).sum()
                level += average
                position += (effect - average)[data[f"{name}_codes"]]
            # Sampling the systems at the level of these very raters unties them from the raters' mean.
            position += pm.Normal("system", level, SYSTEM_SD, shape=systems)[data["systems"]]
            gaps = pt.exp(pm.Normal("log_gap", 0, LOG_GAP_SD, shape=self.gaps))
            odds = pt.exp(-data["ends"] - (data["spacing"] * gaps).sum(axis=1))
            below, above, lift = odds[:-1], odds[1:], pt.exp(position)
            # log(logistic(upper − position) − logistic(lower − position)), in one exp and one log an answer
            each = position - pt.log((1 + below[data["steps"]] * lift) * (1 + above[data["steps"]] * lift))
            pm.Potential("answers", each.sum() + (data["counts"] * pt.log(below - above)).sum())
            self.compiled = nutpie.compile_pymc_model(model)

    def _data(self, design: Design) -> dict[str, np.ndarray]:
        steps = len(design.worth)
        # Cuts are running sums of the gaps, centred on 0, between two that are out of reach.
        sums = np.tri(steps - 1, self.gaps, -1)
        data = {
            "systems": design.answers.system,
            "steps": design.step,
            "counts": np.bincount(design.step).astype(float),
            "spacing": np.pad(sums - sums.mean(axis=0), [(1, 1), (0, 0)]),
            "ends": np.r_[-BEYOND, np.zeros(steps - 1), BEYOND],
        }
        for name, size in self.effects.items():
            counts = np.bincount(design.groups[name], minlength=size)
            typical = np.median(counts[counts > 0])
            data[f"{name}_codes"] = design.groups[name]
            data[f"{name}_shares"] = counts / counts.sum()
            # Effects with many answers each sample best centred, those with few non-centred.
            data[f"{name}_centring"] = np.array(typical / (typical + 10) if name == "leniency" else 0.0)
        return data

    def posterior(self, design: Design, seed: int) -> Posterior:
        data = self._data(design)
        compiled = self.compiled.with_data(**data)
        for attempt in ATTEMPTS:
            trace = nutpie.sample(
                compiled, chains=CHAINS, seed=seed + 1, progress_bar=False, save_warmup=False, **attempt
            )
            scores, leniency = self._in_points(design, data, trace.posterior)
            spreads = [trace.posterior[f"{name}_sd"].to_numpy()[..., None] for name in self.effects]
            watched = arviz.convert_to_dataset(np.concatenate([scores, *spreads], axis=-1))
            sizes = arviz.ess(watched)["x"].to_numpy()
            checks = {
                "r_hat": arviz.rhat(watched)["x"].to_numpy().max(),
                "ess": sizes.min(),
                "ess_scores": sizes[: scores.shape[-1]].min(),
                "divergences": int(trace.sample_stats["diverging"].sum()),
            }
            if checks["r_hat"] <= MOST_R_HAT and checks["ess"] >= LEAST_ESS and not checks["divergences"]:
                draws = np.concatenate(scores)
                covariance = np.atleast_2d(np.cov(draws, rowvar=False))
                return Posterior(draws.mean(axis=0), covariance, draws, leniency, diagnostics=checks)
        raise InputError(
            f"The ordinal model did not converge on {design.answers.question} (R-hat {checks['r_hat']:.3f},"
            f" effective sample size {checks['ess']:.0f}, {checks['divergences']} divergences), so there"
            " is no result. Use the hierarchical method."
        )

    def _in_points(
        self, design: Design, data: dict[str, np.ndarray], trace: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        """Scores by chain, draw and system, and each rater's leniency."""
        answers = design.answers
        position, variance, effects = trace["system"].to_numpy()[..., : len(answers.systems)], 0, {}
        for name in self.effects:
            sd = trace[f"{name}_sd"].to_numpy()[..., None]
            effects[name] = trace[name].to_numpy() * sd ** (1 - data[f"{name}_centring"])
            position = position - (effects[name] @ data[f"{name}_shares"])[..., None]
            variance += sd**2
        cuts = np.exp(trace["log_gap"].to_numpy()) @ data["spacing"][1:-1].T
        scores = expected_answer(position, cuts, np.sqrt(variance), design.worth)

        typical, rest = (
            position.mean(),
            np.sqrt(np.mean(variance - trace["leniency_sd"].to_numpy()[..., None] ** 2)),
        )
        own = np.r_[0, effects["leniency"].mean(axis=(0, 1))]
        points = expected_answer(typical + own, cuts.mean(axis=(0, 1)), rest, design.worth)
        leniency = np.zeros(answers.rater.max() + 1)
        leniency[answers.rater] = (points[1:] - points[0])[design.groups["leniency"]]
        return scores, leniency


def expected_answer(position: np.ndarray, cuts: np.ndarray, sd: np.ndarray, worth: np.ndarray) -> np.ndarray:
    """In points, averaged over a normal effect of this `sd` by Gauss–Hermite quadrature."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(21)
    return worth[0] + sum(
        weight * expit((position + node * sd)[..., None] - cuts[..., None, :]) @ np.diff(worth)
        for node, weight in zip(nodes, weights / weights.sum(), strict=True)
    )


def _unanimous(answers: Answers) -> Posterior:
    mean = np.full(len(answers.systems), answers.score[0])
    return Posterior(mean, np.diag(0 * mean), np.tile(mean, (2, 1)), np.zeros(answers.rater.max() + 1))


def _codes(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1]
