"""The `evalsite` command on a site of its own, as a user runs it."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager


def clean_environment(home):
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not re.match("DJANGO_|DATABASE_URL|REDIS_URL", name)
    }
    return inherited | {"EVALSITE_HOME": str(home)}


def start(home, *arguments, **options):
    """It ends when its standard input is closed."""
    command = [sys.executable, "-m", "evalsite.processes", "evalsite", *arguments]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(command, env=clean_environment(home), text=True, **pipes, **options)


@contextmanager
def serving(home, *arguments, **options):
    """Gives the link and the login that it printed."""
    with start(home, *arguments, **options) as process:
        printed = ""
        for line in process.stdout:
            printed += line
            if line.startswith("Press Ctrl-C"):
                break
        assert "Press Ctrl-C" in printed, printed
        try:
            yield dict(
                re.findall(r"^(Take part|Admin|Username|Password) +(.+)$", printed, re.MULTILINE),
                pid=process.pid,
            )
        finally:
            print(process.communicate()[0])
