"""The published logs of See et al. 2019: one rated chat per line, and what their names stand for."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from analysis.errors import InputError
from analysis.settings import Question, Scale, System


class Utterance(BaseModel):
    speaker: Literal["human_evaluator", "model"]
    text: str


class PaperChat(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    system: str = Field(alias="model_name", min_length=1)
    rater: str = Field(alias="evaluator_id_hashed", min_length=1)
    conversation: str = Field("", alias="assignment_id_hashed")
    scores: dict[str, float | None] = Field(alias="evaluation_results")
    dialog: list[Utterance] = []
    system_persona: str | None = Field(None, alias="model_persona")  # one sentence a line
    rater_persona: str | None = Field(None, alias="human_persona")
    partner: str | None = Field(None, alias="oz_id_hashed")  # the rated person, in a human–human chat
    start_time: float | None = None  # Unix time
    seconds: float | None = Field(None, alias="total_time")


def is_paper_chat(record: Any) -> bool:
    return isinstance(record, dict) and "evaluation_results" in record


def parse_paper_chat(line: str | dict[str, Any], where: str) -> PaperChat:
    """Parse one line, or its decoded object. `where`, such as "a.jsonl, line 3", starts any error."""
    try:
        return (
            PaperChat.model_validate_json(line) if isinstance(line, str) else PaperChat.model_validate(line)
        )
    except ValidationError as error:
        raise InputError.from_validation(error, where) from None


QUESTIONS = {
    "avoid_rep": Question(title="Avoiding Rep.", scale=Scale(1, 3)),
    "enjoy": Question(title="Engage", scale=Scale(1, 4)),
    "fluency": Question(title="Fluency", scale=Scale(1, 4)),
    "turing": Question(title="Humanness", scale=Scale(1, 4)),
    "inquisitive": Question(title="Inquisitive", scale=Scale(1, 4, best=3)),
    "interest": Question(title="Interesting", scale=Scale(1, 4)),
    "listen": Question(title="Listening", scale=Scale(1, 4)),
    "make_sense": Question(title="Make Sense", scale=Scale(1, 4)),
    "persona_guess": Question(title="Persona", scale=Scale(0, 1, chance=0.5)),
}


def _family(prefix: str, family: str, title: str, levels: dict[str, float]) -> dict[str, System]:
    return {
        prefix + suffix: System(title=title.format(level).replace(" -", " −"), family=family, level=level)
        for suffix, level in levels.items()
    }


_BASELINES, _REPETITION, _ASKING = "Human and baselines", "Repetition (WD)", "Question-asking (CT)"
SYSTEMS = {
    "human_eval": System(title="Human", family=_BASELINES, reference=True),
    "greedy_model": System(title="Greedy search", family=_BASELINES),
    "baseline_model": System(title="Beam search", family=_BASELINES),
    **_family(
        "repetition_model_setting", _REPETITION, "Extrep bigram {}", {"05": -0.5, "12": -1.25, "35": -3.5}
    ),
    "repetition_model_settinginf": System(title="Extrep bigram −∞", family=_REPETITION),
    "repetition_model_setting35_settinginf": System(title="Repetition-controlled", family=_REPETITION),
    **_family(
        "inquisitive_model_ct_setting", _ASKING, "Question CT {}", {f"{z:02}": z for z in (0, 1, 4, 7, 10)}
    ),
    "inquisitive_model_ct_setting10_better": System(title="Question CT 10 (boost)", family=_ASKING),
    **_family(
        "interesting_nidf_model_ct_setting",
        "Specificity (CT)",
        "Specificity CT {}",
        {str(z): z for z in (0, 2, 4, 7, 9)},
    ),
    **_family(
        "interesting_nidf_model_bfw_setting_",
        "Specificity (WD)",
        "Specificity WD {}",
        {"minus_10": -10, "minus_04": -4, "04": 4, "06": 6, "08": 8},
    ),
    **_family(
        "responsiveness_model_bfw_setting_",
        "Response-relatedness (WD)",
        "Response-related WD {}",
        {"minus_10": -10, "00": 0, "05": 5, "10": 10, "13": 13},
    ),
}
