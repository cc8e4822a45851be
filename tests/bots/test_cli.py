import json
import re
from math import inf

import pytest
from click.testing import CliRunner

from bots.cli import bots
from bots.controls import Controls
from bots.presets import PRESETS

QUICK = ["--set", "beam_size=2", "--set", "max_tokens=6"]


def run(*arguments, **options):
    return CliRunner().invoke(bots, list(map(str, arguments)), catch_exceptions=False, **options)


@pytest.fixture
def dialogues(tmp_path):
    lines = [
        f"1 your persona: i like {pet}.\n2 hi\thello\n3 any pets ?\tyes , {pet}\n"
        for pet in ("cats", "dogs", "fish")
    ]
    (tmp_path / "dialogues.txt").write_text("".join(lines))
    return tmp_path / "dialogues.txt"


def test_measure_prints_the_gold_row_of_table_6(public_data):
    output = run("measure", public_data / "personachat/valid_self_original_no_cands.txt").stdout
    assert "7,801 replies in 1,000 dialogues" in output
    assert re.findall(r"([\d.]+)%", output) == ["4.65", "9.62", "0.38", "0.97", "5.10", "28.80"]


def test_measure_lets_a_model_answer_the_file(dialogues, tiny_folder, tmp_path):
    result = run(
        "measure", dialogues, "--model", tiny_folder, "--dialogues", 2, "--replies", tmp_path / "r", *QUICK
    )
    assert "4 replies in 2 dialogues" in result.stdout
    assert re.search(r"External unigram repetition +0.00%", result.stdout)
    assert "perplexity" in result.stdout.lower()
    saved = [json.loads(line)["messages"] for line in (tmp_path / "r").open(encoding="utf-8")]
    assert [[message["content"] for message in chat[::2]] for chat in saved] == [["hi", "any pets ?"]] * 2


def test_selfchat_writes_named_conversations_and_overwrites_nothing(dialogues, tiny_folder, tmp_path):
    command = ["selfchat", dialogues, "--model", tiny_folder, "--conversations", 3, "--turns", 2, *QUICK]
    assert run(*command, "--name", "mine", "--out", tmp_path / "chats").exit_code == 0
    assert "File exists" in run(*command, "--out", tmp_path / "chats").stderr
    chats = [json.loads(line) for line in (tmp_path / "chats").open(encoding="utf-8")]
    assert [chat["system"] for chat in chats] == ["mine"] * 3
    assert all([m["role"] for m in chat["messages"]] == ["user", "assistant"] * 2 for chat in chats)


def test_chat_takes_the_feature_that_the_docs_show(tiny_folder, tmp_path, pytestconfig):
    manual = (pytestconfig.rootpath / "docs/bots.md").read_text(encoding="utf-8")
    (tmp_path / "persona.py").write_text(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1])
    options = ["--plugin", tmp_path / "persona.py", "--set", "custom.persona_word=100", "--preset", "greedy"]
    output = run(
        "chat", "--model", tiny_folder, "--persona", "I am a cat.", *options, input="\nhello\n"
    ).stdout
    assert output.lower().count("bot> cat") == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["chat", "--preset", "best"], "no preset 'best'"),
        (["chat", "--set", "nidf=much"], "nidf: Input should be a valid number"),
        (["chat", "--set", "nidf"], "CONTROL=VALUE"),
        (["chat", "--set", "min_tokens=50"], "min_tokens is above max_tokens"),
        (["serve", "--port", "0", "--model", "/no/such/model"], "Cannot load the model /no/such/model"),
        (["measure", __file__], "line 1: expected a number"),
        (["measure", __file__, "--preset", "beam"], "name one with --model"),
    ],
)
def test_a_mistake_gets_one_clear_line(arguments, cause):
    result = run(*arguments)
    assert result.exit_code == 1
    assert cause in result.stderr.splitlines()[-1]


def test_the_presets_are_table_5_in_strict_json():
    assert len({preset.controls.model_dump_json() for preset in PRESETS.values()}) == 28
    assert run("presets").stdout.count("needs a model with conditional training") == 11
    for preset in PRESETS.values():
        stored = json.dumps(preset.controls.model_dump(mode="json"), allow_nan=False)
        assert Controls.model_validate_json(stored) == preset.controls
    base = {"extrep_bigram": -3.5, "extrep_unigram": -inf, "intrep_unigram": -inf}
    assert PRESETS["repetition-controlled"].controls.weights == base
    more = {"intrep_bigram": -inf, "partnerrep_bigram": -inf, "resp_rel": 13}
    assert PRESETS["response-related-wd13"].controls.weights == base | more
    assert PRESETS["question-ct10-boost"].controls.weights == {"extrep_unigram": -inf, "intrep_unigram": -inf}
