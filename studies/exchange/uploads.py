"""An import through the admin. The worker reads the files, so that no chat waits meanwhile."""

import shutil
from typing import Any

from django.core.files.storage import FileSystemStorage
from django.core.files.uploadedfile import UploadedFile

from studies.exchange import importing, readers
from studies.models import Study
from studies.models.jobs import Job
from studies.results import jobs

FUNCTION = f"{__name__}:run"


def start(study: Study, uploads: list[UploadedFile], **arguments: str) -> Job:
    # The job holds its files from the start, and is queued once they are whole.
    names = [f"{at}/{file.name}" for at, file in enumerate(uploads)]
    job = study.jobs.create(function=FUNCTION, arguments=arguments | {"files": names})
    for name, file in zip(names, uploads, strict=True):
        FileSystemStorage(job.home / "uploads").save(name, file)
    jobs.run.enqueue(job.pk)
    return job


def run(job: Job, progress: jobs.Progress) -> dict[str, Any]:
    given, folder = job.arguments, job.home / "uploads"
    try:
        progress(0.1, "Reading the files")
        paths = [folder / name for name in given["files"]]
        contents = readers.read(paths, given["system"], given["speaker"], label=lambda path: path.name)
        progress(0.7, "Storing the conversations")
        return {"text": str(importing.store(job.study, contents, given["author"]))}
    finally:
        shutil.rmtree(folder, ignore_errors=True)
