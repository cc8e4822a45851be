import subprocess
import sys
from math import log

import numpy as np
import pytest

from bots.convai2 import DataError
from bots.lexicon import Lexicon, default_lexicon, read_corpus, read_glove
from bots.metrics import table_6


def test_each_metric_is_a_mean_over_the_measured_partys_replies():
    table = table_6(
        [[(True, "Red cats, red cats."), (False, "Do you sing?"), (True, "Do you like red cats?")]]
    )
    expected = {
        "extrep_bigram": (0 + 1 / 5) / 2,
        "extrep_unigram": (0 + 2 / 3) / 2,
        "intrep_bigram": (1 / 5 + 0) / 2,
        "intrep_unigram": (2 / 4 + 0) / 2,
        "partnerrep_bigram": (0 + 1 / 5) / 2,
        "question": 1 / 2,
    }
    assert {column: table[column] for column in expected} == pytest.approx(expected)
    assert table_6([[(False, "Anyone there?")], []]) == {}


def test_the_defaults_know_rarity_and_meaning():
    lexicon = default_lexicon()
    assert lexicon.nidf["."] == lexicon.nidf["the"] == 0
    assert 0 < lexicon.nidf["don't"] < lexicon.nidf["coffee"] < lexicon.nidf["espresso"] < 1
    related = lexicon.meanings.related("Do you go get coffee often?")
    assert related["espresso"] > related["piano"] + 0.2


def test_a_corpus_and_glove_file_give_the_papers_nidf_and_sif(tmp_path):
    sentences = ["a a cat", "a dog", "a cat sat", "a bird"]
    vectors = {"a": [1, 1, 0], "cat": [2, 0, 1], "dog": [1, 3, 1], "house": [0, 1, 4]}
    (tmp_path / "corpus").write_text("\n".join(sentences))
    (tmp_path / "glove").write_text("".join(f"{w} {' '.join(map(str, v))}\n" for w, v in vectors.items()))
    lexicon = Lexicon(tmp_path / "corpus", tmp_path / "glove")
    assert lexicon.nidf == pytest.approx({"a": 0, "cat": log(2) / log(4), "dog": 1, "sat": 1, "bird": 1})

    shares = {"a": 0.5, "cat": 0.2, "dog": 0.1, "house": 0.1}

    def average(text):
        known = [word for word in text.split() if word in vectors]
        return np.mean([1e-4 / (1e-4 + shares[word]) * np.array(vectors[word]) for word in known], axis=0)

    first = np.linalg.svd([average(sentence) for sentence in sentences])[2][0]
    heard, said = (average(text) - first * (first @ average(text)) for text in ("a cat sat", "dog house"))
    heard /= np.linalg.norm(heard)
    table = table_6([[(False, "a cat sat"), (True, "dog house")]], lexicon)
    assert table["resp_rel"] == pytest.approx(heard @ said / np.linalg.norm(said))
    assert lexicon.meanings.related("a cat sat")["dog"] == pytest.approx(
        heard @ [1, 3, 1] / 11**0.5, abs=1e-6
    )


@pytest.mark.parametrize(
    "text",
    [
        "cat 1 2\n. 3 4\n",
        "\ufeffcat\t1\t2\r\n\r\n.\t3\t4 \r\n",
        "2 2\ncat 1 2\n. 3 4\n",
        "Cat 9 9\ncat 1 2\nCAT 8 8\n. 3 4\n. . . 7 7\n",
    ],
)
def test_glove_files_are_read_as_they_are_published(tmp_path, text):
    (tmp_path / "glove").write_text(text, encoding="utf-8")
    vectors = read_glove(tmp_path / "glove", {"cat", ".", "2"})
    assert {word: vector.tolist() for word, vector in vectors.items()} == {"cat": [1, 2], ".": [3, 4]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("cat 1 2\ndog 1\n", "line 2: expected a word and 2 numbers"),
        ("cat 1 nan\n", "line 1"),
        ("cat,1,2\n", "no word vectors"),
    ],
)
def test_a_bad_glove_file_is_reported(tmp_path, text, cause):
    (tmp_path / "glove").write_text(text)
    with pytest.raises(DataError, match=cause):
        read_glove(tmp_path / "glove", {"cat", "dog"})


def test_a_corpus_is_convai2_or_plain_lines(tmp_path):
    (tmp_path / "a").write_text("1 your persona: i sing.\n2 __SILENCE__\thi\n3 hello\tbye\n")
    (tmp_path / "b").write_text("1 more thing\n\nhello\nbye\n")
    assert read_corpus(tmp_path / "a") == ["hi", "hello", "bye"]
    assert [line.strip() for line in read_corpus(tmp_path / "b")] == ["1 more thing", "hello", "bye"]


def test_what_the_site_uses_needs_no_torch():
    code = (
        "import sys, bots.presets, bots.metrics; bots.metrics.table_6([[(False, 'hi'), (True, 'hello')]]);"
        "sys.exit('torch' in sys.modules or 'transformers' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
