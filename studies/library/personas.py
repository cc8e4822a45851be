"""Personas for a study: the 100 model-written ones that ship with the site, or a ConvAI2 file's."""

from collections.abc import Iterable
from importlib.resources import files

from django.db import transaction

from bots.convai2 import Dialogue
from studies.models import Persona, Study


def built_in() -> list[list[str]]:
    text = files(__package__).joinpath("personas.txt").read_text(encoding="utf-8")
    return [line.split(" | ") for line in text.splitlines()]


def in_dialogues(dialogues: Iterable[Dialogue]) -> list[list[str]]:
    return [
        list(lines)
        for dialogue in dialogues
        for lines in (dialogue.persona, dialogue.partner_persona)
        if lines
    ]


@transaction.atomic
def add_personas(study: Study, personas: Iterable[list[str]]) -> int:
    """Add those that the study lacks, in whatever order it has their lines. Returns how many."""

    def identity(lines: list[str]) -> frozenset[str]:
        return frozenset(line.strip().casefold() for line in lines)

    known = {identity(text.splitlines()) for text in study.personas.values_list("text", flat=True)}
    new = []
    for lines in personas:
        if identity(lines) not in known:
            known.add(identity(lines))
            new.append(Persona(study=study, text="\n".join(lines)))
    return len(Persona.objects.bulk_create(new))
