"""How rare a word is and what it means, from the user's corpus and GloVe file or from defaults."""

import os
import random
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cache, cached_property
from importlib.metadata import distribution
from itertools import chain
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from bots import convai2
from bots.convai2 import DataError
from bots.words import fold, nidf_table, rarity, words

COMMON_WORDS = 50_000
SIF_SMOOTHING = 1e-4


class Meanings:
    """Sentence vectors by smooth inverse frequency, less their first component (Arora et al., 2017)."""

    def __init__(
        self, vectors: Mapping[str, np.ndarray], shares: Mapping[str, float], sentences: Sequence[str]
    ) -> None:
        self.rows = {word: row for row, word in enumerate(sorted(vectors))}
        self.vectors = np.array([vectors[word] for word in self.rows], np.float32)
        self.lengths = np.linalg.norm(self.vectors, axis=1).clip(1e-12)
        rarest = min(shares.values())
        self.weights = SIF_SMOOTHING / (SIF_SMOOTHING + np.array([shares.get(w, rarest) for w in self.rows]))
        averages = self._averages(list(map(words, sentences)))
        self.common = np.linalg.eigh(averages.T @ averages).eigenvectors[:, -1]

    def _averages(self, sentences: Sequence[Sequence[str]]) -> np.ndarray:
        known = [[self.rows[word] for word in sentence if word in self.rows] for sentence in sentences]
        sizes, rows = np.array([len(one) for one in known]), np.fromiter(chain.from_iterable(known), int)
        used, columns = np.unique(rows, return_inverse=True)
        shares = self.weights[rows] / sizes.repeat(sizes)
        mixture = csr_array((shares, columns, np.r_[0, sizes.cumsum()]), (len(known), len(used)))
        return mixture @ self.vectors[used]

    def directions(self, sentences: Sequence[Sequence[str]]) -> np.ndarray:
        """The vector of each list of words at length 1, or zero if none of them has a vector."""
        vectors = self._averages(sentences)
        vectors -= np.outer(np.einsum("ij,j", vectors, self.common), self.common)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)

    def related(self, text: str) -> dict[str, float]:
        """Each word's cosine with the sentence."""
        direction = self.directions([words(text)])[0].astype(np.float32)
        # Not `@`: BLAS threads would spin on after it and slow the model's.
        cosines = np.einsum("ij,j", self.vectors, direction) / self.lengths
        return dict(zip(self.rows, cosines.tolist(), strict=True))


class Lexicon:
    """Each part is built when it is first needed."""

    def __init__(self, corpus: Path | str | None = None, glove: Path | str | None = None) -> None:
        self.utterances = read_corpus(corpus) if corpus else []
        self.glove = glove

    def prepare(self) -> None:
        _ = self.nidf, self.meanings

    @cached_property
    def nidf(self) -> dict[str, float]:
        table = nidf_table(self.utterances) if self.utterances else rarity(english_shares())
        return dict(sorted(table.items()))

    @cached_property
    def meanings(self) -> Meanings:
        if sentences := self.utterances:
            counts = Counter(word for sentence in sentences for word in words(sentence))
            total = counts.total()
            shares = {word: count / total for word, count in counts.items()}
        else:
            shares = english_shares()
            drawn = random.Random(0).choices(list(shares), list(shares.values()), k=50_000)
            sentences = [" ".join(drawn[start : start + 10]) for start in range(0, len(drawn), 10)]
        wanted = shares.keys() | english_shares().keys()
        vectors = read_glove(self.glove, wanted) if self.glove else packaged_vectors(list(wanted))
        return Meanings(vectors, shares, sentences)


@cache
def default_lexicon() -> Lexicon:
    return Lexicon(os.environ.get("EVALSITE_CORPUS"), os.environ.get("EVALSITE_GLOVE"))


@cache
def english_shares() -> dict[str, float]:
    import wordfreq

    frequencies = wordfreq.get_frequency_dict("en")
    shares = {w: frequencies[w] for w in wordfreq.top_n_list("en", COMMON_WORDS) if words(w) == [w]}
    # wordfreq leaves out punctuation, which in a chat is as common as any word.
    return shares | dict.fromkeys(".,?!", max(shares.values()))


def packaged_vectors(vocabulary: Sequence[str]) -> dict[str, np.ndarray]:
    """WordLlama's vectors, read from its files because importing it reconfigures logging."""
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    folder = Path(str(distribution("wordllama").locate_file("wordllama")))
    table = load_file(folder / "weights/l2_supercat_256.safetensors")["embedding.weight"].astype(np.float32)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizers/l2_supercat_tokenizer_config.json"))
    spellings = tokenizer.encode_batch_fast(vocabulary, add_special_tokens=False)
    return {word: table[tokens.ids].sum(0) for word, tokens in zip(vocabulary, spellings, strict=True)}


def read_corpus(path: Path | str) -> list[str]:
    """The utterances of a ConvAI2 file, or of a file with one on each line."""
    lines = [line for line in convai2.read_lines(path) if line.strip()]
    if not lines:
        raise DataError(f"{path} holds no text")
    if sum(bool(convai2.NUMBERED.match(line.lstrip())) for line in lines) <= len(lines) / 2:
        return lines
    turns = [turn for dialogue in convai2.read(path) for turn in dialogue.turns]
    if not turns:
        raise DataError(f"{path} holds personas but no messages")
    return [text for turn in turns for text in (turn.message, turn.reply) if text]


def read_glove(path: Path | str, wanted: Collection[str]) -> dict[str, np.ndarray]:
    """The wanted words' vectors. A word's lower-case entry is preferred to its others."""
    vectors: dict[str, np.ndarray] = {}
    size = 0
    for position, line in enumerate(convai2.read_lines(path), 1):
        entry, *rest = line.split(maxsplit=1) or [""]
        word = fold(entry)
        if word not in wanted or (word in vectors and entry != word):
            continue
        fields = "".join(rest).split()
        # Skip word2vec's "count size" header, and GloVe's few entries that hold a space, such as ". . ."
        if (not size and len(fields) == 1 and entry.isdigit()) or (word in vectors and len(fields) > size):
            continue
        size = size or len(fields)
        try:
            vector = np.array(fields, np.float32)
        except ValueError:
            vector = np.array([])
        if not size or len(vector) != size or not np.isfinite(vector).all():
            expected = f"{size} numbers" if vectors else "its numbers"
            raise DataError(f"{path}, line {position}: expected a word and {expected}, separated by spaces")
        vectors[word] = vector
    if not vectors:
        raise DataError(f"{path} holds no word vectors: each line is a word and its numbers, with spaces")
    return vectors
