import asyncio
import os
import subprocess
import sys
import threading
import weakref
from itertools import count

import aiohttp
import pytest

from bots.controls import Controls
from bots.dialogue import Dialogue, Turn
from bots.search import decode
from bots.server import ModelServer

AUTHORISED = {"Authorization": "Bearer secret"}
HELLO = [{"role": "user", "content": "Hello"}]


class Client:
    def __init__(self, server, url, session):
        self.server, self.url, self.session = server, url, session

    async def ask(self, model, **body):
        body = {"model": model, "messages": HELLO} | body
        async with self.session.post(f"{self.url}/chat/completions", json=body) as response:
            return response.status, await response.json()

    async def models(self):
        async with self.session.get(f"{self.url}/models") as response:
            return [model["id"] for model in (await response.json())["data"]]

    def install(self, name, model):
        self.server.models[name] = asyncio.Future()
        self.server.models[name].set_result(model)


@pytest.fixture
async def client():
    server, urls = ModelServer("secret", most_waiting=4), asyncio.Queue()
    task = asyncio.create_task(server.serve("127.0.0.1", 0, urls.put))
    async with aiohttp.ClientSession(headers=AUTHORISED) as session:
        yield Client(server, await urls.get(), session)
    task.cancel()
    await asyncio.wait([task])


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


async def test_it_answers_as_the_decoder_does_and_echoes_the_controls(client, tiny_folder, tiny_model):
    controls = Controls(beam_size=3, extrep_unigram="-inf")
    messages = [
        {"role": "system", "content": "Chat."},
        {"role": "assistant", "content": "The cat sat."},
        *HELLO,
    ]
    status, body = await client.ask(
        tiny_folder, messages=messages, max_tokens=9, controls=controls.model_dump(mode="json")
    )
    assert status == 200
    assert body["controls"]["extrep_unigram"] == "-inf"
    assert Controls(**body["controls"]) == controls.but(max_tokens=9)
    dialogue = Dialogue((Turn(True, "The cat sat."), Turn(False, "Hello")), system="Chat.")
    assert (
        body["choices"][0]["message"]["content"]
        == decode(tiny_model, dialogue, controls.but(max_tokens=9)).text
    )


async def test_a_plain_openai_request_is_greedy_or_sampled(client, tiny_folder):
    assert (await client.ask(tiny_folder, messages=[], max_tokens=5))[1]["controls"]["search"] == "greedy"
    _, body = await client.ask(tiny_folder, temperature=0.7, seed=3, max_completion_tokens=50)
    assert Controls(**body["controls"]) == Controls(search="sample", temperature=0.7, seed=3, max_tokens=50)


async def test_a_model_is_loaded_once_and_listed_when_ready(client, tiny_folder, monkeypatch):
    from bots import loading

    loads, load = [], loading.load
    monkeypatch.setattr(loading, "load", lambda name: loads.append(name) or load(name))
    assert await client.models() == []
    answers = await asyncio.gather(*(client.ask(tiny_folder, max_tokens=4) for _ in range(4)))
    assert [status for status, _ in answers] == [200] * 4
    assert loads == await client.models() == [tiny_folder]


async def test_a_new_model_frees_the_memory_of_idle_ones_alone(client, make_folder, monkeypatch):
    idle, busy, new = (str(make_folder(num_hidden_layers=layers)) for layers in (1, 2, 3))
    for name in (idle, busy):
        await client.ask(name, max_tokens=3)
    network = weakref.ref((await client.server.model(idle)).network)
    assert await client.models() == [idle, busy]
    monkeypatch.setattr("bots.server.IDLE_SECONDS", 0.5)
    await asyncio.sleep(0.6)
    await client.ask(busy, max_tokens=3)
    await client.server.model(busy)
    assert (await client.ask(new, max_tokens=3))[0] == 200
    assert await client.models() == [busy, new]
    assert network() is None


async def test_a_model_that_failed_to_load_is_tried_again(client, tiny_folder, tmp_path):
    status, body = await client.ask(str(tmp_path / "later"))
    assert (status, await client.models()) == (400, [])
    assert "Cannot load the model" in body["error"]["message"]
    (tmp_path / "later").symlink_to(tiny_folder)
    assert (await client.ask(str(tmp_path / "later")))[0] == 200


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"controls": {"question_z": 7}}, "conditional training"),
        ({"controls": {"nidff": 1}}, "controls.nidff: unknown setting"),
        ({"controls": {"nidf": "inf"}}, "a weight is a number"),
        ({"controls": {"beam_size": 10_000}}, "controls.beam_size"),
        ({"controls": {"custom": {"nothing": 1}}}, "no feature named"),
        ({"controls": {}, "temperature": 1}, "inside controls"),
        ({"frequency_penalty": 1}, "frequency_penalty: unknown setting"),
        ({"stream": True}, "stream"),
        ({"messages": [{"role": "user", "content": None}]}, "messages.0.content"),
        ({"messages": [{"role": "user", "content": "\ud800"}]}, "Invalid JSON"),
    ],
)
async def test_what_it_cannot_apply_is_refused(client, tiny_model, body, cause):
    client.install("tiny", tiny_model)
    status, answer = await client.ask("tiny", **body)
    assert status == 400
    assert cause in answer["error"]["message"]


async def test_a_ranking_model_answers_but_takes_no_weights(client):
    class Parrot:
        def reply(self, dialogue):
            return dialogue.persona[0]

    client.install("parrot", Parrot())
    _, body = await client.ask("parrot", persona=["I like cats. And dogs too."], controls={"max_words": 4})
    assert body["choices"][0]["message"]["content"] == "I like cats."
    status, body = await client.ask("parrot", controls={"nidf": 2})
    assert (status, "cannot apply nidf" in body["error"]["message"]) == (400, True)


async def test_it_needs_its_token_and_a_request_of_bounded_size(client):
    for token in ("", "Bearer wrong", "Bearer sécret"):
        async with client.session.get(f"{client.url}/models", headers={"Authorization": token}) as response:
            assert response.status == 401
    assert (await client.ask("any", persona=["x" * 300_000]))[0] == 413


async def test_a_full_queue_says_busy_and_drops_callers_that_left(client, scripted):
    gate, steps = threading.Event(), count()

    class Slow(scripted):
        def text(self, tokens):
            gate.wait(60)
            next(steps)
            return super().text(tokens)

    client.install("slow", Slow({" ".join(["la"] * length): {" la": 1} for length in range(40)}))
    client.install("quick", scripted({"": {" hi": 1}}))
    callers = [asyncio.create_task(client.ask("slow")) for _ in range(4)]
    await until(lambda: client.server.waiting == 4)
    status, body = await client.ask("slow")
    assert (status, "busy" in body["error"]["message"]) == (503, True)
    for caller in callers:
        caller.cancel()
    await until(lambda: client.server.waiting == 0)
    gate.set()
    assert (await client.ask("quick", controls={"min_tokens": 1}))[0] == 200
    assert next(steps) <= 1


async def test_the_command_listens_without_torch_and_stops_on_sigterm():
    command = [sys.executable, "-X", "importtime", "-m", "evalsite", "bots", "serve", "--port", "0"]
    process = await asyncio.create_subprocess_exec(
        *command, stderr=subprocess.PIPE, env=os.environ | {"EVALSITE_MODEL_TOKEN": "secret"}
    )
    try:
        imports = ""
        async for line in process.stderr:
            if b"listening at" in line:
                break
            imports += line.decode()
        async with aiohttp.ClientSession(headers=AUTHORISED) as session:
            assert await Client(None, line.split()[-1].decode(), session).models() == []
    finally:
        process.terminate()
        await process.communicate()
    assert process.returncode == 0
    assert "aiohttp" in imports
    assert "torch" not in imports
