"""What docs/deployment.md promises, on the files in deploy/."""

import asyncio
import re
import shutil
import ssl
import subprocess
import sys
from pathlib import Path

import aiohttp
import pytest
from django.contrib.auth.models import User
from django.db import connection

from benchmarks.services import free_port
from studies.models import Message
from studies.rehearsal.visitor import Visitor
from tests.cast import make_study
from tests.site import Site, site_environment, wait_for

NGINX = shutil.which("nginx")


def evalsite(*arguments, **variables):
    command = [sys.executable, "-m", "evalsite", *map(str, arguments)]
    return subprocess.run(command, env=site_environment(**variables), capture_output=True, text=True)


@pytest.fixture
def https(transactional_db, tmp_path):
    if not NGINX:
        pytest.skip("nginx is not installed")
    url = f"https://localhost:{(port := free_port())}"
    site = Site(EVALSITE_URL=url)
    certificate, key = tmp_path / "fullchain.pem", tmp_path / "privkey.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    subprocess.run([*request.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    config = Path("deploy/nginx.conf").read_text()
    for documented, local in {
        "/etc/letsencrypt/live/study.example.org": tmp_path,
        "/var/log/nginx": tmp_path,
        "study.example.org": "localhost",
        "listen 80;": f"listen 127.0.0.1:{free_port()};",
        "listen 443": f"listen 127.0.0.1:{port}",
        ":8000": f":{site.port}",
    }.items():
        config = config.replace(documented, str(local))
    folders = "".join(
        f"{name}_temp_path {tmp_path};" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (tmp_path / "nginx.conf").write_text(
        f"daemon off; master_process off; pid nginx.pid; events {{}} http {{ {folders}\n{config} }}"
    )
    with subprocess.Popen([NGINX, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as proxy:
        wait_for((tmp_path / "nginx.pid").exists)
        yield url, ssl.create_default_context(cafile=certificate)
        proxy.terminate()
    site.kill()


async def test_a_study_and_the_admin_work_behind_the_documented_proxy(https, bot, tmp_path):
    url, trust = https
    study = make_study("a", url=bot.url, opener="lead")
    User.objects.create_superuser("admin", password="correct horse")
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=trust)) as session:
        visitor = Visitor(session, f"{url}{study.get_absolute_url()}?source=private")
        await visitor.join()
        await visitor.connect()
        await visitor.submit("ready")
        await visitor.until(lambda: visitor.my_turn)
        await visitor.say("words that stay private")
        await visitor.close()

        login = await session.get(f"{url}/admin/login/")
        form = {
            "username": "admin",
            "password": "correct horse",
            "csrfmiddlewaretoken": login.cookies["csrftoken"].value,
        }
        home = await session.post(f"{url}/admin/login/", data=form, headers={"Origin": url})
        assert (home.status, "login" in home.url.path) == (200, False)
        assert home.history[0].cookies["sessionid"]["secure"]
        assert "max-age" in home.headers["Strict-Transport-Security"]
    log = (tmp_path / "evalsite.log").read_text()
    assert "/s/chat/join 200" in log
    assert "private" not in log and visitor.token not in log


def test_djangos_deployment_check_is_clean(db):
    result = evalsite("check", "--deploy", "--fail-level=WARNING", EVALSITE_URL="https://study.example.org")
    assert result.returncode == 0, result.stderr


def test_guessing_passwords_locks_the_address_out(client, db):
    User.objects.create_superuser("admin", password="correct horse")
    for _ in range(10):
        client.post("/admin/login/", {"username": "admin", "password": "guess"})
    assert client.post("/admin/login/", {"username": "admin", "password": "correct horse"}).status_code == 429


async def test_pages_are_locked_down_and_oversized_requests_are_refused_unread(site):
    study = make_study("a")
    async with aiohttp.ClientSession() as session:
        page = await session.get(site.link(study))
        assert "unsafe" not in page.headers["Content-Security-Policy"]
        assert page.headers["Referrer-Policy"] == "no-referrer"
        assert (await session.get(site.link(study), headers={"Host": "other.example"})).status == 400
        script = await session.get(f"{site.url}/static/participant/main.js")
        again = await session.get(script.url, headers={"If-None-Match": script.headers["ETag"]})
        assert (again.status, "Content-Length" in again.headers) == (304, False)
        for _ in range(50):
            await session.get(site.link(study))
    assert not study.participants.exists()
    for path in ("/s/chat/join", "/admin/login/"):
        reader, writer = await asyncio.open_connection("127.0.0.1", site.port)
        writer.write(f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 1000000\r\n\r\n".encode())
        assert b"413" in await reader.readline()
        writer.close()


async def test_a_backup_taken_in_mid_chat_restores_to_a_site_where_the_chat_goes_on(site, bot, tmp_path):
    study = make_study("a", url=bot.url, opener="lead")
    variables = {
        "EVALSITE_HOME": str(tmp_path / "home"),
        "DATABASE_URL": f"sqlite:///{tmp_path}/restored.sqlite3",
        "REDIS_URL": "",
    }
    if connection.vendor == "postgresql":
        connection.cursor().execute("CREATE DATABASE restored")
        variables["DATABASE_URL"] = re.sub(r"[^/]+$", "restored", site_environment()["DATABASE_URL"])
    async with aiohttp.ClientSession() as session:
        visitor = Visitor(session, site.link(study))
        await visitor.join()
        await visitor.connect()
        await visitor.submit("ready")
        await visitor.until(lambda: visitor.my_turn)
        await visitor.say("said before the backup")
        backup = evalsite("backup", tmp_path / "backup")
        assert (backup.returncode, backup.stderr) == (0, "")
        await visitor.until(lambda: visitor.my_turn)
        await visitor.say("said after the backup")

        assert "has data" in evalsite("restore", tmp_path / "backup").stderr
        assert evalsite("restore", tmp_path / "backup", **variables).returncode == 0
        restored = Site(**variables)
        try:
            again = Visitor(session, restored.link(study), visitor.token)
            await again.connect(take_over=True)
            await again.until(lambda: again.my_turn)
            await again.say("said on the restored site")
        finally:
            restored.kill()
            if connection.vendor == "postgresql":
                connection.cursor().execute("DROP DATABASE restored WITH (FORCE)")
    assert [message["text"] for message in again.messages if message["mine"]] == [
        "said before the backup",
        "said on the restored site",
    ]
    assert not Message.objects.filter(raw__contains="restored").exists()
