"""What the report of a comparison shows."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from analysis.comparison import Comparison
from analysis.report.figures import Figures, Panel
from analysis.report.layout import (
    NONE,
    Cell,
    Names,
    Section,
    Table,
    interval,
    number,
    percent,
    probability,
    shorten,
)

TOP_REASONS, MOST_PAIRS_DRAWN = 3, 60


class VotesReport:
    def __init__(self, result: Comparison) -> None:
        self.result, self.names = result, Names(result.settings)

    def files(self) -> dict[str, pd.DataFrame | None]:
        result, everyone = self.result, self.result.without_exclusions
        optional = ("grades", "scenarios", "reasons")
        return {
            **{name: getattr(result, name) for name in ("pairs", "ranking", "position", "raters")},
            **{name: table if len(table := getattr(result, name)) else None for name in optional},
            "pairs_all_raters": everyone and everyone.pairs,
            "ranking_all_raters": everyone and everyone.ranking,
        }

    def latex(self) -> dict[str, Table]:
        tables = {"pairs": self._pairs(self.result), "ranking": self._ranking()}
        return tables | ({"grades": self._grades()} if len(self.result.grades) else {})

    def sections(self, figures: Figures) -> list[Section]:
        result, everyone = self.result, self.result.without_exclusions
        pairs, scenarios = self._pairs(result), result.scenarios
        if len(result.pairs) > MOST_PAIRS_DRAWN:
            pairs = replace(pairs, folded=f"{len(result.pairs):,} pairs")
        return [
            Section("Win rates", [pairs], self._pair_figure(figures)),
            Section("Ranking", [self._ranking()], [self._ranking_figure(figures)], self._position()),
            Section("Grades", [self._grades()] if len(result.grades) else []),
            Section("Scenarios", [self._scenarios()] if len(scenarios) else []),
            Section("Without exclusions", [self._pairs(everyone)] if everyone else []),
            Section("Reasons", [self._reasons()] if len(result.reasons) else []),
        ]

    def _under_questions(
        self, table: pd.DataFrame, rows: list[list[Cell | str]]
    ) -> list[list[Cell | str] | str]:
        headed: list[list[Cell | str] | str] = []
        for first, question, row in zip(
            ~table["question"].duplicated(), table["question"], rows, strict=True
        ):
            headed += [self.names.question(question), row] if first else [row]
        return headed

    def _versus(self, row: Any) -> str:
        return " vs ".join(shorten(self.names.system(name), 40) for name in (row.system_a, row.system_b))

    def _rate(self, row: Any) -> list[Cell | str]:
        reach = NONE if np.isnan(row.p) else interval(100 * row.low, 100 * row.high, 1)
        return [f"{row.n:,}", Cell(percent(row.win_rate, 1), bold=getattr(row, "survives", False)), reach]

    def _pairs(self, result: Comparison) -> Table:
        """The paper's Table 3, with an interval beside it."""
        key = ["question", "system", "other"]
        top = result.reasons.groupby(key).head(TOP_REASONS).groupby(key)["reason"]
        reasons = {names: "; ".join(shorten(text, 55) for text in texts) for names, texts in top}
        rows = [
            [
                self.names.system(row.system_a),
                self.names.system(row.system_b),
                *self._rate(row),
                probability(row.p_binomial),
                number(row.kappa),
                " ".join(
                    filter(
                        None,
                        [
                            row.note and f"({row.note})",
                            reasons.get((row.question, row.system_a, row.system_b)),
                        ],
                    )
                ),
            ]
            for row in result.pairs.itertuples()
        ]
        columns = ["A", "B", "Votes", "A wins", "95% interval", "Binomial p", "κ"]
        remarks = int(any(row[-1] for row in rows))
        columns += ["Top reasons for preferring A" if reasons else "Note"] * remarks
        caption = (
            "A's share of the votes that are not ties. The interval allows for raters and conversations"
            " recurring; the binomial test does not. Rates in bold differ from 50% after Holm's correction."
        )
        body = self._under_questions(result.pairs, [row[: len(columns)] for row in rows])
        return Table(columns, body, caption, labels=2, remarks=remarks)

    def _ranking(self) -> Table:
        ranking = self.result.ranking
        apart = ranking.groupby("question")["group"].transform("max") > 1
        rows: list[list[Cell | str]] = [
            [
                self.names.system(row.system),
                str(row.rank),
                number(row.strength),
                interval(row.low, row.high),
                f"{row.n:,}",
                "; ".join(filter(None, [f"unconnected group {row.group}" if grouped else "", row.note])),
            ]
            for row, grouped in zip(ranking.itertuples(), apart, strict=True)
        ]
        remarks = int(any(row[-1] for row in rows))
        columns = ["System", "Rank", "Strength", "95% interval", "Votes", *["Note"] * remarks]
        body = self._under_questions(ranking, [row[: len(columns)] for row in rows])
        return Table(
            columns, body, "Bradley–Terry strengths, in log-odds above the average system.", remarks=remarks
        )

    def _position(self) -> str:
        known = self.result.position.dropna()
        if known.empty:
            return (
                "No pair was shown both ways round, so a preference for one side cannot be told or removed."
            )
        pulls = [
            f"{number(row.left_advantage)} {interval(row.low, row.high)}"
            f" on {self.names.question(row.question)}"
            for row in known.itertuples()
        ]
        return f"Strengths allow for the left side's advantage, in log-odds: {'; '.join(pulls)}."

    def _grades(self) -> Table:
        """Table 1 of Doğruöz and Skantze."""
        grades = self.result.grades
        questions = list(grades["question"].unique())
        rows: list[list[Cell | str] | str] = []
        for _, pair in grades.groupby(["system_a", "system_b"], sort=False):
            rows.append(self._versus(pair.iloc[0]))
            for scenario, asked in pair.groupby("scenario"):
                cells = {
                    row.question: Cell(
                        f"{row.median:zg} ({row.mean:z.1f})".replace("-", "−"), f"n = {row.n:,}"
                    )
                    for row in asked.itertuples()
                }
                rows.append(
                    [scenario or "No scenario", *(cells.get(question, NONE) for question in questions)]
                )
        caption = "Median (mean) grade, from −3 (definitely the second system) to 3 (definitely the first)."
        return Table(["Scenario", *map(self.names.question, questions)], rows, caption)

    def _scenarios(self) -> Table:
        table = self.result.scenarios
        rows = [[self._versus(row), row.scenario, *self._rate(row), row.note] for row in table.itertuples()]
        columns = ["A vs B", "Scenario", "Votes", "A wins", "95% interval", ""]
        return Table(
            columns, self._under_questions(table, rows), labels=2, remarks=1, folded="Win rates by scenario"
        )

    def _reasons(self) -> Table:
        table = self.result.reasons
        rows: list[list[Cell | str]] = [
            [self.names.system(row.system), self.names.system(row.other), f"{row.n:,}", row.reason]
            for row in table.itertuples()
        ]
        columns = ["Preferred", "To", "Times", "Reason"]
        return Table(columns, self._under_questions(table, rows), labels=2, remarks=1, folded="All reasons")

    def _pair_figure(self, figures: Figures) -> list[str]:
        pairs = self.result.pairs
        table = pairs.assign(
            at=pairs["system_a"] + "\0" + pairs["system_b"],
            mean=100 * pairs["win_rate"],
            low=100 * pairs["low"].where(pairs["p"].notna()),
            high=100 * pairs["high"],
        )
        rows = {row.at: self._versus(row) for row in table.itertuples()}
        if len(rows) > MOST_PAIRS_DRAWN:
            return []
        return [figures.intervals("pairs", rows, self._panels(table, 50), "First system's win rate (%)")]

    def _ranking_figure(self, figures: Figures) -> str:
        ranking = self.result.ranking
        apart = ranking["group"].max() > 1 and ranking["question"].nunique() == 1
        rows = {
            r.system: self.names.system(r.system) + (f" (group {r.group})" if apart else "")
            for r in ranking.itertuples()
        }
        table = ranking.assign(at=ranking["system"], mean=ranking["strength"])
        return figures.intervals("ranking", rows, self._panels(table, 0), "Strength, with 95% interval")

    def _panels(self, table: pd.DataFrame, mark: float) -> list[Panel]:
        return [
            Panel(self.names.question(name), rows, mark)
            for name, rows in table.groupby("question", sort=False)
        ]
