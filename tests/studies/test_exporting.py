import csv
import io
import json
import threading
import zipfile

import pytest
from click.testing import CliRunner
from django.db import connection
from openpyxl import load_workbook

from analysis.spreadsheets import unescape
from bots.training import corpus
from evalsite.cli import main
from studies.exchange import exporting, readers, withdrawal
from studies.models import Message, Participant, Rating
from studies.models.jobs import AnalysisChoices, Job
from tests import cast, judges
from tests.console import Console
from tests.rated import rate, small_study
from tests.worker import work

AWKWARD = '=SUM(A1) "naïve"\u2028猫, more\nwords'


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0, result.output or result.exception
    return result.output


def export(study, out, *options):
    run("study", "export", study.slug, "--out", out, "--no-results", *options)
    return out


def lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def all_text(folder):
    return "".join(path.read_text(errors="replace") for path in folder.rglob("*.*"))


def test_every_table_is_the_same_in_three_formats_and_text_stays_text(db, tmp_path):
    study = small_study("a")
    study.questions.create(key="comments", questionnaire="after", kind="text", text="Anything else?")
    rate(study, AWKWARD, comments=AWKWARD)
    out = export(study, tmp_path)
    assert lines(out / "answers.jsonl")[0]["text"] == AWKWARD
    assert [row["raw"] for row in lines(out / "messages.jsonl")] == [AWKWARD] * 2
    assert "'=SUM" in (out / "messages.csv").read_text(encoding="utf-8")
    book = load_workbook(out / "tables.xlsx")
    for name, count in json.loads((out / "manifest.json").read_text())["rows"].items():
        rows = lines(out / f"{name}.jsonl")
        with (out / f"{name}.csv").open(encoding="utf-8", newline="") as stream:
            in_csv = [{k: unescape(v) for k, v in row.items()} for row in csv.DictReader(stream)]
        assert in_csv == [{k: "" if v is None else str(v) for k, v in row.items()} for row in rows]
        _, *cells = book[name].iter_rows()
        assert len(rows) == len(cells) == count
        for row, in_book in zip(rows, cells, strict=True):
            assert [cell.value for cell in in_book] == pytest.approx(
                [None if v == "" else v for v in row.values()]
            )
            assert "f" not in {cell.data_type for cell in in_book}


def test_an_export_holds_no_worker_id_address_or_simulated_data_unless_asked(db, tmp_path):
    study = small_study("a", url="http://127.0.0.1:1/private")
    person = rate(study, worker_id="WORKER-7")
    rate(study, "said in a rehearsal", simulated=True)
    text = all_text(export(study, tmp_path))
    for secret in ("WORKER-7", person.completion_code, person.key, "/private", "in a rehearsal"):
        assert secret not in text
    assert lines(export(study, tmp_path, "--worker-ids") / "participants.jsonl")[0]["worker_id"] == "WORKER-7"
    (rating,) = lines(export(study, tmp_path, "--simulated") / "ratings.jsonl")
    assert (rating["rater"], rating["simulated"]) == ("simulated-p00002", True)


def test_an_export_never_overwrites_other_files(db, tmp_path):
    (tmp_path / "ratings.csv").write_text("mine")
    result = CliRunner().invoke(main, ["study", "export", small_study("a").slug, "--out", str(tmp_path)])
    assert "holds other files" in result.output and (tmp_path / "ratings.csv").read_text() == "mine"


def test_the_parlai_file_trains_a_bot_and_imports_again(db, tmp_path):
    study = small_study("a", opener="lead")
    bot = rate(study).seats.get().conversation.seats.get(evaluated=True)
    path = export(study, tmp_path) / "parlai.jsonl"
    (dialogue,) = corpus.read([path], ["bot"])
    assert (dialogue.persona, [turn.own for turn in dialogue.turns]) == (
        tuple(bot.persona.splitlines()),
        [False, True],
    )
    (chat,) = readers.read([path]).chats.values()
    assert (chat.system, chat.persona, [own for own, _ in chat.turns]) == ("a", bot.persona, [False, True])


def test_an_export_is_one_snapshot_and_holds_up_no_participant(transactional_db, tmp_path):
    study = small_study("a")
    rate(study)

    def take_part():
        rate(study)
        connection.close()

    def meanwhile(share, text):
        if text == "Reading the messages":
            (thread := threading.Thread(target=take_part)).start()
            thread.join()

    rows = exporting.export(study, tmp_path, meanwhile, results=False)["rows"]
    assert [rows[name] for name in ("participants", "conversations", "messages", "ratings")] == [1, 1, 2, 1]
    assert len(lines(tmp_path / "parlai.jsonl")) == 1
    assert Rating.objects.count() == 2


def chat_study():
    study = small_study("a", "b", per_participant=2)
    for option in (0, 1, 3, 2):
        rate(study, enjoy=option)
    AnalysisChoices.objects.create(study=study, exclude_raters={"p00002": "asleep"})
    return study, "analyze"


def comparison():
    study = judges.judging_study(votes=15)
    for system in "ab":
        judges.add_conversations(study, system, 12)
    for prefer in ("first", "first", "second"):
        judges.work(study, prefer)
    return study, "compare"


@pytest.mark.parametrize("make", [chat_study, comparison])
def test_the_downloaded_bundle_gives_the_admins_numbers_without_the_site(db, admin_user, tmp_path, make):
    study, command = make()
    console = Console(admin_user, study)
    shown = console.get("results").context["job"]
    console.post("export")
    work()
    job = console.get("export").context["job"]
    zipfile.ZipFile(io.BytesIO(console.get("job-file", job.pk, job.result["file"]).getvalue())).extractall(
        tmp_path
    )
    (bundle,) = tmp_path.iterdir()
    run(command, bundle, "--out", tmp_path / "again")
    tables = [path for path in (tmp_path / "again").iterdir() if path.suffix in (".csv", ".tex", ".txt")]
    assert len(tables) > 6
    for path in tables:
        in_admin = console.get("job-file", shown.pk, f"results/{path.name}").getvalue()
        assert path.read_bytes() == in_admin == (bundle / "results" / path.name).read_bytes()


def test_a_withdrawal_reaches_stored_files_and_judging_studies(
    transactional_db, admin_user, tmp_path, settings
):
    study = small_study("a")
    person = rate(study, "my private words", worker_id="W1")
    rate(study, "words that stay")
    judging = judges.judging_study("convai2", "annotation", source=study)
    judge = judges.start(judging)
    while judge.stage == "rating":
        judge = cast.answer(judge)
    console = Console(admin_user, study)
    for each in (console, Console(admin_user, judging)):
        each.post("export")
    work()
    assert "my private words" in all_text(export(judging, tmp_path / "judged"))
    homes = [job.home for job in Job.objects.all()]
    assert len(homes) == 2 and all(home.exists() for home in homes)

    assert "Nobody in this study" in console.post("withdraw", participant="W2").text
    assert "p00001 are removed" in console.post("withdraw", participant=person.completion_code.lower()).text
    assert not any(home.exists() for home in homes)
    for folder in (export(study, tmp_path / "chat"), export(judging, tmp_path / "judged")):
        assert "my private words" not in all_text(folder) and "words that stay" in all_text(folder)
        assert len({row["conversation"] for row in lines(folder / "ratings.jsonl")}) == 1
    kept = Participant.objects.get(pk=person.pk)
    assert kept.withdrawn_at and kept.payable and (kept.worker_id, kept.ended_at) == ("W1", person.ended_at)


def test_a_withdrawal_in_mid_study_leaves_the_partner_their_words_and_their_rating(db):
    study = small_study("human")
    leaver, partner = cast.seat(study, cast.join(study), cast.join(study))
    cast.talk(leaver)
    withdrawal.withdraw(leaver)
    assert (cast.fresh(leaver).stage, cast.answer(cast.fresh(partner)).outcome) == ("done", "finished")
    assert dict(Message.objects.values_list("side", "raw")) == {
        leaver.seat.side: "[withdrawn]",
        partner.seat.side: "hello there my friend",
    }
    assert Rating.objects.get().sheet.participant == partner


def test_in_a_scenario_only_the_leads_rating_is_a_score_and_the_partners_is_exported(db, tmp_path):
    study = small_study("human")
    study.scenarios.create(name="Gossip", lead_brief="Gossip.")
    pair = cast.seat(study, cast.join(study), cast.join(study))
    lead, partner = sorted(pair, key=lambda person: person.seat.evaluated)
    cast.talk(lead)
    cast.answer(cast.fresh(lead), enjoy=3)
    cast.answer(cast.fresh(partner), enjoy=0)
    out = export(study, tmp_path)
    assert [(row["score"], row["scenario"]) for row in lines(out / "ratings.jsonl")] == [(4, "Gossip")]
    assert [(row["score"], row["participant"]) for row in lines(out / "answers.jsonl")] == [(1, str(partner))]
