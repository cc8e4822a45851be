"""The study that `evalsite demo` serves."""

from django.db import transaction

from studies.library import personas
from studies.models import Condition, Study
from studies.questionnaires.presets import add_preset

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@transaction.atomic
def ensure_demo(model: str) -> Study:
    settings = {
        "title": "Chat and tell us what you think",
        "status": Study.Status.OPEN,
        "per_participant": 1,
        "lobby_seconds": 4,
        "pairing_seconds": 20,
        "typing_speed": 25,
    }
    study, created = Study.objects.get_or_create(slug="demo", defaults=settings)
    if created:
        add_preset(study)
        personas.add_personas(study, personas.built_in())
        for preset in ("greedy", "beam", "repetition-controlled"):
            study.conditions.create(name=preset, preset=preset, model=model)
        study.conditions.create(name="human", partner=Condition.Partner.HUMAN)
    return study
