"""All of a study as it stood at one moment, written row by row."""

import json
import shutil
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.utils import timezone
from pydantic_core import from_json

from analysis.spreadsheets import write_csv, write_xlsx
from studies.errors import Refusal
from studies.exchange import design, parlai, study_files
from studies.exchange.database import one_moment
from studies.exchange.tables import Table, tables
from studies.models import Study
from studies.models.jobs import Job
from studies.results.jobs import Progress
from studies.results.record import Record
from studies.results.report import Report

FORMAT = 1
MANIFEST = "manifest.json"


def export(study: Study, out: Path, progress: Progress, **options: bool) -> dict[str, Any]:
    """Fill a new or empty folder, or replace the export that it holds. Returns the manifest."""
    out.mkdir(parents=True, exist_ok=True)
    earlier = _earlier_files(out)
    with TemporaryDirectory(dir=out, prefix=".unfinished-") as scratch:
        manifest = _write(study, Path(scratch), progress, **options)
        for path in earlier:
            path.unlink(missing_ok=True)
        for name in [*manifest["files"], MANIFEST]:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (Path(scratch) / name).replace(out / name)
    return manifest


def archive(job: Job, progress: Progress) -> dict[str, Any]:
    """The admin's export: one zip file."""
    name = f"{job.study.slug}{'-simulated' * job.arguments['simulated']}-{timezone.now():%Y%m%d-%H%M}"
    with TemporaryDirectory(dir=job.folder) as scratch:
        manifest = _write(job.study, Path(scratch) / name, progress, **job.arguments)
        progress(0.97, "Packing the files")
        packed = Path(shutil.make_archive(str(job.folder / name), "zip", scratch, name))
    return {"file": packed.name, "bytes": packed.stat().st_size, "rows": list(manifest["rows"].items())}


def _earlier_files(out: Path) -> list[Path]:
    if all(path.name.startswith(".") for path in out.iterdir()):
        return []
    try:
        listed = set(json.loads((out / MANIFEST).read_text(encoding="utf-8"))["files"])
    except (OSError, ValueError, KeyError, TypeError):
        raise Refusal(f"{out} holds other files. Export into a new or empty folder.") from None
    return [path for path in out.rglob("*.*") if path.relative_to(out).as_posix() in listed]


def _write(
    study: Study,
    folder: Path,
    progress: Progress,
    simulated: bool = False,
    worker_ids: bool = False,
    results: bool = True,
) -> dict[str, Any]:
    progress(0.0, "Reading the answers")
    with one_moment():
        record, taken_at = Record(Study.objects.get(pk=study.pk), simulated), timezone.now()
        report = Report(record, folder)
        (folder / "study.yaml").write_text(study_files.to_yaml(design.dump(record.study)), encoding="utf-8")
        found, counts = tables(record, report.disclosed, worker_ids), {}
        for at, (name, table) in enumerate(found.items()):
            progress(0.05 + 0.2 * at / len(found), f"Reading the {name}")
            counts[name] = _write_json_lines(folder / f"{name}.jsonl", table, simulated)
        parlai.write(record, folder / "parlai.jsonl")

    # The other formats are copies of the JSON Lines, so they cannot differ, and the snapshot ends early.
    def copy_of(name: str) -> Table:
        return found[name][0] + ["simulated"] * simulated, _read_json_lines(folder / f"{name}.jsonl")

    progress(0.3, "Writing CSV")
    for name in found:
        write_csv(folder / f"{name}.csv", *copy_of(name))
    progress(0.4, "Writing the workbook")
    write_xlsx(folder / "tables.xlsx", {name: copy_of(name) for name in found})
    if results:
        progress(0.65, "Fitting the model")
        report.fit()
        report.finish(lambda share, text: progress(0.7 + 0.25 * share, text))
    manifest = {
        "format": FORMAT,
        "study": study.slug,
        "taken_at": taken_at.isoformat(),
        "simulated": simulated,
        "worker_ids": worker_ids,
        "rows": counts,
        "notes": report.notes,
        "files": sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.*")),
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2, ensure_ascii=False), encoding="utf-8")
    return manifest


def _write_json_lines(path: Path, table: Table, simulated: bool) -> int:
    (columns, rows), count = table, 0
    label = {"simulated": True} if simulated else {}
    encode = json.JSONEncoder(default=datetime.isoformat).encode
    with path.open("w", encoding="utf-8") as stream:
        for row in rows:
            stream.write(encode(dict(zip(columns, row, strict=True)) | label) + "\n")
            count += 1
    return count


def _read_json_lines(path: Path) -> Iterator[list[Any]]:
    with path.open("rb") as stream:
        for line in stream:
            yield list(from_json(line).values())
