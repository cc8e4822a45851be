"""Questionnaires that a study can start from."""

from dataclasses import dataclass
from typing import Any

from studies.models import Question, Study
from studies.questionnaires import wordings


@dataclass(frozen=True)
class Preset:
    title: str
    questions: list[dict[str, Any]]  # fields of Question
    kinds: tuple[str, ...] = (Study.Kind.CHAT, Study.Kind.ANNOTATION)


_PAIRS = (Study.Kind.COMPARISON,)
PRESETS = {
    "see2019": Preset("See et al. (2019): eight aspects and the persona", wordings.SEE_2019),
    "see2019-follow-ups": Preset(
        "See et al. (2019), with the follow-ups that mark offending messages",
        wordings.SEE_2019 + wordings.SEE_2019_FOLLOW_UPS,
    ),
    "personachat": Preset("PersonaChat: fluency, engagingness and consistency, 1–5", wordings.PERSONACHAT),
    "convai2": Preset("ConvAI2: engagingness and the persona", wordings.CONVAI2),
    "ssa": Preset("Meena: sensibleness and specificity of each message (SSA)", wordings.SSA),
    "speech-events": Preset(
        "Doğruöz and Skantze (2021): main and second speech event", wordings.SPEECH_EVENT
    ),
    "see2019-ab": Preset("See et al. (2019): who is more interesting", wordings.SEE_2019_AB, _PAIRS),
    "acute-eval": Preset("ACUTE-Eval: four forced choices", wordings.ACUTE_EVAL, _PAIRS),
    "dogruoz2021": Preset(
        "Doğruöz and Skantze (2021): three questions in 7 grades", wordings.DOGRUOZ_2021, _PAIRS
    ),
    "replies": Preset("Which of two replies is better", wordings.REPLIES, _PAIRS),
}


def add_preset(study: Study, name: str = "see2019") -> None:
    """Append a preset's questions, except those whose key the study already has."""
    orders = dict(study.questions.values_list("key", "order"))
    missing = [fields for fields in PRESETS[name].questions if fields["key"] not in orders]
    for fields in missing:
        # Sharing its question's order puts a follow-up right after it.
        orders[fields["key"]] = orders.get(fields.get("follows", ""), max(orders.values(), default=0) + 1)
    Question.objects.bulk_create(
        Question(study=study, order=orders[fields["key"]], **fields) for fields in missing
    )
