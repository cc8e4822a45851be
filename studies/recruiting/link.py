"""A plain link, for volunteers, panels and SONA. Whatever it pays goes on the payment sheet."""

from collections.abc import Mapping
from urllib.parse import quote

from studies.errors import Refusal
from studies.models import Participant
from studies.recruiting.recruiter import Arrival, Recruiter, WayBack

MAX_ID_CHARACTERS = 200


class Link(Recruiter):
    remote = False

    def arrival(self, query: Mapping[str, str]) -> Arrival:
        name = self.recruitment.id_parameter
        worker_id = query.get(name, "").strip() if name else ""
        if name and not (0 < len(worker_id) <= MAX_ID_CHARACTERS and worker_id.isprintable()):
            raise Refusal("This link lacks your id. Please open the whole link that you were given.")
        return Arrival(worker_id, recruitment=self.recruitment)

    def way_back(self, participant: Participant, earned: int) -> WayBack:
        url = self.recruitment.exit_url if participant.at_fault else self.recruitment.finish_url
        url = url.replace("{id}", quote(participant.worker_id, safe=""))
        return WayBack(
            "Continue",
            url.replace("{code}", participant.completion_code),
            code=participant.completion_code if participant.consent_id or earned else "",
            advice="The researchers arrange the payment." if earned else "",
        )
