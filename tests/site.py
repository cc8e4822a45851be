"""A real web process on the test database, for tests that go through HTTP and sockets."""

import os
import socket
import subprocess
import sys
import time
import urllib.request
from urllib.parse import quote

from django.db import connection


def site_environment(**variables):
    """What a child process needs in order to be part of the site under test."""
    database = connection.settings_dict
    if connection.vendor == "sqlite":
        url = f"sqlite:///{database['NAME']}"
    else:
        url = f"postgres://{database['USER']}:{quote(database['PASSWORD'])}@{database['HOST']}:{database['PORT']}/{database['NAME']}"
    inherited = {name: value for name, value in os.environ.items() if name != "DJANGO_ALLOW_ASYNC_UNSAFE"}
    return inherited | {"DATABASE_URL": url, "DJANGO_SETTINGS_MODULE": "evalsite.settings"} | variables


class Site:
    def __init__(self, **variables):
        self.variables = variables
        self.port = 0
        self.start()

    def start(self):
        with socket.create_server(("127.0.0.1", self.port), backlog=1024) as listener:
            listener.setblocking(False)
            self.port, fd = listener.getsockname()[1], listener.fileno()
            command = [sys.executable, "-m", "evalsite.web", "--fd", str(fd)]
            self.process = subprocess.Popen(command, pass_fds=[fd], env=site_environment(**self.variables))
        self.url = f"http://127.0.0.1:{self.port}"
        wait_for(self._healthy, seconds=120)

    def _healthy(self):
        assert self.process.poll() is None, "the web process did not start"
        try:
            return urllib.request.urlopen(f"{self.url}/health").status == 200
        except OSError:
            return False

    def kill(self):
        self.process.kill()
        self.process.wait()

    def link(self, study):
        return self.url + study.get_absolute_url()


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return result
