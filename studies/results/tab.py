"""What the Results tab shows: a page that the worker writes twice, first with the tables alone."""

import json
from dataclasses import dataclass
from datetime import datetime

from django.template.loader import render_to_string
from django.utils import timezone

from studies.exchange.database import one_moment
from studies.models import Study
from studies.models.jobs import Job
from studies.results import jobs
from studies.results.record import Record

_MAIN_FILES = ["calibrated.csv", "raw.csv", "calibrated.tex", "pairs.csv", "ranking.csv", "pairs.tex"]


@dataclass(frozen=True)
class Shown:
    html: str
    fingerprint: str
    read_at: datetime
    job: int


def shown_by(job: Job) -> Shown | None:
    try:
        page = json.loads((job.folder / "page.json").read_text(encoding="utf-8"))
    except FileNotFoundError:
        return None
    return Shown(**page | {"read_at": datetime.fromisoformat(page["read_at"])})


def ensure(record: Record, fingerprint: str) -> tuple[Job, Shown | None]:
    """The job for the record as it is now, started if need be, and the latest that there is to show."""
    earlier = list(record.study.jobs.filter(function=jobs.RESULTS, arguments__simulated=record.simulated))
    latest = next(((job, shown) for job in earlier if (shown := shown_by(job))), None)
    if latest and latest[1].fingerprint == fingerprint and latest[0].state != Job.State.FAILED:
        return jobs.revive(latest[0]), latest[1]
    if earlier and earlier[0].active and not (latest and latest[0] == earlier[0]):
        job = earlier[0]  # it has only just read the record, or is yet to
    else:
        job = jobs.start(record.study, jobs.RESULTS, {"simulated": record.simulated})
    return jobs.revive(job), latest and latest[1]


def compute(job: Job, progress: jobs.Progress) -> None:
    progress(0.05, "Reading the answers")
    from analysis.report.folder import table_html
    from studies.results.report import Report

    with one_moment():
        record = Record(Study.objects.get(pk=job.study_id), job.arguments["simulated"])
        stamp = {"fingerprint": record.fingerprint(), "read_at": timezone.now().isoformat()}
        report = Report(record, job.folder)

    def publish(complete: bool) -> None:
        files = sorted(str(path.relative_to(report.folder)) for path in report.folder.rglob("*.*"))
        context = {
            "job": job,
            "slug": record.study.slug,
            "report": report,
            "sections": [
                vars(section)
                | {
                    "tables": [vars(table) | {"html": table_html(table)} for table in section.tables],
                    "figures": section.figures if complete else [],
                }
                for section in report.sections
                if complete or section.tables or section.text
            ],
            "files": files,
            "main_files": [name for name in _MAIN_FILES if name in files],
        }
        page = stamp | {"job": job.pk, "html": render_to_string("results/_report.html", context)}
        (draft := job.folder / "page.draft").write_text(json.dumps(page), encoding="utf-8")
        draft.replace(job.folder / "page.json")

    progress(0.2, "Fitting the model")
    report.fit()
    publish(complete=False)
    report.finish(lambda share, text: progress(0.4 + 0.6 * share, text))
    publish(complete=True)
