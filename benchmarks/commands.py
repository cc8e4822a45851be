"""Every command that a user waits for, on the paper's data and on ten times as much.

The ratio is ten over the most that any command slowed down: above 1, none grows faster than its job.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import pandas as pd

from evalsite.cli import COMMANDS


def run(*arguments: object) -> tuple[float, int]:
    """The seconds and the peak megabytes of one `evalsite` command."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "evalsite", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"evalsite {arguments[0]} failed")
    return round(time.perf_counter() - start, 2), usage.ru_maxrss // 1024


def write_inputs(data: Path, folder: Path, copies: int) -> None:
    """Each copy has raters and conversations of its own."""
    chats = [
        json.loads(line) for log in sorted(data.glob("see2019/evaluation_logs/*")) for line in log.open()
    ]
    with (folder / "logs.jsonl").open("w") as stream:
        for copy in range(copies):
            for chat in chats:
                ids = {name: f"{value}-{copy}" for name, value in chat.items() if name.endswith("_id_hashed")}
                print(json.dumps(chat | ids), file=stream)
    votes = pd.read_csv(data / "llmfao/pairwise.csv", dtype=str)
    copied = (
        votes.assign(rater=votes["rater"] + f"-{n}", item=votes["item"] + f"-{n}") for n in range(copies)
    )
    pd.concat(copied).to_csv(folder / "votes.csv", index=False)
    dialogues = (data / "personachat/valid_self_original_no_cands.txt").read_text()
    (folder / "dialogues.txt").write_text(dialogues * copies)


def measure(data: Path, copies: int) -> dict[str, tuple[float, int]]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_inputs(data, folder, copies)
        os.environ["EVALSITE_HOME"] = str(folder / "home")
        run("study", "load", "llm-comparison")
        logs, export = folder / "logs.jsonl", ("study", "export", "logs", "--out", folder / "export")
        return {
            "study import": run("study", "import", "logs", logs),
            "study export --no-results": run(*export, "--no-results"),
            "study export": run(*export),
            "backup": run("backup", folder / "backup"),
            "analyze": run("analyze", logs, "--out", folder / "ratings"),
            "compare": run("compare", folder / "votes.csv", "--out", folder / "votes"),
            "plan --pilot": run("plan", "--difference=0.2", "--question=enjoy", "--pilot", logs),
            "bots measure": run("bots", "measure", folder / "dialogues.txt"),
        }


@click.command(help=__doc__)
def main() -> None:
    data = Path(os.environ["EVALSITE_TEST_DATA"])
    slowest_help = max(run(name, "--help")[0] for name in COMMANDS)
    small, large = measure(data, 1), measure(data, 10)
    for name in small:
        print(
            f"| `{name}` |",
            *(f"{seconds:.1f} s, {size} MB |" for seconds, size in (small[name], large[name])),
        )
    growth = max(large[name][0] / small[name][0] for name in small)
    print(json.dumps({"slowest_help": slowest_help, "ratio": round(10 / growth, 2)}))


if __name__ == "__main__":
    main()
