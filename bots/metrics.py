"""The automatic metrics of See et al. (2019): their Table 6, averaged over replies."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import pairwise
from statistics import fmean

from bots.dialogue import Dialogue, Turn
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
    rows = []
    for conversation in conversations:
        turns = tuple(Turn(*message) for message in conversation)
        rows += [measure(Dialogue(turns[:at]), text, lexicon) for at, (own, text) in enumerate(turns) if own]
    return {column: fmean(row[column] for row in rows) for column in COLUMNS} if rows else {}


def measure(dialogue: Dialogue, reply: str, lexicon: Lexicon | None = None) -> dict[str, float]:
    lexicon = lexicon or default_lexicon()
    said, heard = dialogue.said(own=True), dialogue.said(own=False)
    tokens = words(reply)
    pairs = list(pairwise(tokens))
    content = [word for word in tokens if word not in STOPWORDS]
    rarities = [lexicon.nidf[word] for word in tokens if word in lexicon.nidf]
    direction = lexicon.meanings.direction
    return {
        "extrep_bigram": repeated_bigrams(reply, said),
        "extrep_unigram": _share_among(content, set(words(" ".join(said)))),
        "intrep_bigram": _share_repeated(pairs),
        "intrep_unigram": _share_repeated(content),
        "partnerrep_bigram": repeated_bigrams(reply, heard),
        "nidf": fmean(rarities) if rarities else 1.0,
        "resp_rel": float(direction(reply) @ direction(heard[-1])) if heard else 0.0,
        "question": float("?" in tokens),
    }


def repeated_bigrams(reply: str, history: Iterable[str]) -> float:
    return _share_among(list(pairwise(words(reply))), bigrams(map(words, history)))


def show(column: str, value: float) -> str:
    return f"{value:.4f}" if column in ("nidf", "resp_rel") else f"{value:.2%}"


def _share_among(items: Sequence[Hashable], seen: set) -> float:
    return sum(item in seen for item in items) / len(items) if items else 0.0


def _share_repeated(items: Sequence[Hashable]) -> float:
    return 1 - len(set(items)) / len(items) if items else 0.0
