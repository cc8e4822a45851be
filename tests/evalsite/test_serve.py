import socket
import stat
import subprocess
import sys
import urllib.request

import psutil

from tests.evalsite.running import clean_environment, serving, start
from tests.site import wait_for


def test_a_first_run_is_safe_and_no_process_outlives_a_kill(tmp_path):
    home = tmp_path / "home"
    with serving(home, "serve", "--port=0", "--task-workers=1") as printed:
        assert printed["Admin"].startswith("http://127.0.0.1:")
        assert printed["Password"] == f"in {home / 'admin-password'}"
        assert stat.S_IMODE(home.stat().st_mode) == 0o700
        assert len((home / "secret-key").read_text()) >= 50
        assert urllib.request.urlopen(printed["Admin"]).status == 200

        supervisor = psutil.Process(printed["pid"])
        children = supervisor.children()
        assert len(children) == 3
        web = next(child for child in children if "evalsite.web" in child.cmdline())
        assert not any("torch" in mapped.path or "pytensor" in mapped.path for mapped in web.memory_maps())
        supervisor.kill()
        wait_for(
            lambda: (
                not any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children)
            )
        )


def test_a_port_in_use_gets_one_line(tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        start(tmp_path, "serve", f"--port={taken.getsockname()[1]}") as process,
    ):
        (line,) = process.stdout.readlines()
    assert (process.returncode, "Try another --port" in line) == (1, True)


def test_help_imports_no_heavy_library_and_touches_no_site(tmp_path):
    code = "import sys; from evalsite.cli import COMMANDS, main\n"
    code += "for name in COMMANDS: main([name, '--help'], standalone_mode=False)\n"
    code += "print({'django', 'pandas', 'torch', 'pymc', 'boto3'} & set(sys.modules))"
    printed = subprocess.check_output(
        [sys.executable, "-c", code], env=clean_environment(tmp_path / "home"), text=True
    )
    assert printed.splitlines()[-1] == "set()"
    assert not (tmp_path / "home").exists()


def test_a_misspelt_command_gets_the_right_one_suggested(tmp_path):
    with start(tmp_path, "analyse", "ratings.csv") as process:
        assert "Did you mean 'analyze'?" in process.stdout.read()
    assert process.returncode == 2
