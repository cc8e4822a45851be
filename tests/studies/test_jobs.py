import subprocess
import sys
import time

from django.utils import timezone

from studies.errors import Refusal
from studies.models.jobs import Job
from studies.results import jobs
from tests.cast import make_study
from tests.site import site_environment, wait_for
from tests.worker import work


def stalls_once(job, progress):
    progress(0.5, "Halfway")
    if job.attempt == 1:
        time.sleep(600)
    return {"attempt": job.attempt}


def refuses(job, progress):
    (job.folder / "file.txt").write_text("words")
    raise Refusal("No good.")


def fall_silent(job):
    Job.objects.filter(pk=job.pk).update(seen_at=timezone.now() - 2 * jobs.SILENCE)
    return Job.objects.get(pk=job.pk)


def test_a_job_shows_progress_and_outlives_a_killed_worker(transactional_db):
    job = jobs.start(make_study(), "tests.studies.test_jobs:stalls_once")
    command = [sys.executable, "-m", "evalsite", "db_worker", "--no-reload", "-v", "0"]
    with subprocess.Popen(command, env=site_environment()) as worker:
        try:
            wait_for(Job.objects.filter(share=0.5, doing="Halfway").exists, seconds=120)
        finally:
            worker.kill()
    assert jobs.revive(Job.objects.get()).state == "running"
    fall_silent(job)
    jobs.revive_running()
    assert Job.objects.get().state == "queued"
    work()
    assert Job.objects.values_list("state", "result").get() == ("done", {"attempt": 2})


def test_a_job_that_keeps_killing_its_worker_is_given_up(db):
    job = jobs.start(make_study(), "tests.studies.test_jobs:refuses")
    Job.objects.update(state="running", attempt=jobs.ATTEMPTS)
    assert "stopped 3 times" in jobs.revive(fall_silent(job)).error


def test_a_refusal_is_kept_and_files_go_with_their_job(transactional_db):
    study = make_study()
    assert jobs.start(study, "tests.studies.test_jobs:refuses") == jobs.start(
        study, "tests.studies.test_jobs:refuses"
    )
    work()
    job = Job.objects.get()
    assert (job.state, job.error, (job.folder / "file.txt").exists()) == ("failed", "No good.", True)
    study.delete()
    assert not job.home.exists()
