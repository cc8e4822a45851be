"""What the report of a calibration shows."""

from collections.abc import Callable
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from analysis.calibration import Calibration
from analysis.models.hierarchical import FEWEST_POOLED
from analysis.report.figures import Figures, Panel
from analysis.report.layout import NONE, Cell, Names, Section, Table, interval, number, percent, probability


def _fault(row: Any) -> str:
    """Why a score has no interval, without the system's name, which heads its row."""
    return row.note.removeprefix(f"{row.system} has ")


class RatingsReport:
    def __init__(self, result: Calibration) -> None:
        self.result, self.settings, self.names = result, result.settings, Names(result.settings)
        self.questions = list(result.scores["question"].unique())
        self.systems = self.settings.system_order(result.scores["system"].unique())
        families = list(dict.fromkeys(map(self._family, self.systems)))
        self.systems.sort(key=lambda name: (self._family(name) != "", families.index(self._family(name))))

    def files(self) -> dict[str, pd.DataFrame | None]:
        result, everyone = self.result, self.result.without_exclusions
        optional = ("correlations", "agreement", "labels", "scenarios", "diagnostics")
        return {
            "raw": result.raw,
            "calibrated": result.scores,
            "differences": result.differences,
            "raters": result.raters,
            **{name: table if len(table := getattr(result, name)) else None for name in optional},
            "calibrated_all_raters": everyone and everyone.scores,
            "differences_all_raters": everyone and everyone.differences,
        }

    def latex(self) -> dict[str, Table]:
        return {
            "raw": self._raw(),
            "calibrated": self._scores(
                self.result.scores,
                self._plus_minus,
                f"Calibrated scores (posterior mean ± standard deviation; {self.settings.method} method).",
            ),
        }

    def sections(self, figures: Figures) -> list[Section]:
        result, sections = self.result, []
        if self.questions:
            sections = [
                Section("Calibrated scores", [self._calibrated(result)], [self._interval_figure(figures)]),
                Section("Control levels", figures=self._level_figures(figures)),
                Section("Which is best", [self._ranks()] if len(self.systems) > 1 else []),
                Section(
                    "Differences",
                    [
                        self._differences(*group)
                        for group in result.differences.groupby("question", sort=False)
                    ],
                    text="Differences in bold survive Holm's correction for all the comparisons made.",
                ),
                Section("Raw scores", [self._raw()]),
            ]
        if everyone := result.without_exclusions:
            sections.append(self._without_exclusions(everyone))
        return [
            *sections,
            Section(
                "Scenarios",
                [self._scenarios(*group) for group in result.scenarios.groupby("question", sort=False)],
            ),
            Section(
                "Labels", [self._labels(*group) for group in result.labels.groupby("question", sort=False)]
            ),
            Section("Correlations", [self._correlations()] if result.correlations["r"].count() else []),
            Section("Agreement", [self._agreement()] if len(result.agreement) else []),
        ]

    def _family(self, system: str) -> str:
        return self.settings.system(system).family

    def _grid(self, table: pd.DataFrame, cell: Callable[[Any], Cell], caption: str) -> Table:
        """Systems down and questions across, as in the paper's Tables 7 and 8."""
        cells = {(row.system, row.question): cell(row) for row in table.itertuples()}
        systems = dict.fromkeys([*self.systems, *table["system"]])
        rows: list[list[Cell | str] | str] = []
        for family, members in groupby(systems, self._family):
            rows += [family] if family else []
            rows += [
                [self.names.system(s), *(cells.get((s, q), NONE) for q in self.questions)] for s in members
            ]
        return Table(["System", *map(self.names.question, self.questions)], rows, caption)

    def _scores(self, table: pd.DataFrame, cell: Callable[[Any], Cell], caption: str) -> Table:
        best = set()
        for question, rows in table.groupby("question"):
            rivals = rows[[not self.settings.system(name).reference for name in rows["system"]]]
            sound = self.result.scores.query("question == @question and p_best.notna()")["system"]
            rivals = rivals[rivals["system"].isin(sound)]
            merit = (
                self.names.scale(question).merit(rivals["mean"].round(self.names.digits(question))).round(6)
            )
            best |= set(rivals.index[merit == merit.max()]) if len(rivals) > 1 else set()

        def marked(row: Any) -> Cell:
            shown = cell(row)
            shown.bold = row.Index in best
            return shown

        if best:
            references = [self.names.system(s) for s in self.systems if self.settings.system(s).reference]
            aside = f", {' and '.join(references)} aside," if references else ""
            caption += f" The best of each column{aside} is in bold."
        if "note" in table and (faults := [note for note in table["note"].unique() if note]):
            caption += f" † No uncertainty can be given: {'; '.join(faults[:5])}{'…' * (len(faults) > 5)}."
        if self.result.differences["note"].eq("the two share no rater").any():
            caption += " Some systems share no rater."
        return self._grid(table, marked, f"{caption} {self._scales()}")

    def _scales(self) -> str:
        alike: dict[str, list[str]] = {}
        for question in self.questions:
            scale = self.names.scale(question)
            words = f"{scale.low:g} to {scale.high:g}"
            words += "" if scale.best in (None, scale.high) else f", best at {scale.best:g}"
            words += "" if scale.chance is None else f", chance {scale.chance:g}"
            alike.setdefault(words, []).append(self.names.question(question))
        if len(alike) < 2:
            return "".join(f"The scale is {words}." for words in alike)
        usual = max(alike, key=lambda words: len(alike[words]))
        others = "; ".join(
            f"{', '.join(titles)}: {words}" for words, titles in alike.items() if words != usual
        )
        return f"The scale is {usual} ({others})."

    def _plus_minus(self, row: Any) -> Cell:
        mean, sd = (self.names.points(row.question, value) for value in (row.mean, row.sd))
        if hasattr(row, "note"):
            return Cell(f"{mean}†" if row.note else f"{mean} ± {sd}")
        return Cell(mean if np.isnan(row.sd) else f"{mean} ± {sd}", f"n = {row.n:,}")

    def _raw(self) -> Table:
        return self._scores(self.result.raw, self._plus_minus, "Raw scores (mean ± standard deviation).")

    def _calibrated(self, result: Calibration) -> Table:
        def cell(row: Any) -> Cell:
            detail = _fault(row) or interval(row.low, row.high, self.names.digits(row.question))
            guessing = ", not above chance" if row.above_chance is False and not row.note else ""
            return Cell(self.names.points(row.question, row.mean) + "†" * bool(row.note), detail + guessing)

        caption = "Posterior means with 95% intervals."
        if self.settings.method == "hierarchical" and len(self.systems) >= FEWEST_POOLED:
            caption += " Means are pooled, so an interval may lean towards the system's own ratings."
        return self._scores(result.scores, cell, caption)

    def _without_exclusions(self, everyone: Calibration) -> Section:
        key = ["question", "system_a", "system_b"]
        both = self.result.differences.merge(everyone.differences, on=key)
        changed = (both["survives_x"] != both["survives_y"]).sum()
        text = f"With no rater excluded, {changed:,} of {len(both):,} comparisons get another verdict."
        return Section("Without exclusions", [RatingsReport(everyone)._calibrated(everyone)], text=text)

    def _ranks(self) -> Table:
        def cell(row: Any) -> Cell:
            if np.isnan(row.p_best):
                return Cell(NONE, _fault(row) or "cannot be compared")
            ranks = dict.fromkeys([f"{row.rank_low:.0f}", f"{row.rank_high:.0f}"])
            chance = ">99%" if row.p_best > 0.99 else "<1%" if row.p_best < 0.01 else percent(row.p_best)
            return Cell(chance, f"rank {'–'.join(ranks)}", shade=row.p_best)

        return self._grid(
            self.result.scores, cell, "The probability of being best, and a 95% range of ranks."
        )

    def _differences(self, question: str, table: pd.DataFrame) -> Table:
        digits = self.names.digits(question)
        rows: list[list[Cell | str] | str] = [
            [
                self.names.system(row.system_a),
                self.names.system(row.system_b),
                Cell(number(row.mean, digits), bold=row.survives),
                NONE if np.isnan(row.sd) else interval(row.low, row.high, digits),
                probability(row.p_a_better),
                probability(row.p_holm),
                row.note,
            ]
            for row in table.itertuples()
        ]
        columns = ["A", "B", "A − B", "95% interval", "P(A is better)", "Holm's p", ""]
        summary = f"{self.names.question(question)}: {table['survives'].sum():,} of {len(table):,} survive"
        return Table(columns, rows, labels=2, remarks=1, folded=summary)

    def _by_system(
        self, question: str, table: pd.DataFrame, key: str, cell: Callable[[Any], Cell], caption: str
    ) -> Table:
        systems = list(table["system"].unique())
        cells = {(getattr(row, key), row.system): cell(row) for row in table.itertuples()}
        rows: list[list[Cell | str] | str] = [
            [name, *(cells.get((name, system), NONE) for system in systems)]
            for name in sorted(set(table[key]))
        ]
        columns = [key.title(), *map(self.names.system, systems)]
        return Table(columns, rows, caption, folded=self.names.question(question))

    def _scenarios(self, question: str, table: pd.DataFrame) -> Table:
        def cell(row: Any) -> Cell:
            reach = (
                "" if np.isnan(row.low) else f"{interval(row.low, row.high, self.names.digits(question))}, "
            )
            return Cell(self.names.points(question, row.mean), f"{reach}n = {row.n:,}")

        return self._by_system(question, table, "scenario", cell, "Raw means with 95% intervals.")

    def _labels(self, question: str, table: pd.DataFrame) -> Table:
        def cell(row: Any) -> Cell:
            return Cell(percent(row.share), f"n = {row.n:,}", shade=row.share)

        return self._by_system(question, table, "label", cell, "Each label's share of a system's answers.")

    def _correlations(self) -> Table:
        cells = {}
        for row in self.result.correlations.itertuples():
            for key, r in (
                ((row.question_b, row.question_a), row.r),
                ((row.question_a, row.question_b), row.r_systems),
            ):
                cells[key] = Cell(number(r), shade=np.nan_to_num(r))
        titles = list(map(self.names.question, self.questions))
        return Table(
            ["", *titles],
            [
                [title, *(cells.get((a, b), "") for b in self.questions)]
                for title, a in zip(titles, self.questions, strict=True)
            ],
            "Pearson's r over rated conversations (below the diagonal) and over systems' raw means (above).",
        )

    def _agreement(self) -> Table:
        return Table(
            ["Question", "Items", "Equal answers", "Krippendorff's α", "Cohen's κ"],
            [
                [
                    self.names.question(r.question),
                    f"{r.items:,}",
                    percent(r.agreement),
                    number(r.alpha),
                    number(r.kappa),
                ]
                for r in self.result.agreement.itertuples()
            ],
            "Over the conversations or messages that several raters judged.",
        )

    def _plotted(self, question: str) -> pd.DataFrame:
        table = self.result.scores[self.result.scores["question"] == question]
        return table.assign(at=table["system"], low=table["low"].where(table["note"] == ""))

    def _interval_figure(self, figures: Figures) -> str:
        panels = []
        for question in self.questions:
            scale = self.names.scale(question)
            mark = scale.chance if scale.best in (None, scale.low, scale.high) else scale.best
            ends = (scale.low, scale.high)
            panels.append(Panel(self.names.question(question), self._plotted(question), mark, ends))
        rows = {system: self.names.system(system) for system in self.systems}
        return figures.intervals("scores", rows, panels, "Calibrated score, with 95% interval")

    def _level_figures(self, figures: Figures) -> list[str]:
        drawn = []
        for i, question in enumerate(self.questions, 1):
            table = self._plotted(question)
            about = [self.settings.system(name) for name in table["system"]]
            table = table.assign(at=[x.level for x in about], family=[x.family for x in about])
            families = table.dropna(subset="at").groupby("family", sort=False)
            if panels := [Panel(family, rows) for family, rows in families if rows["at"].nunique() > 1]:
                marked = table[[x.reference for x in about]]
                references = {self.names.system(row.system): row.mean for row in marked.itertuples()}
                name = f"levels-{i}-" + "".join(
                    c for c in question[:40] if c.isascii() and (c.isalnum() or c == "_")
                )
                drawn.append(figures.levels(name, panels, references, self.names.question(question)))
        return drawn
