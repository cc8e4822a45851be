import re
import subprocess
import sys
import urllib.request
import zipfile
from pathlib import Path

from tests.evalsite.running import clean_environment, serving


def test_the_wheel_serves_a_styled_site_and_writes_a_report_away_from_the_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path],
        check=True,
        capture_output=True,
    )
    installed = tmp_path / "installed"
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(installed)
    tracked = ["analysis", "bots", "evalsite", "studies", "templates", "static"]
    sources = {
        path for folder in tracked for path in Path(folder).rglob("*.*") if "__pycache__" not in path.parts
    }
    assert not {
        path
        for path in sources
        if not ((installed / path).exists() or (installed / "evalsite" / path).exists())
    }

    def evalsite(*arguments):
        command = [sys.executable, "-m", "evalsite", *map(str, arguments)]
        subprocess.run(command, cwd=installed, env=clean_environment(tmp_path / "home"), check=True)

    (tmp_path / "ratings.csv").write_text(
        "rater,system,question,score\n"
        + "".join(f"{r},{s},fun,{(r + len(s)) % 4}\n" for r in range(9) for s in ("a", "bb"))
    )
    evalsite("analyze", tmp_path / "ratings.csv", "--out", tmp_path / "report")
    assert (
        "<svg" in (tmp_path / "report/report.html").read_text()
        or "<img" in (tmp_path / "report/report.html").read_text()
    )

    evalsite("study", "load", installed / "studies/library/examples/paper.yaml")
    with serving(tmp_path / "home", "serve", "--port=0", "--task-workers=0", cwd=installed) as printed:
        site = printed["Admin"].removesuffix("/admin/")
        for page in ("/admin/login/", "/s/paper/"):
            html = urllib.request.urlopen(site + page).read().decode()
            assets = re.findall(r'"(/static/[^"]+)"', html)
            assert any(asset.endswith(".css") for asset in assets)
            assert all(urllib.request.urlopen(site + asset).read() for asset in assets)
