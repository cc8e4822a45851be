import json
import zipfile

import openpyxl
import pandas as pd
import pytest

import analysis
from analysis.spreadsheets import write_csv, write_xlsx

COLUMNS = ["rater", "system", "conversation", "question", "score"]
ROWS = [("007", "NA", "c1", "fun", 3.5), ("007", "=bot", "c2", "fun", 2.0), ("7", "NA", "c3", "fun", -1.0)]
CLEAN = "rater,system,conversation,question,score\n007,NA,c1,fun,3.5\n007,=bot,c2,fun,2\n7,NA,c3,fun,-1\n"
SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "header case": CLEAN.replace("rater,system", "Worker ID,MODEL"),
    "spaces": CLEAN.replace(",", " , "),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n"),
    "title": "Our study, by system; 2024\n\n" + CLEAN,
    "title with as many cells": "Ratings, of, two, bots, in, May\n" + CLEAN,
    "header again": CLEAN.replace("\n7,", "\nrater,system,conversation,question,score\n7,"),
    "numbered options": CLEAN.replace(",2\n", ',"2 - Good, mostly"\n').replace(",-1\n", ",Bad (-1)\n"),
    "summary rows": CLEAN + "Mean,NA,,fun,1.25\nSD,NA,,fun,3.2\n,,,Total:,4.5\n",
    "wide": "rater,system,conversation,Fun,comment\n007,NA,c1,3.5,nice\n007,=bot,c2,2,\n7,NA,c3,−1,odd\n",
}
VOTES = "rater,item,system_a,system_b,question,winner\n1,i,x,y,q,a\n2,i,y,x,q,tie\n3,j,x,y,q,b\n"


def rows(ratings):
    return list(ratings[COLUMNS].itertuples(index=False, name=None))


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(saved, form):
    assert rows(analysis.read_ratings(saved(SAVED[form]))) == ROWS


def test_a_raters_initials_are_not_taken_for_a_summary(saved):
    assert set(analysis.read_ratings(saved(CLEAN.replace("007", "SD")))["rater"]) == {"SD", "7"}
    with_mean = saved(CLEAN.replace("007", "Max") + "Mean,NA,,fun,1.25\n")
    assert set(analysis.read_ratings(with_mean)["rater"]) == {"Max", "7"}


def wide(*raters):
    return "rater,system,fun\n" + "".join(f"{rater},s{row},3\n" for row, rater in enumerate(raters))


@pytest.mark.parametrize(
    ("titles", "raters"),
    [
        ("Ann Mean Bo Max Cy Mean", "Ann Bo Max Cy"),
        ("Ann Mean Max SD Bo Mean Max SD", "Ann Bo"),
        ("Max Ann Mean Max Bo Mean", "Max Ann Max Bo"),
    ],
)
def test_a_name_that_is_also_a_statistic_is_told_by_where_it_stands(saved, titles, raters):
    assert list(analysis.read_ratings(saved(wide(*titles.split())))["rater"]) == raters.split()


@pytest.mark.parametrize("titles", ["Ann Mean Max Bo Mean", "Ann Mean Max Max Max Mean", "Ann Bo Max Mean"])
def test_a_name_beside_a_total_is_neither_dropped_nor_counted_on_a_guess(saved, titles):
    with pytest.raises(analysis.InputError, match="row 4: is 'Max' a rater or a summary"):
        analysis.read_ratings(saved(wide(*titles.split())))


def test_merged_cells_are_read_from_an_ods_file(tmp_path):
    def cell(text, height=1):
        kind = f'office:value-type="string" table:number-rows-spanned="{height}"'
        return f"<table:table-cell {kind}><text:p>{text}</text:p></table:table-cell>"

    margin, covered = '<table:table-cell table:number-columns-repeated="2"/>', "<table:covered-table-cell/>"
    lines = [
        [cell("rater"), cell("system"), cell("fun")],
        [cell("ann", height=2), cell("a"), cell(1)],
        [covered, cell("b", height=2), cell(2)],
        [cell("bo"), covered, cell(3)],
    ]
    table = f'<table:table-row table:number-rows-repeated="3">{margin}</table:table-row>' + "".join(
        f"<table:table-row>{margin}{''.join(line)}</table:table-row>" for line in lines
    )
    spaces = (
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text")
    )
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f'<office:document-content {" ".join(spaces)}><table:table table:name="May">{table}</table:table>'
            "</office:document-content>",
        )
    ratings = analysis.read_ratings(tmp_path / "a.ods")
    assert ratings[["rater", "system", "score"]].to_numpy().tolist() == [
        ["ann", "a", 1],
        ["ann", "b", 2],
        ["bo", "b", 3],
    ]


def test_a_cell_merged_downwards_holds_for_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Our study"], COLUMNS, *ROWS):
        book.active.append([cell.replace("=", "") if isinstance(cell, str) else cell for cell in row])
    for cells in ("A1:E1", "A3:A4", "D3:D5"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "a.xlsx")
    assert rows(analysis.read_ratings(tmp_path / "a.xlsx")) == [
        ROWS[0],
        ("007", "bot", *ROWS[1][2:]),
        ROWS[2],
    ]


def test_each_system_may_have_a_column_of_its_own(saved):
    path = saved("Rater,Question,Model A,Model B\nann,fun,1,2\nann,wit,3,4\n")
    with pytest.raises(analysis.InputError, match="name each with --system"):
        analysis.read_ratings(path)
    ratings = analysis.read_ratings(path, systems=["model a", "Model B"])
    assert ratings.set_index(["system", "question"])["score"].to_dict() == {
        ("model a", "fun"): 1,
        ("model a", "wit"): 3,
        ("Model B", "fun"): 2,
        ("Model B", "wit"): 4,
    }


def test_our_own_exports_read_back_the_same(tmp_path, saved):
    write_csv(tmp_path / "a.csv", COLUMNS, ROWS)
    write_xlsx(tmp_path / "a.xlsx", {"messages": (COLUMNS, [("x",) * 5]), "ratings": (COLUMNS, ROWS)})
    saved("\n".join(json.dumps(dict(zip(COLUMNS, row, strict=True))) for row in ROWS), "a.jsonl")
    for name in ("a.csv", "a.xlsx", "a.jsonl"):
        assert rows(analysis.read_ratings(tmp_path / name)) == ROWS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "\n007,NA,c1,fun,1\n", r"row 6: a duplicate of the rating at .*row 2"),
        (CLEAN.replace(",2\n", ",good\n"), r"row 3: the answer to fun 'good' is no number"),
        (CLEAN.replace(",2\n", ",inf\n"), r"row 3: the answer to fun 'inf' is no number"),
        (CLEAN.replace("3.5", '"1,234"'), r"row 2: the separator in 1,234 could mark decimals or thousands"),
        (CLEAN.replace("3.5", '"3,5"').replace("-1", "1.200"), r"row 4: the separator in 1.200"),
        (CLEAN.replace("\n7,NA", "\n7,na"), r"row 4: is the system 'na' the same as 'NA'"),
        (CLEAN.replace("3.5", "3,5"), r"row 2: more cells than the header"),
        (CLEAN.replace("\n7,", "\n,"), r"row 4: the rater is blank"),
        (CLEAN.replace("system", "which"), r"no system column .* --column system=NAME"),
        (CLEAN.replace("conversation", "score"), r"two columns are called 'score'"),
        (CLEAN.splitlines()[0], "There are no ratings"),
        ("\n", "the file is empty"),
    ],
)
def test_a_fault_is_named_with_its_row(saved, text, message):
    with pytest.raises(analysis.InputError, match=message):
        analysis.read_ratings(saved(text))


def test_other_unreadable_files_say_why(saved):
    for path, message in [
        (saved(CLEAN, encoding="utf-16"), "Save it as UTF-8, or give --encoding"),
        (saved(CLEAN, "a.xlsx"), "not a readable workbook"),
        (saved('{"rater": 1}\n{"rater', "a.jsonl"), "line 2: expected one whole JSON object"),
        (saved('{"evaluation_results": {}}', "b.jsonl"), "line 1: model_name: Field required"),
    ]:
        with pytest.raises(analysis.InputError, match=message):
            analysis.read_ratings(path)
    assert rows(analysis.read_ratings(saved(CLEAN, encoding="utf-16"), encoding="utf-16")) == ROWS


def test_options_name_columns_and_say_what_labels_are_worth(saved):
    path = saved("who,arm,Q1,Q2\nann,x,Agree,1\nbo,x,  disagree,2\n")
    ratings = analysis.read_ratings(
        path, columns={"rater": "who", "system": "arm"}, questions=["Q1"], labels={"agree": 4, "Disagree": 1}
    )
    assert ratings[["rater", "question", "score"]].to_numpy().tolist() == [["ann", "Q1", 4], ["bo", "Q1", 1]]


def test_a_blank_answer_is_counted_as_missing(saved):
    result = analysis.calibrate(analysis.read_ratings(saved(CLEAN + "8,NA,c4,fun,\n9,NA,c5,fun,N/A\n")))
    assert result.raw.set_index("system").loc["NA", ["n", "missing"]].tolist() == [2, 2]
    assert "2 of 5 answers were blank, and count as missing." in result.notes


def test_an_mturk_batch_file(public_data):
    path = public_data / "formats" / "mturk_emotion_labels.csv"
    settings = analysis.Settings(questions={"emotion.label": analysis.Question(nominal=True)})
    ratings = analysis.read_ratings(path, columns={"system": "Input.emotion_label"}, settings=settings)
    batch = pd.read_csv(path)
    assert ratings["rater"].tolist() == batch["WorkerId"].tolist()
    assert ratings["conversation"].tolist() == batch["HITId"].tolist()
    assert ratings["label"].tolist() == batch["Answer.emotion.label"].tolist()
    assert ratings["seconds"].tolist() == batch["WorkTimeInSeconds"].tolist()


@pytest.mark.parametrize("name", ["qualtrics_3_header_rows", "qualtrics_legacy"])
def test_a_qualtrics_export(public_data, name):
    ratings = analysis.read_ratings(public_data / "formats" / f"{name}.csv", system_from_file=True)
    assert [row[:2] + row[3:] for row in rows(ratings)] == [("R_2YPOQ602ER1jkf1", name, "q1", 2)]


@pytest.mark.parametrize(
    "text",
    [
        VOTES,
        "Votes\n" + VOTES.replace(",", ";").replace(";a\n", "; Left\n").replace("tie", "TIE"),
        VOTES.replace(",a\n", ",x\n").replace(",b\n", ",y\n"),
        "Judge,pair,model_a,model_b,q\n1,i,x,y,A\n2,i,y,x,draw\n3,j,x,y,B\n",
        "rater,item,system_a,system_b,question,grade\n1,i,x,y,q,3\n2,i,y,x,q,0\n3,j,x,y,q,-1\n",
    ],
)
def test_votes_in_their_many_forms(saved, text):
    votes = analysis.read_votes(saved(text)).iloc[:, :6]
    assert votes.to_numpy().tolist() == [line.split(",") for line in VOTES.splitlines()[1:]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (VOTES + "1,i,x,y,q,b\n", "row 5: a duplicate of the vote"),
        (VOTES + "4,i,x,y,q,z\n", "row 5: the winner 'z' is not a, b, tie"),
        (VOTES + "4,i,B,A,q,A\n", "row 5: the winner 'A' could be a side or a system's name"),
        ("rater,system_a,system_b,winner,grade\n1,x,y,a,-2\n", "row 2: the winner contradicts the grade"),
        ("rater,system_a,system_b,grade\n1,x,y,7\n", "row 2: a grade runs from −3 to 3"),
    ],
)
def test_a_faulty_vote_is_named_with_its_row(saved, text, message):
    with pytest.raises(analysis.InputError, match=message):
        analysis.read_votes(saved(text))
