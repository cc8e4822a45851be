"""The methods paragraph of a paper, with a study's own counts."""

from typing import TYPE_CHECKING

from analysis.quality import exclusion_rule

if TYPE_CHECKING:
    from analysis.calibration import Calibration
    from analysis.comparison import Comparison

SIMULATED = "These data are simulated: no person gave these answers."
MODELS = {
    "hierarchical": (
        "Scores come from a Bayesian hierarchical model that learns each rater's leniency and reliability and"
        " the variances of raters, conversations and noise. With four systems or more, it partially pools"
        " scores across systems and questions under a heavy-tailed prior. We report posterior means with 95%"
        " intervals built to keep their coverage whatever the true value (Yu and Hoff, 2018)."
    ),
    "ordinal": (
        "Scores come from a Bayesian cumulative-logit model with random effects for raters, fitted to each"
        " question with the No-U-Turn sampler. We report each system's expected answer over the population of"
        " raters, with 95% credible intervals."
    ),
    "paper": (
        "Scores were calibrated for rater bias with the Bayesian model of Kulikov et al. (2019), as in See et"
        " al. (2019), with all variances fixed at 1. We report posterior means with 95% credible intervals."
    ),
}


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def describe_calibration(result: "Calibration") -> str:
    ratings, settings, differences = result.ratings, result.settings, result.differences
    chats = ratings.drop_duplicates(["rater", "system", "conversation"])
    load = chats.groupby("rater").size()
    sentences = [
        f"We analysed {count(len(ratings), 'rating')} on {count(ratings['question'].nunique(), 'question')},"
        f" given by {count(len(load), 'rater')} to"
        f" {count(len(chats.drop_duplicates(['system', 'conversation'])), 'conversation')} with"
        f" {count(chats['system'].nunique(), 'system')}. The median number of conversations per rater was"
        f" {load.median():g} (range {load.min()}–{load.max()}).",
        exclusion_rule(settings, result.raters),
    ]
    if missing := result.raw["missing"].sum():
        sentences.append(f"We treated {count(missing, 'blank answer')} as missing.")
    if len(result.scores):
        sentences.append(MODELS[settings.method])
    if "r_hat" in (checks := result.diagnostics):
        sentences.append(
            f"R-hat was at most {checks['r_hat'].max():.3f} and the effective sample size at least"
            f" {checks['ess'].min():,.0f}, with no divergences."
        )
    if len(differences) and (made := differences["p"].count()):
        sentences.append(_survivors(differences["survives"].sum(), made))
    return _paragraph(sentences, settings.simulated)


def describe_comparison(outcome: "Comparison") -> str:
    votes, pairs = outcome.votes, outcome.pairs
    sentences = [
        f"We analysed {count(len(votes), 'vote')} ({count(pairs['ties'].sum(), 'tie')}) by"
        f" {count(votes['rater'].nunique(), 'rater')} on {count(votes['question'].nunique(), 'question')},"
        f" comparing {count(outcome.ranking['system'].nunique(), 'system')}.",
        exclusion_rule(outcome.settings, outcome.raters),
        "Win rates leave out ties. Their 95% Wilson intervals use an effective sample size that allows for"
        " raters and conversations recurring; the exact binomial test, which does not, is given for"
        " comparison with earlier work. Strengths come from a Bradley–Terry model with ties (Davidson, 1970)"
        " and position bias, with intervals clustered in the same way.",
    ]
    if pairs["kappa"].notna().any():
        sentences.append(
            f"Where raters judged the same pair, Cohen's κ averaged {pairs['kappa'].mean():.2f}."
        )
    if made := pairs["p"].count():
        sentences.append(_survivors(pairs["survives"].sum(), made))
    return _paragraph(sentences, outcome.settings.simulated)


def _survivors(survivors: int, made: int) -> str:
    return f"Of {count(made, 'comparison')}, {survivors:,} passed Holm's correction at the 5% level."


def _paragraph(sentences: list[str], simulated: bool) -> str:
    return " ".join([SIMULATED] * simulated + sentences)
