"""A study's results. They are fitted from the bundle's files, so `evalsite analyze` cannot differ."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import analysis
from analysis.report import folder as reports
from analysis.report.figures import Figures
from analysis.report.layout import Cell, Names, Section, Table
from analysis.spreadsheets import write_csv
from studies.results import fieldwork
from studies.results.disclosure import disclosures
from studies.results.jobs import Progress
from studies.results.record import Record, Row

BLIND = "without-disclosures"


class Report:
    """Make one inside `one_moment()`. The slow steps, `fit` and then `finish`, need no snapshot."""

    def __init__(self, record: Record, bundle: Path) -> None:
        self.record, self.bundle, self.folder = record, bundle, bundle / "results"
        self.settings = record.settings()
        self.names = Names(self.settings)
        self.result: Any = None
        self.sections: list[Section] = []
        self.notes = fieldwork.changed_settings(record) + [
            f"“{question.key}” was asked in more than one wording. “{name}” is kept apart: {question.text}"
            for name, question in record.questions.items()
            if name != question.key and name in self.settings.questions
        ]
        self.flow, self.dropout = fieldwork.participant_flow(record), fieldwork.dropout(record, self.names)
        self.seats = fieldwork.evaluated_seats(record)
        self.disclosed = disclosures(record.shown_conversations)

        self.answers = self._write_bundle(bundle, record.rows())
        self.blind_answers = sum(map(self._is_blind, record.rows())) if self.disclosed else self.answers
        if 0 < self.blind_answers < self.answers:
            self._write_bundle(bundle / BLIND, filter(self._is_blind, record.rows()))

    def fit(self) -> None:
        """Write the main tables, and set `sections`, whose figures are not drawn yet."""
        self.folder.mkdir(exist_ok=True)
        self.result = self._fitted(self.bundle, self.folder)
        if self.result:
            self.notes += self.result.notes
            self.sections = self._sections_of(self.result)
        # Dropout stands beside the scores, which it qualifies.
        headline = [s for s in self.sections if s.title in ("Calibrated scores", "Raw scores")]
        self.sections = [
            *(replace(section, figures=[]) for section in headline),
            *self._own("Dropout", "dropout", self.dropout),
            *(Section("Intervals", figures=section.figures) for section in headline if section.figures),
            *(section for section in self.sections if section not in headline),
        ]
        self.sections += self._own("Participant flow", "flow", self._flow_to_the_end())

    def finish(self, progress: Progress) -> None:
        if self.result:
            analysis.write_report(self.result, self.folder, lambda share, text: progress(share / 2, text))
        progress(0.5, "Looking for bots that named their model")
        self.sections += self._disclosures()
        progress(0.6, "Measuring the bots' text")
        self.sections += self._own(
            "Automatic metrics", "metrics", fieldwork.automatic_metrics(self.seats, self.names)
        )

    def _is_blind(self, row: Row) -> bool:
        shown = (row.get(column) for column in ("conversation", "conversation_a", "conversation_b"))
        return row["expected"] is not None or self.disclosed.keys().isdisjoint(shown)

    def _write_bundle(self, folder: Path, rows: Iterable[Row]) -> int:
        folder.mkdir(parents=True, exist_ok=True)
        self.settings.save(folder)
        (name, columns), count = self.record.table, 0
        write_csv(
            folder / f"{name}.csv",
            columns,
            ([row[c] for c in columns] for row in rows if (count := count + 1)),
        )
        return count

    def _fitted(self, bundle: Path, folder: Path) -> Any:
        if not self.answers:
            self.notes.append(f"There are no {self.record.table[0]} yet.")
            return None
        try:
            result: Any
            if self.record.compares:
                result = analysis.compare(analysis.read_votes(bundle))
            else:
                result = analysis.calibrate(analysis.read_ratings(bundle))
            reports.write_tables(result, folder)
        except analysis.InputError as error:
            self.notes.append(str(error).replace(f"{self.bundle}/", ""))
            return None
        return result

    def _sections_of(self, result: Any) -> list[Section]:
        return reports.sections(result, Figures(None, self.record.simulated))

    def _own(self, title: str, name: str, table: Table, text: str = "") -> list[Section]:
        if not table.rows:
            return []
        label = ["simulated"] * self.record.simulated
        write_csv(
            self.folder / f"{name}.csv",
            table.columns + label,
            ([*row, *map(bool, label)] for row in table.rows),
        )
        return [Section(title, [table], text=text)]

    def _flow_to_the_end(self) -> Table:
        if not self.result:
            return self.flow
        raters = self.result.raters[self.result.raters["n"] > 0]
        excluded = int(raters["excluded"].sum())
        last: list[list[Cell | str] | str] = [
            ["Excluded", str(excluded)],
            ["Analysed", str(len(raters) - excluded)],
        ]
        return replace(self.flow, rows=self.flow.rows + last)

    def _disclosures(self) -> list[Section]:
        rows: list[list[Cell | str] | str] = [
            [str(pk), self.names.system(system), name] for pk, (system, name) in self.disclosed.items()
        ]
        listed = Table(["Conversation", "System", "Name said"], rows, labels=3, folded="These conversations")
        text = f"Conversations in which a bot named a model or its maker: {len(rows):,}."
        sections = self._own("Bots that named their model", "disclosures", listed, text)
        differs = self.result and 0 < self.blind_answers < self.answers
        if differs and (blind := self._fitted(self.bundle / BLIND, self.folder / BLIND)):
            sections[0].tables[:0] = self._sections_of(blind)[0].tables
            sections[0].text += " The results above include them, and this table leaves them out."
        return sections
