"""The task worker's part in a test."""

from studies.models.jobs import Job
from studies.results import jobs


def work():
    """Do every job that is waiting, in this process."""
    for job in Job.objects.filter(state="queued").order_by("pk"):
        jobs.run.call(job.pk)
