import json
import subprocess
import sys

from django.db import connection


def test_a_crowd_loses_nothing_while_the_site_is_broken_around_it():
    """On the set-up that the other tests are running on."""
    setup = ["--postgres"] if connection.vendor == "postgresql" else []
    run = subprocess.run(
        [sys.executable, "-m", "benchmarks.faults", "--short", *setup], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr[-5000:]
    result = json.loads(run.stdout.splitlines()[-1])
    assert (result["lost"], result["doubled"], result["broken"]) == (0, 0, [])
