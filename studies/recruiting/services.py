"""Which recruiter serves a recruitment."""

from studies.models.recruiting import Recruitment
from studies.recruiting.link import Link
from studies.recruiting.mturk import MTurk
from studies.recruiting.prolific import Prolific
from studies.recruiting.recruiter import Recruiter, Unavailable

_RECRUITERS: dict[str, type[Recruiter]] = {"link": Link, "mturk": MTurk, "prolific": Prolific}


def recruiter_for(recruitment: Recruitment) -> Recruiter:
    return _RECRUITERS[recruitment.service](recruitment)


def connected(recruitment: Recruitment) -> Recruiter:
    """The recruiter, for calls. What was confirmed against a stand-in must never reach the real service."""
    recruiter = recruiter_for(recruitment)
    if recruitment.api_url not in ("", recruiter.api_url):
        raise Unavailable(
            f"This was published at {recruitment.api_url}, but the site now uses {recruiter.api_url}."
        )
    return recruiter
