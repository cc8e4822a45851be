"""Interval plots and score against control level, in SVG and PDF.

Panels are placed by arithmetic, in inches: matplotlib's own layout takes longer than the whole fit.
"""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from textwrap import fill

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patheffects import Normal
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator

from analysis.report.layout import shorten

INK, GREY, PALE = "#1f5fa8", "#666666", "#e8e8e8"
REFERENCE_COLOURS = ["#d55e00", "#009e73", "#cc79a7", "#e69f00"]
WIDTH, ROW, PANELS_ACROSS = 7.0, 0.135, 5
STYLE = {
    "font.size": 7,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "axes.titlesize": 7.5,
    "axes.titley": 1.0,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "evalsite",
}


@dataclass
class Panel:
    title: str
    table: pd.DataFrame  # `at` (a row's label, or a control level), mean, low, high; low is NaN if unknown
    mark: float | None = None  # a dotted line: the best answer, chance, or no difference
    ends: tuple[float, ...] = ()  # of the scale: the axis where no interval sets one


@dataclass
class Figures:
    folder: Path | None  # None to get the figures' names without drawing them
    simulated: bool

    def intervals(self, name: str, rows: dict[str, str], panels: Sequence[Panel], unit: str) -> str:
        """One row per key of `rows`, shown by its value."""
        if self.folder is None:
            return name
        with self._figure(self.folder, name) as figure:
            labels = [shorten(label, 44) for label in rows.values()]
            font, position = FontProperties(size=7), {key: i for i, key in enumerate(rows)}
            left = (
                max(text_to_path.get_text_width_height_descent(x, font, False)[0] for x in labels) / 72 + 0.15
            )
            bands = -(-len(panels) // PANELS_ACROSS)
            across = -(-len(panels) // bands)
            step = min((WIDTH - left) / across, 2.6)
            height = max(ROW * len(rows), 0.5)
            figure.set_size_inches(left + step * across, bands * (height + 0.62) + 0.2)
            for i, panel in enumerate(panels):
                band, column = divmod(i, across)
                bottom = (bands - 1 - band) * (height + 0.62) + 0.42
                axes = _axes(figure, left + column * step, bottom, step - 0.16, height)
                y, table = panel.table["at"].map(position), panel.table
                axes.hlines(range(len(rows)), 0, 1, PALE, lw=0.5, transform=axes.get_yaxis_transform())
                axes.hlines(y, table["low"], table["high"], INK, lw=1.1)
                axes.scatter(table["mean"], y, 9, _fills(table), edgecolors=INK, linewidths=0.7, zorder=3)
                if table["low"].isna().all():
                    axes.update_datalim([(end, 0) for end in panel.ends])
                if panel.mark is not None:
                    axes.axvline(panel.mark, color=GREY, lw=0.7, ls=":")
                axes.set(ylim=(len(rows) - 0.4, -0.6), yticks=[], title=_wrap(panel.title, step))
                axes.xaxis.set_major_locator(MaxNLocator(3 if step < 2 else 5, steps=[1, 2, 5, 10]))
                axes.spines["left"].set_visible(False)
                for row, label in enumerate(labels if column == 0 else []):
                    axes.text(
                        -0.06 / step,
                        row,
                        label,
                        ha="right",
                        va="center",
                        transform=axes.get_yaxis_transform(),
                    )
            figure.text(
                1 - step * across / 2 / figure.get_figwidth(),
                0.05 / figure.get_figheight(),
                unit,
                ha="center",
            )
        return name

    def levels(self, name: str, panels: Sequence[Panel], references: dict[str, float], unit: str) -> str:
        """One panel per family of systems, as in Figure 3 of See et al."""
        if self.folder is None:
            return name
        with self._figure(self.folder, name) as figure:
            across, bands = min(len(panels), PANELS_ACROSS), -(-len(panels) // PANELS_ACROSS)
            step, top = min((WIDTH - 0.55) / across, 2.6), 0.2 * bool(references)
            figure.set_size_inches(0.55 + step * across, 2.15 * bands + top)
            drawn = pd.concat([panel.table for panel in panels])[["mean", "low", "high"]].to_numpy()
            reach = np.r_[drawn.ravel(), list(references.values())]
            margin = 0.06 * (np.nanmax(reach) - np.nanmin(reach)) or 0.5
            for i, panel in enumerate(panels):
                band, column = divmod(i, across)
                axes = _axes(figure, 0.55 + column * step, (bands - 1 - band) * 2.15 + 0.4, step - 0.14, 1.4)
                table = panel.table.sort_values("at")
                axes.plot(table["at"], table["mean"], color=INK, lw=0.9)
                axes.vlines(table["at"], table["low"], table["high"], INK, lw=0.9)
                axes.scatter(table["at"], table["mean"], 9, _fills(table), edgecolors=INK, zorder=3)
                lines = [
                    axes.axhline(score, color=colour, lw=0.8, ls="--")
                    for score, colour in zip(references.values(), REFERENCE_COLOURS, strict=False)
                ]
                axes.set(title=_wrap(panel.title, step), xlabel="Control level", xmargin=0.1)
                axes.set_ylim(np.nanmin(reach) - margin, np.nanmax(reach) + margin)
                axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
                if column:
                    axes.set_yticks([])
                else:
                    axes.set_ylabel(shorten(unit, 30))
                    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
            if lines:
                titles = [" " + shorten(title, 24) for title in references][: len(lines)]
                figure.legend(lines, titles, loc="upper center", ncols=len(lines), frameon=False)
        return name

    @contextmanager
    def _figure(self, folder: Path, name: str) -> Iterator[Figure]:
        with mpl.rc_context(STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            figure = Figure()
            yield figure
            if self.simulated:
                figure.text(
                    0.005, 0.995, "SIMULATED DATA", color=REFERENCE_COLOURS[0], weight="bold", va="top"
                )
            folder.mkdir(parents=True, exist_ok=True)
            figure.savefig(folder / f"{name}.svg", metadata={"Date": None})
            # Outlines, since publishers refuse Type 3 fonts and embedding TrueType doubles the time.
            for text in figure.findobj(Text):
                text.set_path_effects([Normal()])
            figure.savefig(folder / f"{name}.pdf", metadata={"CreationDate": None})


def _axes(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    across, up = figure.get_size_inches()
    axes = figure.add_axes((left / across, bottom / up, width / across, height / up))
    axes.tick_params(length=2, width=0.6, pad=2)
    return axes


def _fills(table: pd.DataFrame) -> list[str]:
    """A hollow point has no interval."""
    return ["white" if np.isnan(low) else INK for low in table["low"]]


def _wrap(title: str, inches: float) -> str:
    return fill(shorten(title, 200), int(inches * 16), max_lines=2, placeholder="…", break_on_hyphens=False)
