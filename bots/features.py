"""The decoding features of See et al. (2019): their Table 4 and section 6."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import ClassVar

from bots.dialogue import Dialogue
from bots.lexicon import Lexicon
from bots.words import QUESTION_WORDS, STOPWORDS, bigrams, words

FEATURES: dict[str, type["Feature"]] = {}


class Feature:
    """A value for each word, which the decoder multiplies by the feature's weight.

    A subclass with a `name` is available under that name. One is made for each reply.
    """

    name: ClassVar[str]
    fixed: ClassVar[bool] = False  # the values ignore the reply so far, so they are read only once
    # Under a negative weight, the value of the words that a fixed feature leaves out.
    worst: ClassVar[float] = 0.0

    def __init_subclass__(cls) -> None:
        if name := vars(cls).get("name"):
            FEATURES[name] = cls

    def __init__(self, dialogue: Dialogue, lexicon: Lexicon) -> None:
        self.dialogue, self.lexicon = dialogue, lexicon

    def values(self, earlier: Sequence[str]) -> Mapping[str, float]:
        """The value of each lower-case word if it follows `earlier`. A word left out has the value 0."""
        raise NotImplementedError


class ExternalBigram(Feature):
    name = "extrep_bigram"
    own = True

    def __init__(self, dialogue: Dialogue, lexicon: Lexicon) -> None:
        super().__init__(dialogue, lexicon)
        self.followers: dict[str, dict[str, float]] = defaultdict(dict)
        for first, second in bigrams(map(words, dialogue.said(own=self.own))):
            self.followers[first][second] = 1

    def values(self, earlier: Sequence[str]) -> Mapping[str, float]:
        return self.followers.get(earlier[-1], {}) if earlier else {}


class PartnerBigram(ExternalBigram):
    name = "partnerrep_bigram"
    own = False


class InternalBigram(Feature):
    name = "intrep_bigram"

    def values(self, earlier: Sequence[str]) -> Mapping[str, float]:
        return {second: 1 for first, second in pairwise(earlier) if first == earlier[-1]}


class ExternalUnigram(Feature):
    name = "extrep_unigram"
    fixed = True

    def values(self, earlier: Sequence[str]) -> Mapping[str, float]:
        return dict.fromkeys(set(words(" ".join(self.dialogue.said(own=True)))) - STOPWORDS, 1)


class InternalUnigram(Feature):
    name = "intrep_unigram"

    def values(self, earlier: Sequence[str]) -> Mapping[str, float]:
        return dict.fromkeys(set(earlier) - STOPWORDS, 1)


class Specificity(Feature):
    name = "nidf"
    fixed = True
    worst = 1.0  # or a subword model would make up words, since they cost nothing

    def values(self, earlier: Sequence[str]) -> Mapping[str, float]:
        return self.lexicon.nidf


class ResponseRelatedness(Feature):
    name = "resp_rel"
    fixed = True

    def values(self, earlier: Sequence[str]) -> Mapping[str, float]:
        heard = self.dialogue.said(own=False)
        return self.lexicon.meanings.related(heard[-1]) if heard else {}


class QuestionWord(Feature):
    name = "question_word"
    fixed = True

    def values(self, earlier: Sequence[str]) -> Mapping[str, float]:
        return dict.fromkeys(QUESTION_WORDS, 1)
