import csv
import io
import subprocess
import sys

import openpyxl
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis import spreadsheets

FORMULAS = [
    "=1+1",
    "+1",
    "-1+1",
    "@SUM(A1)",
    "\t=1",
    " =1",
    "'=1",
    "#N/A",
    "{=1}",
    "<r></is><f>1+1</f><is></r>",
]


@settings(derandomize=True, deadline=None)
@given(st.text(alphabet="'=+-@ \t\ra"))
def test_escaping_is_undone_exactly_and_leaves_no_formula(text):
    escaped = spreadsheets.escape(text)
    assert spreadsheets.unescape(escaped) == text
    assert not escaped.lstrip(" ").startswith(tuple("=+-@\t\r"))


def test_csv_escapes_text_but_not_numbers():
    stream = io.StringIO()
    spreadsheets.write_csv(stream, ["=a", "b", "c"], [("=1", -1.5, None), ("x,\ny", float("nan"), True)])
    assert list(csv.reader(io.StringIO(stream.getvalue()))) == [
        ["'=a", "b", "c"],
        ["'=1", "-1.5", ""],
        ["x,\ny", "", "True"],
    ]


def test_xlsx_holds_text_as_text_and_runs_on_to_a_second_sheet(tmp_path, monkeypatch):
    monkeypatch.setattr(spreadsheets, "XLSX_ROWS", 6)
    rows = ([text] for text in [*FORMULAS, "a\x00b"])
    spreadsheets.write_xlsx(tmp_path / "a.xlsx", {"messages": (["text"], rows), "none": (["x"], [])})
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    assert book.sheetnames == ["messages", "messages 2", "none"]
    cells = [cell for sheet in book.worksheets[:2] for cell in sheet["A"][1:]]
    assert [cell.value for cell in cells] == [*FORMULAS, "a\ufffdb"]
    assert {cell.data_type for cell in cells} == {"s"}


def test_the_light_modules_import_no_heavy_library():
    code = (
        "import sys, analysis.cli, analysis.spreadsheets, analysis.paper_logs; analysis.Settings;"
        "assert not {'pandas', 'numpy', 'pymc'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
