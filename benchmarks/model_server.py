"""Replies per second through `evalsite bots serve`, with 1, 8 and 32 conversations at once.

Each conversation asks for its first two replies, of exactly 20 tokens, with the repetition controls.
The ratio is the gain of 32 greedy conversations at once over one at a time.
"""

import asyncio
import json
import os
import secrets
import sys
import time

import aiohttp
import click

from benchmarks.decoding import LENGTH, validation_dialogues, views
from bots import convai2, offline
from bots.cli import DEFAULT_MODEL
from bots.presets import PRESETS

AT_ONCE, TURNS, FEWEST = (1, 8, 32), 2, 4


async def measure(name: str) -> dict[str, float]:
    token = secrets.token_urlsafe()
    command = [sys.executable, "-m", "evalsite", "bots", "serve", "--port", "0", "--model", name]
    environment = os.environ | {"EVALSITE_MODEL_TOKEN": token}
    server = await asyncio.create_subprocess_exec(*command, stderr=asyncio.subprocess.PIPE, env=environment)
    assert server.stderr
    rates = {}
    try:
        await server.stderr.readuntil(b"listening at ")
        url = (await server.stderr.readline()).decode().strip()
        await server.stderr.readuntil(b"is ready")
        async with aiohttp.ClientSession(
            headers={"Authorization": f"Bearer {token}"}, raise_for_status=True
        ) as session:
            unseen = validation_dialogues(100)

            async def converse(dialogue: convai2.Dialogue, search: str) -> None:
                controls = PRESETS["repetition-controlled"].controls.but(search=search, **LENGTH)
                for view in views(dialogue)[:TURNS]:
                    body = {
                        "model": name,
                        "persona": view.persona,
                        "controls": controls.model_dump(mode="json"),
                    }
                    async with session.post(
                        f"{url}/chat/completions", json=body | offline.messages(view.turns)
                    ):
                        pass

            for search in ("greedy", "beam"):
                for count in AT_ONCE:
                    rounds, began = max(1, FEWEST // count), time.perf_counter()
                    for _ in range(rounds):
                        await asyncio.gather(*(converse(unseen.pop(), search) for _ in range(count)))
                    rate = rates[f"{search} {count}"] = rounds * count * TURNS / (time.perf_counter() - began)
                    print(f"{search:<8}{count:>3} at once {rate:6.2f} replies a second", flush=True)
    finally:
        server.terminate()
        await server.communicate()
    return rates


@click.command(help=__doc__)
@click.option("--model", "name", default=DEFAULT_MODEL, show_default=True)
def main(name: str) -> None:
    rates = asyncio.run(measure(name))
    print(
        json.dumps({"ratio": round(rates["greedy 32"] / rates["greedy 1"], 2), "replies_per_second": rates})
    )


if __name__ == "__main__":
    main()
