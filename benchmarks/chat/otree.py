"""oTree's chat socket, from an environment of its own."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
from platformdirs import user_cache_path

from benchmarks.chat.relay import TEXT, Exchange
from benchmarks.services import free_port

VERSION = "6.0.15"
PROJECT = {
    "settings.py": """
SESSION_CONFIGS = [dict(name="chat", app_sequence=["room"], num_demo_participants=2)]
SESSION_CONFIG_DEFAULTS = dict(real_world_currency_per_point=1, participation_fee=0)
LANGUAGE_CODE, REAL_WORLD_CURRENCY_CODE, USE_POINTS, SECRET_KEY = "en", "USD", False, "benchmark"
""",
    "room/__init__.py": """
from otree.api import *
class C(BaseConstants):
    NAME_IN_URL, PLAYERS_PER_GROUP, NUM_ROUNDS = "room", 2, 1
class Subsession(BaseSubsession): pass
class Group(BaseGroup): pass
class Player(BasePlayer): pass
page_sequence = []
""",
    "_static/empty": "",
}
ADDRESSES = """
import json, sys
from otree.main import setup
setup()
from otree.channels.utils import chat_path
from otree.common import signer_sign
print(json.dumps([signer_sign("name"), [chat_path(f"room{i // 2}", i + 1) for i in range(int(sys.argv[1]))]]))
"""


def install() -> Path:
    folder = user_cache_path("evalsite") / f"otree-{VERSION}"
    if not (folder / "bin/otree").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", f"otree=={VERSION}"], check=True)
    return folder / "bin"


@asynccontextmanager
async def rooms(session: aiohttp.ClientSession, count: int) -> AsyncIterator[list[Exchange]]:
    programs, port = install(), free_port()
    environment = {"PATH": f"{programs}:{os.environ['PATH']}", "OTREE_PRODUCTION": "1"}
    with tempfile.TemporaryDirectory() as project:
        for name, text in PROJECT.items():
            Path(project, name).parent.mkdir(exist_ok=True)
            Path(project, name).write_text(text)

        def output(*command: str) -> bytes:
            return subprocess.check_output(command, cwd=project, env=environment)

        output("otree", "create_session", "chat", str(2 * count))
        nickname, paths = json.loads(output("python", "-c", ADDRESSES, str(2 * count)).splitlines()[-1])
        server = subprocess.Popen(
            ["otree", "prodserver1of2", f"127.0.0.1:{port}"],
            cwd=project,
            env=environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        try:
            sockets = [await _connect(session, f"http://127.0.0.1:{port}{path}") for path in paths]
            yield [_exchange(sockets[index : index + 2], nickname) for index in range(0, len(sockets), 2)]
        finally:
            os.killpg(server.pid, signal.SIGKILL)
            server.wait()


async def _connect(session: aiohttp.ClientSession, url: str) -> aiohttp.ClientWebSocketResponse:
    async with asyncio.timeout(60):
        while True:
            try:
                socket = await session.ws_connect(url)
                await socket.receive_json()  # the history
                return socket
            except aiohttp.ClientConnectionError:
                await asyncio.sleep(0.2)


def _exchange(pair: list[aiohttp.ClientWebSocketResponse], nickname: str) -> Exchange:
    async def exchange() -> None:
        await pair[0].send_json({"nickname_signed": nickname, "body": TEXT})
        for socket in pair:
            assert (await socket.receive_json())[0]["body"] == TEXT
        pair.reverse()

    return exchange
