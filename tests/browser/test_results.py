import zipfile

from playwright.sync_api import expect

from tests.browser.researcher import log_in, open_tab
from tests.browser.steps import snap
from tests.cast import make_study
from tests.worker import work


def test_from_uploaded_logs_to_tables_an_export_and_a_withdrawal(site, new_page, public_data):
    study, page = make_study(status="draft"), new_page()
    log_in(page, site, study)
    page.goto(f"{site.url}/admin/study/{study.slug}/")
    open_tab(page, "Results")
    snap(page, "results-empty")

    open_tab(page, "Data", "Import")
    logs = public_data / "see2019/evaluation_logs"
    page.get_by_label("Files").set_input_files([logs / "greedy_model.jsonl", logs / "human_eval.jsonl"])
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_text("Waiting for the task worker")).to_be_visible()
    work()
    expect(page.get_by_text("Imported 236 conversations (greedy_model, human_eval)")).to_be_visible()
    snap(page, "import")

    open_tab(page, "Results")
    expect(page.get_by_text("Waiting for the task worker")).to_be_visible()
    work()
    # The paper's Table 7: the engagingness of people, and of greedy search.
    for cell in ("3.31 ± 0.90", "2.31 ± 1.08"):
        expect(page.get_by_role("region", name="Raw scores")).to_contain_text(cell)
    page.wait_for_function("() => document.querySelector('.result img')?.naturalWidth > 0")
    snap(page, "results")
    with page.expect_download() as download:
        page.get_by_role("link", name="raw.csv").first.click()
    assert "human_eval,enjoy,102,3.31" in download.value.path().read_text()

    open_tab(page, "Data")
    page.get_by_role("button", name="Make an export").click()
    expect(page.get_by_text("Waiting for the task worker")).to_be_visible()
    work()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert any(name.endswith("/tables.xlsx") for name in zipfile.ZipFile(download.value.path()).namelist())
    snap(page, "export")

    open_tab(page, "Data", "Withdrawals")
    page.get_by_label("Participant", exact=True).fill("p00001")
    page.get_by_role("button", name="Withdraw their data").click()
    expect(page.get_by_text("The words and ratings of p00001 are removed.")).to_be_visible()
    snap(page, "withdrawal")
    open_tab(page, "Data", "Export")
    expect(page.get_by_role("button", name="Make an export")).to_be_visible()
    expect(page.get_by_role("link", name="Download")).to_have_count(0)
