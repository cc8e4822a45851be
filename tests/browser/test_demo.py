"""`evalsite demo` as a researcher meets it: the real model, two windows, and the tables in the admin."""

import csv
import re
import sqlite3
from contextlib import closing
from statistics import mean

from playwright.sync_api import expect

from tests.browser.steps import bubbles, completion_code, consent, get_ready, rate, say, snap
from tests.evalsite.running import serving, start
from tests.site import wait_for

LINES = [
    "Hi! How are you doing today?",
    "What do you do for a living?",
    "That sounds interesting. Do you have any pets?",
    "What kind of food do you like?",
    "Where would you like to travel?",
    "It was nice chatting with you!",
]


def query(home, sql):
    with closing(sqlite3.connect(home / "evalsite.sqlite3", timeout=30)) as database, database:
        return database.execute(sql).fetchall()


def persona_of(page):
    return "\n".join(page.locator(".persona li").all_inner_texts())


def download(page, name):
    link = page.locator(f'a[href*="/{name}"]').first
    link.wait_for(timeout=200_000)
    with page.expect_download() as started:
        link.click()
    with started.value.path().open(encoding="utf-8-sig") as file:
        return {(row["system"], row["question"]): row for row in csv.DictReader(file)}


def test_a_model_and_two_people_end_up_in_the_admins_tables(tmp_path, new_page):
    with serving(tmp_path, "demo", "--port=0") as printed:
        query(tmp_path, "UPDATE studies_study SET pause_seconds = 0, typing_speed = 0 WHERE slug = 'demo'")
        first, second, alone = new_page(), new_page(), new_page()
        for page in (first, second, alone):
            consent(page, printed["Take part"])
        personas = [persona_of(page) for page in (first, second)]
        # Both must be ready together, however slow this machine is at clicking.
        query(tmp_path, "UPDATE studies_condition SET paused = (name != 'human')")
        get_ready(first), get_ready(second)
        for page in (first, second):
            expect(page.get_by_label("Your message")).to_be_visible()
        opener, other = sorted(
            (first, second), key=lambda page: page.locator("#turn").inner_text() != "Your turn"
        )
        for number, line in enumerate(LINES):
            say(opener, line)
            say(other, f"MY answer number {number} .")
        expect(opener.get_by_role("button", name="Submit answers")).to_be_visible()
        expect(other.get_by_role("button", name="Submit answers")).to_be_visible()
        assert bubbles(opener)[-1] == "Partner: My answer number 5."
        rate(first, option=3, persona=personas[1])
        wrong = next(
            text
            for text in second.locator(".question").last.locator("label").all_inner_texts()
            if text.strip() != personas[0]
        )
        rate(second, option=1, persona=wrong.strip())

        query(tmp_path, "UPDATE studies_condition SET paused = (name != 'repetition-controlled')")
        get_ready(alone)
        for line in LINES:
            expect(alone.get_by_role("heading", name="Your turn")).to_be_visible(timeout=200_000)
            snap(alone, "demo-chat")
            say(alone, line)
        expect(alone.get_by_role("button", name="Submit answers")).to_be_visible(timeout=200_000)
        replies = [text for text in bubbles(alone) if text.startswith("Partner: ")]
        assert len(set(replies)) == 6
        rate(alone, option=0)
        codes = {completion_code(page) for page in (first, second, alone)}
        assert codes == {
            code
            for (code,) in query(
                tmp_path,
                "SELECT completion_code FROM studies_participant WHERE NOT simulated AND completed",
            )
        }
        assert ("HuggingFaceTB/SmolLM2-135M-Instruct",) in query(
            tmp_path, "SELECT served_model FROM studies_message"
        )

        admin = new_page(viewport={"width": 1600, "height": 900})
        admin.goto(printed["Admin"])
        admin.get_by_label("Username").fill(printed["Username"])
        admin.get_by_label("Password").fill(printed["Password"])
        admin.get_by_role("button", name="Log in").click()
        admin.goto(f"{printed['Admin']}study/demo/results/")
        raw, calibrated = download(admin, "raw.csv"), download(admin, "calibrated.csv")
        snap(admin, "demo-results")
        expected = {"enjoy": [4, 2], "avoid_rep": [3, 2], "persona_guess": [1, 0]}
        for question, scores in expected.items():
            assert (raw["human", question]["n"], float(raw["human", question]["mean"])) == ("2", mean(scores))
        assert float(raw["repetition-controlled", "enjoy"]["mean"]) == 1
        assert {system for system, _ in calibrated} == {"human", "repetition-controlled"}
        assert float(calibrated["human", "enjoy"]["mean"]) > float(
            calibrated["repetition-controlled", "enjoy"]["mean"]
        )
        expect(
            admin.get_by_role("row").filter(has_text="human").filter(has_text="3.00").first
        ).to_be_visible()

        wait_for(lambda: not query(tmp_path, "SELECT * FROM studies_endpoint"), seconds=200)
        admin.goto(f"{printed['Admin']}study/rehearsed/results/?data=simulated")
        scripted = download(admin, "calibrated.csv")
        expect(admin.get_by_text(re.compile("simulated", re.IGNORECASE)).first).to_be_visible()
        expect(admin.locator("#results progress")).to_have_count(0, timeout=200_000)
        snap(admin, "demo-rehearsed")
        few, many = (
            next(
                float(row["mean"])
                for (system, question), row in scripted.items()
                if lines in system and question == "enjoy"
            )
            for lines in ("2-lines", "8-lines")
        )
        assert few < many


def test_a_model_that_cannot_be_had_ends_the_demo_with_advice(tmp_path):
    with start(tmp_path, "demo", "--port=0", f"--model={tmp_path / 'missing'}") as process:
        printed = process.stdout.read()
    assert process.returncode == 1
    assert "Traceback" not in printed
    assert "missing" in printed and "--model" in printed
