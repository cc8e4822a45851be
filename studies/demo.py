"""The study that `evalsite demo` serves."""

from django.db import transaction

from bots.cli import DEFAULT_MODEL
from studies.design.amendments import amending, freeze
from studies.library import personas
from studies.models import Condition, Study
from studies.questionnaires.presets import add_preset

PRESETS = ("greedy", "beam", "repetition-controlled")


@transaction.atomic
def ensure_demo(model: str | None) -> Study:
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
        for preset in PRESETS:
            study.conditions.create(name=preset, preset=preset, model=model or DEFAULT_MODEL)
        study.conditions.create(name="human", partner=Condition.Partner.HUMAN)
        freeze(study)
    # Also without --model, so that a model that could not be had is not asked for again.
    with amending(study, reason="The demo's model was chosen on the command line."):
        study.conditions.filter(name__in=PRESETS, endpoint=None, conversations=None).update(
            model=model or DEFAULT_MODEL
        )
    return study


def local_models(study: Study) -> list[str]:
    local = study.conditions.filter(partner=Condition.Partner.BOT, endpoint=None)
    return sorted(set(local.values_list("model", flat=True)))
