"""The demo's simulated study, rehearsed against scripted bots so that its results page has numbers."""

import random

from aiohttp import web
from django.db import transaction

from studies.bootstrap import running_site
from studies.design.removal import discard_rehearsal
from studies.errors import Refusal
from studies.library import personas
from studies.models import Condition, Endpoint, Study
from studies.models.jobs import Job
from studies.questionnaires.presets import add_preset
from studies.rehearsal import stand_in
from studies.rehearsal.actor import LINES
from studies.rehearsal.run import rehearse
from studies.results import jobs

SLUG = "rehearsed"
PARTICIPANTS = 20
REPERTOIRES = {"script-with-2-lines": 2, "script-with-4-lines": 4, "script-with-8-lines": 8}


async def _scripted_reply(request: web.Request) -> web.Response:
    model = (await request.json())["model"]
    return stand_in.completion(random.choice(LINES[: REPERTOIRES[model]]), model)


@transaction.atomic
def ensure_showcase() -> None:
    """Create the study and have the task worker rehearse it, or finish what an earlier run began."""
    settings = {"title": "A rehearsed study (simulated data)", "lobby_seconds": 0, "pairing_seconds": 1}
    study, created = Study.objects.get_or_create(slug=SLUG, defaults=settings)
    if created:
        add_preset(study)
        personas.add_personas(study, personas.built_in())
        study.conditions.create(name="simulated-partner", partner=Condition.Partner.HUMAN)
        for name in REPERTOIRES:
            study.conditions.create(name=name, model=name)
    if created or study.conditions.filter(partner=Condition.Partner.BOT, name__in=REPERTOIRES).exists():
        jobs.start(study, f"{__name__}:{rehearse_with_scripts.__name__}")


def rehearse_with_scripts(job: Job, progress: jobs.Progress) -> None:
    scripts = job.study.conditions.filter(name__in=REPERTOIRES)
    if not (url := running_site()):
        raise Refusal("The site is not being served.")
    discard_rehearsal(job.study)
    with stand_in.serving(_scripted_reply) as address:
        endpoint, _ = Endpoint.objects.update_or_create(
            name="The demo's scripted bots", defaults={"url": address}
        )
        scripts.update(endpoint=endpoint, partner=Condition.Partner.BOT)
        rehearse(job.study, PARTICIPANTS, url, lambda ended: progress(ended / PARTICIPANTS, "Rehearsing"))
        # The scripts stop answering here, so nothing may go on pointing at their port.
        scripts.update(endpoint=None, partner=Condition.Partner.IMPORTED)
        endpoint.delete()
