import random
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bots import convai2
from studies.chat import personas, text
from studies.chat.rules import fill_prompt
from studies.library import personas as library


@pytest.mark.parametrize(
    ("raw", "shown"),
    [
        ("hello , i ' m BOB . i like it ! do you ?", "Hello, I'm bob. I like it! Do you?"),
        ("so do i", "So do I"),
        ("it is 3.5 km, i.e. far", "It is 3.5 km, i.e. Far"),
        ("Two things:\n\n- Tea\n  - green\n1. Coffee", "Two things:\n\n- tea\n  - green\n1. Coffee"),
    ],
)
def test_normalising_follows_the_paper_and_keeps_lines(raw, shown):
    assert text.normalise(raw) == shown


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text("aIi m'.,?!\n", max_size=30))
def test_the_writers_capitals_never_show_through(raw):
    assert text.normalise(raw.upper()) == text.normalise(raw.lower())


@pytest.mark.parametrize(
    ("message", "accepted"),
    [
        ("one two", False),
        ("one two three", True),
        ("one two ! ? ...", False),
        ("word " * 20, True),
        ("word " * 21, False),
        ("你好吗", True),
        ("我今天早上去公园跑步了，天气非常好，你周末一般喜欢做些什么呢？", True),
        ("วันนี้อากาศดีมากคุณชอบทำอะไรในวันหยุด", True),
        ("字" * 200, False),
        ("a b " + "c" * 5000, False),
    ],
)
def test_word_limits_suit_any_script(message, accepted):
    assert (text.length_problem(message, 3, 20) is None) == accepted


@pytest.mark.parametrize(
    ("reply", "kept"),
    [
        ("One two. Three four! Five six seven.", "One two. Three four!"),
        ("One two three four five six seven. Eight.", "One two three four five six seven."),
        ("no end in sight", "no end in sight"),
    ],
)
def test_a_long_reply_loses_whole_sentences_only(reply, kept):
    assert text.trim(reply, 5) == kept


def test_the_built_in_personas_are_a_hundred_different_people():
    texts = ["\n".join(lines) for lines in library.built_in()]
    assert len(texts) == 100
    assert not [pair for pair in combinations(texts, 2) if personas.alike(*pair)]


@pytest.mark.parametrize(
    "variant",
    ["my dog is old.\ni love tea.", "I LOVE TEA!\nI fly planes.", "Tea is what I love.\nI have an old dog."],
)
def test_a_variant_is_never_drawn(variant):
    true = "i love tea .\nmy dog is old ."
    assert personas.draw_unlike([true, variant], [true], random.Random(0)) == ""
    assert personas.draw_unlike([true, variant, "I sail."], [true], random.Random(0)) == "I sail."


def test_convai2_personas_are_added_once(db, public_data):
    from tests.cast import make_study

    study = make_study()
    found = library.in_dialogues(convai2.read(public_data / "personachat/valid_both_original_no_cands.txt"))
    assert library.add_personas(study, found) == len({frozenset(lines) for lines in found})
    assert library.add_personas(study, [lines[::-1] for lines in found]) == 0


def test_copying_a_persona_line_is_noticed():
    persona = "I repair church organs.\nI sing."
    assert personas.copies("Well, i REPAIR church organs, you?", persona)
    assert not personas.copies("I sing, and fix organs in a church", persona)


def test_a_prompt_is_filled_in_once():
    filled = fill_prompt('{"a": 1} {persona} {max_words}', "I like {scenario}.", "secret", 20)
    assert filled == '{"a": 1} This is who you are:\nI like {scenario}. 20'
