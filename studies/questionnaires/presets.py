"""Published questionnaires, in their authors' wording."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Max

from studies.models import Question, Study


@dataclass(frozen=True)
class Preset:
    title: str
    questions: list[dict[str, Any]]  # fields of Question


def _scale(key: str, title: str, text: str, *options: str, **fields: Any) -> dict[str, Any]:
    return {"key": key, "title": title, "text": text, "options": "\n".join(options), **fields}


# See, Roller, Kiela and Weston (2019), appendix B, under the keys of their published logs.
_SEE_2019 = [
    _scale(
        "enjoy",
        "Engagingness",
        "How much did you enjoy talking to this user?",
        "Not at all",
        "A little",
        "Somewhat",
        "A lot",
    ),
    _scale(
        "interest",
        "Interestingness",
        "How interesting or boring did you find this conversation?",
        "Very boring",
        "A little boring",
        "A little interesting",
        "Very interesting",
    ),
    _scale(
        "inquisitive",
        "Inquisitiveness",
        "How much did the user try to get to know you?",
        "Didn’t ask about me at all",
        "Asked about me some",
        "Asked about me a good amount",
        "Asked about me too much",
        best=3,
    ),
    _scale(
        "listen",
        "Listening",
        "How much did the user seem to pay attention to what you said?",
        "Always ignored what I said",
        "Mostly ignored what I said",
        "Mostly paid attention to what I said",
        "Always paid attention to what I said",
    ),
    _scale(
        "avoid_rep",
        "Avoiding repetition",
        "How repetitive was this user?",
        "Repeated themselves over and over",
        "Sometimes said the same thing twice",
        "Always said something new",
    ),
    _scale(
        "fluency",
        "Fluency",
        "How naturally did this user speak English?",
        "Very unnatural",
        "Mostly unnatural",
        "Mostly natural",
        "Very natural",
    ),
    _scale(
        "make_sense",
        "Making sense",
        "How often did this user say something which did NOT make sense?",
        "Never made any sense",
        "Most responses didn’t make sense",
        "Some responses didn’t make sense",
        "Everything made perfect sense",
    ),
    _scale(
        "turing",
        "Humanness",
        "Do you think this user is a bot or a human?",
        "Definitely a bot",
        "Probably a bot",
        "Probably a human",
        "Definitely a human",
    ),
    {
        "key": "persona_guess",
        "title": "Persona retrieval",
        "kind": Question.Kind.PERSONA,
        "text": "Which prompt (character) do you think the other user was given for this conversation?",
    },
]

PRESETS = {"see2019": Preset("See et al. (2019): eight aspects and the persona", _SEE_2019)}


def add_preset(study: Study, name: str = "see2019") -> None:
    """Append a preset's questions, except those whose key the study already has."""
    present = set(study.questions.values_list("key", flat=True))
    last = study.questions.aggregate(last=Max("order"))["last"] or 0
    missing = [fields for fields in PRESETS[name].questions if fields["key"] not in present]
    Question.objects.bulk_create(
        Question(study=study, order=order, **fields) for order, fields in enumerate(missing, last + 1)
    )
