import json
import random
import signal
import subprocess
import sys
from collections import Counter

import pytest

from bots.dialogue import Dialogue, Turn
from bots.training import corpus, folder
from bots.training.conditioning import Buckets

# Dies as a killed process does, with no clean-up, partway through its second epoch.
KILLED = """
import os, signal, torch
from bots.training import cli, loop
torch.set_num_threads(1)
loop.CHECKPOINT_SECONDS, save = 0, loop.Trainer._save
def save_and_die(trainer):
    save(trainer)
    if trainer.progress.step == 15:
        os.kill(os.getpid(), signal.SIGKILL)
loop.Trainer._save = save_and_die
cli.train()
"""
TINY = ["--embedding", "8", "--hidden", "8", "--epochs", "2", "--batch", "16", "--control", "question"]


def weights(out):
    return (out / "trained.safetensors").read_bytes()


def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(bots, train, pets, tmp_path):
    killed = subprocess.run(
        [sys.executable, "-c", KILLED, pets, "--out", tmp_path, *TINY], capture_output=True
    )
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    assert "other data or settings" in bots("train", pets, "--out", tmp_path, *TINY, "--seed", 1, status=1)
    assert "Resuming at step 15" in bots("train", pets, "--out", tmp_path, *TINY)
    assert weights(tmp_path) == weights(train(*TINY)) != weights(train(*TINY, "--seed", 1))
    assert {path.name for path in tmp_path.iterdir()} == {"evalsite.json", "text.json", "trained.safetensors"}


def test_it_stops_early_and_keeps_the_best_weights(bots, pets, tmp_path):
    (valid := tmp_path / "valid.txt").write_text("1 hi\thi hi hi hi hi hi")
    output = bots("train", pets, "--out", tmp_path / "out", "--hidden", 8, "--embedding", 8, "--valid", valid)
    losses = [float(line.split()[-1]) for line in output.splitlines() if "epoch" in line]
    assert len(losses) == losses.index(min(losses)) + 3 < 10
    loss, count = folder.load(tmp_path / "out")(corpus.read([valid]), [{}])
    assert loss / count == pytest.approx(min(losses), abs=1e-3)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--model", "starspace", "--control", "question"], "needs a generative model"),
        (["--model", "causal"], "--from"),
        (["--epochs", "nan"], "epochs"),
        (["--batch", "0"], "batch"),
        (["--persona", "both"], "partner's persona"),
        (["--control", "question"], "with and without a question mark"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(bots, tmp_path, options, cause):
    (data := tmp_path / "data.txt").write_text("1 a\tb\n1 c\td")
    output = bots("train", data, "--out", tmp_path / "out", *options, status=1)
    assert cause in output
    assert output.count("\n") == 1
    assert not list(tmp_path.glob("out/*"))


def test_a_finished_model_is_neither_overwritten_nor_reshaped(bots, pets, lstm, tmp_path):
    assert "not empty" in bots("train", pets, "--out", lstm, status=1)
    assert "fixes --hidden at 32" in bots(
        "train", pets, "--out", tmp_path, "--from", lstm, "--hidden", 9, status=1
    )


def test_an_export_is_read_from_each_side_or_from_one(tmp_path):
    said = [("ann", "hi"), ("bot", "hello"), ("bot", "who is it ?"), ("ann", "me")]
    conversation = {
        "context": [{"id": "bot", "text": "your persona: i ski.\nyour persona: i row."}],
        "dialog": [[{"id": speaker, "text": text} for speaker, text in said[at : at + 2]] for at in (0, 2)],
    }
    (path := tmp_path / "conversations.jsonl").write_text(json.dumps(conversation) + "\n\n")
    turns, persona = tuple(Turn(speaker == "bot", text) for speaker, text in said), ("i ski.", "i row.")
    flipped = tuple(Turn(not own, text) for own, text in turns)
    assert corpus.read([path]) == [Dialogue(flipped, partner_persona=persona), Dialogue(turns, persona)]
    assert corpus.read([path], ["bot"]) == [Dialogue(turns, persona)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "1 a\tb\n\n2 c"),
        ("a.jsonl", '{"dialog": []}\n\n{"dialog": [[{"id": 1}]]}'),
        ("a.jsonl", "\n\n{"),
    ],
)
def test_a_malformed_file_is_reported_by_line(bots, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert f"{name}, line 3: " in bots("train", tmp_path / name, "--out", tmp_path / "out", status=1)


def test_both_sides_of_a_conversation_are_held_out_together():
    sides = [Dialogue((Turn(own, str(n)), Turn(not own, "b"))) for n in range(20) for own in (True, False)]
    kept, held = ({one.turns[0].text for one in part} for part in corpus.hold_out(sides, 5))
    assert (len(kept), len(held), kept & held) == (15, 5, set())


@pytest.mark.parametrize("rate", [0.3, 0.5, 0.8])
def test_question_bucket_i_holds_i_tenths_questions(rate):
    replies = ["a ?"] * int(40_000 * rate) + ["a"] * int(40_000 * (1 - rate))
    buckets, rng = Buckets(["question"], [Dialogue(tuple(Turn(True, r) for r in replies))]), random.Random(0)
    counts = Counter((buckets.bucket("question", reply, rng), reply) for reply in replies)
    shares = [counts[i, "a ?"] / (counts[i, "a ?"] + counts[i, "a"]) for i in range(11)]
    assert shares == pytest.approx([i / 10 for i in range(11)], abs=0.04)
    assert (shares[0], shares[10]) == (0, 1)


def test_specificity_buckets_are_equal_and_rise_with_rarity():
    replies = [" ".join(f"w{word}" for word in range(length)) for length in range(1, 101)]
    buckets = Buckets(["specificity"], [Dialogue(tuple(Turn(True, reply) for reply in replies))])
    assert [buckets.bucket("specificity", reply, None) for reply in replies] == [n // 10 for n in range(100)]
