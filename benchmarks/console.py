"""The console's pages on the paper's conversations and on ten times as many, beside the admin's own lists.

python -m benchmarks.console FOLDER_OF_THE_PAPERS_LOGS
"""

import json
import os
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import click

PAGES = {
    "studies": "/admin/",
    "overview": "/admin/study/paper/",
    "live": "/admin/study/paper/live/",
    "conversations": "/admin/study/paper/conversations/",
    "conversations, last page": "/admin/study/paper/conversations/?page=9999",
    "conversations, common word": "/admin/study/paper/conversations/?q=like",
    "conversations, absent word": "/admin/study/paper/conversations/?q=zeppelin",
    "transcript": "/admin/study/paper/conversations/1/",
    "participants": "/admin/study/paper/participants/",
    "conditions": "/admin/study/paper/conditions/",
    "questions": "/admin/study/paper/questions/",
}
BASELINES = {
    "conversations": "/admin/studies/conversation/",
    "conversations, common word": "/admin/studies/conversation/?q=like",
    "conversations, absent word": "/admin/studies/conversation/?q=zeppelin",
    "participants": "/admin/studies/participant/",
}


def register_baselines() -> None:
    from django.contrib import admin
    from unfold.admin import ModelAdmin

    from studies.models import Conversation, Participant

    admin.site.register(
        Conversation,
        ModelAdmin,
        list_display=["pk", "condition", "length", "state", "started_at"],
        list_filter=["condition", "state", "end_reason"],
        search_fields=["messages__text"],
        list_per_page=50,
    )
    columns = ["number", "outcome", "completed", "pastes", "focus_losses", "joined_at"]
    admin.site.register(
        Participant, ModelAdmin, list_display=columns, list_filter=["stage", "outcome"], list_per_page=50
    )


def add_copy(study: Any, logs: Any, copy: int) -> None:
    """The same conversations by other people, marked as held here so that no page can skip them."""
    from studies.exchange import importing
    from studies.models import Message

    chats = [
        replace(chat, rater=f"{chat.rater}-{copy}", partner=chat.partner and f"{chat.partner}-{copy}")
        for chat in logs.chats.values()
    ]
    importing.store(study, replace(logs, chats={chat.key: chat for chat in chats}))
    study.participants.update(imported=False)
    study.conversations.update(import_key="")
    Message.objects.filter(reply_seconds=None).update(reply_seconds=3, served_model="model")


def measure(client: Any, address: str) -> tuple[float, int]:
    """The median of seven requests in milliseconds, and the queries of one."""
    from django.db import connection
    from django.test.utils import CaptureQueriesContext

    with CaptureQueriesContext(connection) as queries:
        assert client.get(address).status_code == 200, address
    count, times = len(queries), []
    for _ in range(7):
        started = time.perf_counter()
        client.get(address)
        times.append(1000 * (time.perf_counter() - started))
    return median(times), count


@click.command()
@click.argument("logs", type=click.Path(exists=True, path_type=Path))
def main(logs: Path) -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(EVALSITE_HOME=home, DJANGO_SETTINGS_MODULE="evalsite.settings")
        os.environ.pop("DATABASE_URL", None)
        run(logs)


def run(folder: Path) -> None:
    from studies.bootstrap import open_database

    open_database()
    from django.contrib.auth.models import User
    from django.test import Client

    from studies.exchange import readers
    from studies.models import Study

    register_baselines()
    client = Client(headers={"host": "localhost"})
    client.force_login(User.objects.create_superuser("admin"), "django.contrib.auth.backends.ModelBackend")
    study, logs = Study.objects.create(slug="paper", title="The paper"), readers.read([folder])
    add_copy(study, logs, 0)
    small = {name: measure(client, address) for name, address in PAGES.items()}
    for copy in range(1, 10):
        add_copy(study, logs, copy)
    large = {name: measure(client, address) for name, address in PAGES.items()}
    stock = {name: measure(client, address)[0] for name, address in BASELINES.items()}

    print(f"{'page':28}{'×1 ms':>7}{'×10 ms':>8}{'queries':>10}{'ModelAdmin ms':>15}")
    for name, (ms, queries) in large.items():
        beside = f"{stock[name]:15.0f}" if name in stock else ""
        print(f"{name:28}{small[name][0]:7.0f}{ms:8.0f}{small[name][1]:5} →{queries:3}{beside}")
    summary = {
        "conversations": study.conversations.count(),
        "slowest_ms": round(max(ms for ms, _ in large.values())),
        "queries_grow": any(large[name][1] > small[name][1] for name in PAGES),
        "ratio": round(geometric_mean(stock[name] / large[name][0] for name in stock), 2),
    }
    print(json.dumps(summary))


if __name__ == "__main__":
    main()
