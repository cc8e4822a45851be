"""The 28 configurations that See et al. (2019) had people rate: their Table 5."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf

from bots.controls import Controls


@dataclass(frozen=True)
class Preset:
    title: str
    controls: Controls

    @property
    def needs_training(self) -> bool:
        """Whether only a model with conditional training can apply it."""
        return bool(self.controls.z)


def _table_5() -> Iterator[tuple[str, str, Controls]]:
    beam = Controls()
    base = beam.but(extrep_bigram=-3.5, extrep_unigram=-inf, intrep_unigram=-inf)
    yield "greedy", "Greedy search", beam.but(search="greedy")
    yield "beam", "Beam search (beam size 20)", beam
    for weight in (-0.5, -1.25, -3.5, -inf):
        yield f"extrep-bigram-wd{weight}", f"Extrep bigram WD {weight}", beam.but(extrep_bigram=weight)
    yield "repetition-controlled", "Repetition-controlled baseline", base
    for z in (0, 1, 4, 7, 10):
        yield f"question-ct{z}", f"Question-controlled CT {z}", base.but(question_z=z)
    boost = base.but(question_z=10, extrep_bigram=0, boost_questions=True)
    yield "question-ct10-boost", "Question-controlled CT 10 (boost)", boost
    for z in (0, 2, 4, 7, 9):
        yield f"specificity-ct{z}", f"Specificity-controlled CT {z}", base.but(specificity_z=z)
    for weight in (-10, -4, 4, 6, 8):
        yield f"specificity-wd{weight}", f"Specificity-controlled WD {weight}", base.but(nidf=weight)
    for weight in (-10, 0, 5, 10, 13):
        related = base.but(intrep_bigram=-inf, partnerrep_bigram=-inf, resp_rel=weight)
        yield f"response-related-wd{weight}", f"Response-related controlled WD {weight}", related


PRESETS: dict[str, Preset] = {name: Preset(title, controls) for name, title, controls in _table_5()}
