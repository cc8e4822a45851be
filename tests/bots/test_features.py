from itertools import pairwise
from math import inf, log

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bots.controls import FEATURES, Controls
from bots.dialogue import BotError, Dialogue, Turn
from bots.features import Feature
from bots.lexicon import Lexicon
from bots.search import decode
from bots.weighting import Spelling, Weighting
from bots.words import STOPWORDS, words

STEMS = ["cat", "Cat", "CAT", "catalog", "alog", "s", "c", "at", "dog", "the", "i", "don", "'t", "’t", "why"]
PIECES = ["", *STEMS, *(f" {stem}" for stem in STEMS), " ", ".", "?", " ?", ",", "'", "?!", "猫"]
REPETITION = FEATURES[:5]
SEARCHES = ["greedy", "beam", "sample"]
quick = settings(max_examples=150, deadline=None, derandomize=True)
texts = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)
dialogues = st.lists(st.builds(Turn, st.booleans(), texts), max_size=5).map(
    lambda turns: Dialogue(tuple(turns))
)
weightings = st.dictionaries(st.sampled_from(FEATURES), st.sampled_from([-inf, -3.5, -0.5, 2.0]), min_size=1)


@pytest.fixture(scope="module")
def lexicon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lexicon")
    (folder / "corpus.txt").write_text(
        "the cat .\nthe dog ?\nthe cats , the catalog\ni don't cat\nwhy the dog\n"
    )
    known = ["the", "cat", "cats", "dog", "catalog", "don't", "why", "?"]
    vectors = np.random.default_rng(0).normal(size=(len(known), 5))
    (folder / "glove.txt").write_text(
        "".join(f"{w} {' '.join(map(str, v))}\n" for w, v in zip(known, vectors, strict=True))
    )
    return Lexicon(folder / "corpus.txt", folder / "glove.txt")


def table_4(word, hypothesis, dialogue, lexicon, unknown):
    """The features as the paper words them."""
    by_model = [words(text) for own, text in dialogue.turns if own]
    by_partner = [words(text) for own, text in dialogue.turns if not own]
    created = (*hypothesis[-1:], word)
    heard = dialogue.said(own=False)
    return {
        "extrep_bigram": any(created in pairwise(utterance) for utterance in by_model),
        "extrep_unigram": word not in STOPWORDS and any(word in utterance for utterance in by_model),
        "intrep_bigram": created in pairwise(hypothesis),
        "intrep_unigram": word not in STOPWORDS and word in hypothesis,
        "partnerrep_bigram": any(created in pairwise(utterance) for utterance in by_partner),
        "nidf": lexicon.nidf.get(word, unknown),
        "resp_rel": lexicon.meanings.related(heard[-1]).get(word, 0) if heard else 0,
        "question_word": word
        in ("how", "what", "when", "where", "which", "who", "whom", "whose", "why", "?"),
    }


def bonuses(text, weights, dialogue, lexicon):
    reply = words(text)
    unknown = weights.get("nidf", 0) < 0
    rows = [table_4(word, reply[:at], dialogue, lexicon, unknown) for at, word in enumerate(reply)]
    return [
        sum(w * row[name] if w > -inf else (-inf if row[name] > 0 else 0) for name, w in weights.items())
        for row in rows
    ]


@quick
@given(dialogues, texts, weightings)
def test_every_tokens_gain_is_table_4_for_the_word_it_writes(lexicon, dialogue, text, weights):
    weighting = Weighting(weights, dialogue, Spelling(PIECES, [0]), lexicon, -inf)
    charge = weighting.charge(text)
    assert charge.paid + charge.due == pytest.approx(sum(bonuses(text, weights, dialogue, lexicon)))
    gains = np.empty(len(PIECES), np.float32)
    weighting.gains(charge, out=gains)
    for piece, gain in zip(PIECES, gains, strict=True):
        if not piece.strip():
            assert gain == 0
        elif len(words(text + piece)) <= len(words(text)) + 1 and not (
            piece[0] in "'’" and not charge.open[-1:].isalpha()
        ):
            assert gain == pytest.approx(bonuses(text + piece, weights, dialogue, lexicon)[-1], abs=1e-5), (
                piece
            )


class Babbler:
    """Writes `PIECES` at random, so it tries every case and split of a word."""

    pieces, end_tokens, trained_controls = PIECES, (0,), ()

    def __init__(self, seed):
        import torch

        self.table = torch.randn(len(PIECES), len(PIECES), generator=torch.Generator().manual_seed(seed)) * 2

    def text(self, tokens):
        return "".join(PIECES[token] for token in tokens)

    def start(self, dialogue, z, max_tokens):
        return self

    def first(self):
        return self.table[:1]

    def extend(self, parents, tokens):
        return self.table[tokens]


@quick
@given(dialogues, weightings, st.sampled_from(SEARCHES), st.integers(0, 50))
def test_a_replys_score_is_its_log_probability_plus_its_words_features(
    lexicon, dialogue, weights, search, seed
):
    model = Babbler(seed)
    controls = Controls(
        search=search,
        beam_size=5,
        min_words=0,
        max_tokens=12,
        length_penalty=0,
        whole_sentences=False,
        **weights,
    )
    reply = decode(model, dialogue, controls, lexicon)
    path = [0, *reply.tokens, *[0] * reply.whole]
    log_probability = sum(float(model.table[a].log_softmax(0)[b]) for a, b in pairwise(path))
    bonus = sum(bonuses(reply.text, weights, dialogue, lexicon))
    assert bonus > -inf, "a blocked word got through"
    assert reply.score == pytest.approx(log_probability + bonus, abs=1e-3)


def reply_to(model, said, lexicon=None, **controls):
    dialogue = Dialogue((Turn(True, said), Turn(False, "oh")))
    return decode(model, dialogue, Controls(min_tokens=1, **controls), lexicon)


@pytest.mark.parametrize("search", SEARCHES)
def test_a_blocked_word_does_not_get_through_in_another_case_or_split(scripted, search):
    model = scripted({"": {" cat": 0.4, " CAT": 0.3, " Cat": 0.29, " dog": 0.01}})
    assert reply_to(model, "a cAt", search=search, extrep_unigram=-inf).text == "dog"
    model = scripted({"": {" c": 0.99, " dog": 0.01}, "c": {"at": 0.9, "ow": 0.1}})
    assert reply_to(model, "a cat", search=search, extrep_unigram=-inf).text == "cow"


@pytest.mark.parametrize("search", SEARCHES)
def test_a_word_that_begins_like_a_blocked_one_stays_available(scripted, search):
    model = scripted({"": {" cat": 0.99, " dog": 0.01}, "cat": {"alog": 0.6, "": 0.4}})
    assert reply_to(model, "a cat", search=search, extrep_unigram=-inf).text == "catalog"


@pytest.mark.parametrize("search", SEARCHES)
def test_a_block_is_not_dodged_by_an_unlikely_misspelling(scripted, search):
    model = scripted({"": {" cat": 0.9, " dog": 0.1}, "cat": {"t": 0.001, "": 0.999}})
    assert reply_to(model, "a cat", search=search, extrep_unigram=-inf).text == "dog"


def test_a_word_spelt_in_bytes_is_blocked(tiny_model):
    weighting = Weighting(
        {"extrep_unigram": -inf}, Dialogue((Turn(True, "ÑU"),)), Spelling(tiny_model.pieces, [1]), None, -inf
    )
    tokens = tiny_model.tokens("ñu")
    assert len(tokens) == 3
    assert [weighting.charge(tiny_model.text(tokens[:count])).due for count in (1, 2, 3)] == [0, 0, -inf]


def test_a_long_word_earns_its_weight_once(scripted, lexicon):
    model = scripted({"": {" c": 1}, "c": {"at": 1}, "cat": {"alog": 1}})
    assert lexicon.nidf["cat"] > 0
    assert reply_to(model, "hi", lexicon, nidf=5, length_penalty=0).score == pytest.approx(
        5 * lexicon.nidf["catalog"]
    )


@pytest.mark.parametrize("weight", [-10, 10])
def test_a_made_up_word_gains_nothing_from_specificity(scripted, lexicon, weight):
    model = scripted({"": {" cat": 1}, "cat": {"": 0.9, "olicious": 0.1}})
    assert reply_to(model, "hi", lexicon, nidf=weight).text == "cat"


@pytest.mark.parametrize("search", SEARCHES)
def test_when_everything_is_blocked_the_reply_breaks_the_fewest_blocks(scripted, search):
    model = scripted({"": {" cat": 1}, "cat": {" dog": 0.9, " too": 0.1}})
    assert reply_to(model, "cat dog", search=search, extrep_unigram=-inf).text == "cat too"


def test_the_persona_is_not_repetition_history(scripted):
    model = scripted({"": {" cat": 0.9, " dog": 0.1}})
    controls = Controls(min_tokens=1, **dict.fromkeys(REPETITION, -inf))
    assert decode(model, Dialogue(persona=("a cat",)), controls).text == "cat"


def test_a_feature_of_ones_own_is_one_class(scripted):
    class Pets(Feature):
        name = "pets"

        def values(self, earlier):
            return {"dog": 1.0}

    model = scripted({"": {" cat": 0.9, " dog": 0.1}})
    reply = reply_to(model, "hi", custom={"pets": 3}, length_penalty=0)
    assert (reply.text, reply.score) == ("dog", pytest.approx(log(0.1) + 3))
    with pytest.raises(BotError, match="no feature named 'pest'"):
        reply_to(model, "hi", custom={"pest": 3})
