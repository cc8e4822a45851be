"""Tables that compile with pdfLaTeX and booktabs alone, whatever their text."""

import unicodedata
from textwrap import wrap

from analysis.report.layout import Cell, Table, shorten

ROWS, COLUMNS, NAME = 48, 9, 60
PREAMBLE = "% Needs \\usepackage{booktabs}. With graphicx too, a wide table shrinks to fit the page.\n"
SPECIAL = {
    **{c: f"\\{c}" for c in "&%$#_{}"},
    **{c: f"{{{c}}}" for c in "[]*`"},  # these would be read as arguments of \\, or as ligatures
    **{c: f"${c}$" for c in "<>|"},
    **{"±": r"$\pm$", "×": r"$\times$", "∞": r"$\infty$", "†": r"$\dagger$", "→": r"$\to$"},
    **{"ß": r"\ss{}", "æ": r"\ae{}", "Æ": r"\AE{}", "œ": r"\oe{}", "ø": r"\o{}", "Ø": r"\O{}"},
    **{"ł": r"\l{}", "Ł": r"\L{}", "ı": r"\i{}", "≤": r"$\leq$", "≥": r"$\geq$"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    '"': "''",
    "-": "-{}",
    "−": "$-$",
    "–": "--",
    "—": "---",
    "‘": "`",
    "’": "'",
    "“": "``",
    "”": "''",
}
ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


def escape(text: str) -> str:
    """A character that pdfLaTeX has no glyph for is written as its code point, such as [U+4E2D]."""
    return "".join(map(_character, unicodedata.normalize("NFKC", text)))


def _character(c: str) -> str:
    if c in SPECIAL:
        return SPECIAL[c]
    if c.isascii():
        return c if c.isprintable() else " "
    base, *marks = list(unicodedata.normalize("NFD", c))
    if base.isascii() and len(marks) == 1 and marks[0] in ACCENTS:
        return f"\\{ACCENTS[marks[0]]}{{{base}}}"
    if "α" <= c <= "ω" and c not in "ος":
        return f"$\\{unicodedata.name(c).split()[-1].lower().replace('lamda', 'lambda')}$"
    return f"{{[}}U+{ord(c):04X}{{]}}"


def render(table: Table, label: str, prefix: str = "") -> str:
    """One float, or several if the table is too long or too wide for a page."""
    values = range(table.labels, len(table.columns))
    parts = [
        ([*range(table.labels), *values[left : left + COLUMNS]], table.rows[top : top + ROWS])
        for left in range(0, max(len(values), 1), COLUMNS)
        for top in range(0, max(len(table.rows), 1), ROWS)
    ]
    floats = [
        _float(
            table,
            columns,
            rows,
            escape(prefix + (table.caption if i == 0 else "Continued.")),
            f"{label}{i or ''}",
        )
        for i, (columns, rows) in enumerate(parts)
    ]
    return PREAMBLE + "\\clearpage\n".join("".join(floats[i : i + 10]) for i in range(0, len(floats), 10))


def _float(
    table: Table, columns: list[int], rows: list[list[Cell | str] | str], caption: str, label: str
) -> str:
    def line(cells: list[Cell | str]) -> str:
        return " & ".join(_cell(cells[i], NAME * (1 if i < table.labels else 3)) for i in columns) + r" \\"

    def heading(i: int) -> str:
        """Broken into lines, since a long one would widen its column and so shrink the whole table."""
        lines = wrap(shorten(table.columns[i], 3 * NAME), 14, break_long_words=False, break_on_hyphens=False)
        if len(lines) < 2 or table.is_text(i):
            return _cell(table.columns[i], 3 * NAME)
        return r"\begin{tabular}[b]{@{}c@{}}" + r"\\".join(map(escape, lines)) + r"\end{tabular}"

    def alignment(i: int) -> str:
        return "l" if i < table.labels else r"p{0.36\linewidth}" if table.is_text(i) else "c"

    body = []
    for i, row in enumerate(rows):
        if isinstance(row, str):
            body += [r"\midrule"] * (i > 0)
            body.append(rf"\multicolumn{{{len(columns)}}}{{l}}{{\textit{{{_cell(row, 2 * NAME)}}}}} \\")
        else:
            body.append(line(row))
    lines = [
        r"\begin{table*}[tp]",
        r"\centering\small\setlength{\tabcolsep}{4pt}",
        rf"\setbox0=\hbox{{\begin{{tabular}}{{{''.join(map(alignment, columns))}}}",
        r"\toprule",
        " & ".join(map(heading, columns)) + r" \\",
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}}",
        r"\leavevmode\ifdim\wd0>\linewidth\ifdefined\resizebox\resizebox{\linewidth}{!}{\usebox0}"
        r"\else\box0\fi\else\box0\fi",
        rf"\caption{{{caption}}}",
        rf"\label{{tab:{label}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _cell(cell: Cell | str, most: int) -> str:
    if isinstance(cell, str):
        return escape(shorten(cell, most))
    return rf"\textbf{{\boldmath {escape(cell.text)}}}" if cell.bold else escape(cell.text)
