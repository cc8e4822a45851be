"""The demo's simulated study, rehearsed against scripted bots so that its results page has numbers."""

import random

from aiohttp import web

from studies.library import personas
from studies.models import Condition, Endpoint, Study
from studies.questionnaires.presets import add_preset
from studies.rehearsal import stand_in
from studies.rehearsal.actor import LINES
from studies.rehearsal.run import rehearse

SLUG = "rehearsed"
PARTICIPANTS = 40
REPERTOIRES = {"script-with-2-lines": 2, "script-with-4-lines": 4, "script-with-8-lines": 8}


async def _scripted_reply(request: web.Request) -> web.Response:
    model = (await request.json())["model"]
    return stand_in.completion(random.choice(LINES[: REPERTOIRES[model]]), model)


def ensure_showcase(url: str) -> None:
    if Study.objects.filter(slug=SLUG).exists():
        return
    study = Study.objects.create(
        slug=SLUG, title="A rehearsed study (simulated data)", lobby_seconds=0, pairing_seconds=1
    )
    add_preset(study)
    personas.add_personas(study, personas.built_in())
    study.conditions.create(name="simulated-partner", partner=Condition.Partner.HUMAN)
    with stand_in.serving(_scripted_reply) as address:
        endpoint, _ = Endpoint.objects.update_or_create(
            name="The demo's scripted bots", defaults={"url": address}
        )
        for name in REPERTOIRES:
            study.conditions.create(name=name, model=name, endpoint=endpoint)
        try:
            rehearse(study, PARTICIPANTS, url)
        finally:
            # The scripts stop answering here, so nothing may go on pointing at their port.
            study.conditions.filter(endpoint=endpoint).update(
                endpoint=None, partner=Condition.Partner.IMPORTED
            )
            endpoint.delete()
