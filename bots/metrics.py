"""The automatic metrics of See et al. (2019): their Table 6, averaged over replies."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import pairwise
from statistics import fmean

import numpy as np

from bots.lexicon import Lexicon, default_lexicon
from bots.words import STOPWORDS, bigrams, words

COLUMNS = {
    "extrep_bigram": "External bigram repetition",
    "extrep_unigram": "External unigram repetition",
    "intrep_bigram": "Internal bigram repetition",
    "intrep_unigram": "Internal unigram repetition",
    "partnerrep_bigram": "Partner bigram repetition",
    "nidf": "Specificity (NIDF)",
    "resp_rel": "Response-relatedness (cosine)",
    "question": "Has a question mark",
}


def table_6(
    conversations: Iterable[Sequence[tuple[bool, str]]], lexicon: Lexicon | None = None
) -> dict[str, float]:
    """The mean of each of `COLUMNS` over one party's messages, or {} if there are none.

    A message is (whether the measured party said it, its text).
    """
    totals, count = np.zeros(len(COLUMNS)), 0
    for conversation in conversations:
        if rows := list(per_reply(conversation, lexicon or default_lexicon())):
            totals, count = totals + np.sum(rows, axis=0), count + len(rows)
    return dict(zip(COLUMNS, (totals / count).tolist(), strict=True)) if count else {}


def per_reply(conversation: Sequence[tuple[bool, str]], lexicon: Lexicon) -> Iterator[tuple[float, ...]]:
    """The `COLUMNS` of each of the measured party's messages."""
    if not (messages := [words(text) for _, text in conversation]):
        return
    directions, nidf = lexicon.meanings.directions(messages), lexicon.nidf
    own_words: set[str] = set()
    own_pairs: set[tuple[str, str]] = set()
    heard_pairs: set[tuple[str, str]] = set()
    last_heard = np.zeros_like(directions[0])
    for (own, _), tokens, direction in zip(conversation, messages, directions, strict=True):
        pairs = list(pairwise(tokens))
        if not own:
            heard_pairs.update(pairs)
            last_heard = direction
            continue
        content = [word for word in tokens if word not in STOPWORDS]
        yield (
            _share_among(pairs, own_pairs),
            _share_among(content, own_words),
            _share_repeated(pairs),
            _share_repeated(content),
            _share_among(pairs, heard_pairs),
            fmean([nidf[word] for word in tokens if word in nidf] or [1]),
            direction @ last_heard,
            "?" in tokens,
        )
        own_words.update(tokens)
        own_pairs.update(pairs)


def repeated_bigrams(reply: str, history: Iterable[str]) -> float:
    return _share_among(list(pairwise(words(reply))), bigrams(map(words, history)))


def show(column: str, value: float) -> str:
    return f"{value:.4f}" if column in ("nidf", "resp_rel") else f"{value:.2%}"


def _share_among(items: Sequence[Hashable], seen: set) -> float:
    return sum(map(seen.__contains__, items)) / len(items) if items else 0.0


def _share_repeated(items: Sequence[Hashable]) -> float:
    return 1 - len(set(items)) / len(items) if items else 0.0
