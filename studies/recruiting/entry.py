"""Who is arriving, by the recruiter's account. Nothing here makes a query."""

import asyncio
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from studies.errors import Refusal
from studies.models import Study
from studies.models.recruiting import Recruitment
from studies.recruiting.prolific_api import CONNECTIONS
from studies.recruiting.recruiter import Arrival
from studies.recruiting.services import recruiter_for

_callers = ThreadPoolExecutor(CONNECTIONS, "recruiter")


def read_link(study: Study, query: Mapping[str, str]) -> Arrival:
    """The study's recruitments must be prefetched."""
    published = [found for found in study.recruitments.all() if found.state != Recruitment.State.DRAFT]
    for recruitment in published:
        if recruitment.key == query.get("via"):
            return recruiter_for(recruitment).arrival(query)
    # Once people are recruited, the bare link would let them in unpaid, and more than once.
    if "via" in query or any(not found.simulated for found in published):
        raise Refusal("Please open this study by the whole link that you were given.")
    return Arrival()


async def identify(study: Study, query: Mapping[str, str]) -> Arrival:
    arrival = read_link(study, query)
    if arrival.preview:
        raise Refusal("Please accept the HIT first.")
    if not (arrival.recruitment and arrival.submission_id):
        return arrival
    ask = recruiter_for(arrival.recruitment).doubt
    return replace(arrival, doubt=await asyncio.get_running_loop().run_in_executor(_callers, ask, arrival))
