import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import analysis
from analysis import Question, Scale, Settings, System
from analysis.report.folder import write_tables
from analysis.spreadsheets import write_csv
from benchmarks.simulation import simulate_votes

AWKWARD = [
    "=a_b & 50% $x^2$ #1 {~",
    r"[*]\input{/etc/passwd} <script>",
    "Doğruöz β 中文 😀\nnext " + "long" * 99,
]


@pytest.fixture
def awkward(study):
    return study.assign(
        system=study["system"].map(dict(zip(["poor", "fair", "good"], AWKWARD, strict=True))),
        question=study["question"].map({"fun": AWKWARD[0], "sense": AWKWARD[1]}),
        scenario=AWKWARD[1],
    )


@pytest.fixture
def awkward_votes():
    votes = simulate_votes(np.random.default_rng(0), np.array([0.0, 1, 2]), 12)
    names = {side: np.array(AWKWARD)[votes[side]] for side in ("system_a", "system_b")}
    return votes.assign(
        **names, reason=AWKWARD[1], scenario=AWKWARD[0], grade=np.where(votes["winner"] == "a", 2, -1)
    )


def test_a_bundle_gives_every_number_again(tmp_path, awkward, run):
    settings = Settings(
        title="<b>Mine</b>",
        simulated=True,
        method="paper",
        seed=5,
        questions={AWKWARD[0]: Question(title="Fun", scale=Scale(0, 5, best=3))},
        systems={name: System(family="$Sizes", level=i, reference=i == 2) for i, name in enumerate(AWKWARD)},
        exclude_raters={awkward["rater"][0]: "withdrew"},
    )
    bundle, site, again = (tmp_path / name for name in ("bundle", "site", "again"))
    bundle.mkdir()
    settings.save(bundle)
    write_csv(bundle / "ratings.csv", list(awkward), awkward.sample(frac=1).itertuples(index=False))
    write_csv(bundle / "messages.csv", ["text"], [["hello"]])
    write_tables(analysis.calibrate(awkward, settings=settings), site)

    assert run("analyze", bundle, "--out", again).exit_code == 0
    for name in ("raw.csv", "calibrated.csv", "differences.csv", "raters.csv", "calibrated_all_raters.csv"):
        pd.testing.assert_frame_equal(pd.read_csv(site / name), pd.read_csv(again / name))
    assert pd.read_csv(again / "raw.csv")["system"][0] == "'" + AWKWARD[0]
    page = (again / "report.html").read_text()
    assert "<script" not in page
    assert "&lt;b&gt;Mine" in page
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    assert all(
        words in page for words in ("Simulated data", "Without exclusions", "withdrew", "Control levels")
    )
    assert "Simulated data" in (again / "calibrated.tex").read_text()
    assert "SIMULATED DATA" in (again / "figures" / "scores.svg").read_text()
    assert (again / "figures" / "scores.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles_whatever_the_names(tmp_path, awkward, awkward_votes):
    write_tables(analysis.calibrate(awkward), tmp_path)
    write_tables(analysis.compare(awkward_votes), tmp_path)
    tables = "".join(rf"\input{{{name}}}" for name in ("raw", "calibrated", "pairs", "ranking", "grades"))
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{tables}\end{{document}}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout


def test_the_best_of_a_column_is_bold_and_a_reference_is_not(tmp_path, study):
    settings = Settings(
        systems={"good": System(reference=True)}, questions={"sense": Question(scale=Scale(1, 4, 1))}
    )
    write_tables(analysis.calibrate(study, settings=settings), tmp_path)
    rows = {line.split()[0]: line.split("&") for line in (tmp_path / "raw.tex").read_text().splitlines()}
    bold = {name: ["textbf" in cell for cell in rows[name][1:]] for name in ("poor", "fair", "good")}
    assert bold == {"poor": [True, False], "fair": [False, True], "good": [False, False]}


def test_compare_writes_its_folder(tmp_path, awkward_votes, run):
    awkward_votes.to_csv(tmp_path / "votes.csv", index=False)
    assert run("compare", tmp_path / "votes.csv", "--out", tmp_path / "out").exit_code == 0
    pairs = pd.read_csv(tmp_path / "out" / "pairs.csv")
    assert list(pairs)[:8] == [
        "question",
        "system_a",
        "system_b",
        "n",
        "win_rate",
        "low",
        "high",
        "p_binomial",
    ]
    assert pairs["n"].sum() == len(awkward_votes)
    page = (tmp_path / "out" / "report.html").read_text()
    assert "&lt;script&gt;" in page
    assert f"We analysed {len(awkward_votes)} votes" in page


@pytest.mark.parametrize("answer", [{"score": 3}, {"label": "gossip"}])
def test_one_answer_is_enough_for_a_report(tmp_path, answer):
    ratings, steps = pd.DataFrame([{"rater": "r", "system": "s", "question": "q"} | answer]), []
    page = analysis.write_report(
        analysis.calibrate(ratings), tmp_path, lambda share, text: steps.append(share)
    )
    assert ("s has only one rating" if "score" in answer else "gossip") in page.read_text()
    assert (steps[0], steps[-1]) == (0, 1)


def test_a_mistake_on_the_command_line_is_one_line_and_overwrites_nothing(tmp_path, study, run):
    study.to_csv(path := tmp_path / "raw.csv", index=False)
    for options, message in [
        (["--out", tmp_path], "could overwrite"),
        (["--out", tmp_path / "out", "--scale", "fnu=1:4"], "There is no question 'fnu'"),
        (["--out", tmp_path / "out", "--scale", "*=1:3"], "raw.csv, row "),
    ]:
        done = run("analyze", path, *options)
        assert (done.exit_code, done.output.count("\n")) == (1, 1)
        assert message in done.output
    assert list(tmp_path.iterdir()) == [path]
