"""The ranking models of Zhang et al. (2018). Each replies with an utterance from its training set."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, embedding_bag, normalize

from bots.convai2 import SILENCE
from bots.dialogue import Dialogue
from bots.training.conditioning import Z
from bots.training.corpus import replies
from bots.training.settings import Settings
from bots.training.vocabulary import START, UNKNOWN, Vocabulary
from bots.words import words

Exchange = tuple[str, str]  # a message and its reply
SHARPNESS = 10  # multiplies cosines before a softmax
NEIGHBOURS = 100
NEIGHBOUR_WEIGHT = 0.5


def last_message(dialogue: Dialogue) -> str:
    return next(iter(dialogue.said(own=False)[-1:]), "")


class RankingModel(nn.Module):
    def __init__(self, settings: Settings, vocabulary: Vocabulary, exchanges: Sequence[Exchange]) -> None:
        super().__init__()
        self.settings, self.vocabulary, self.exchanges = settings, vocabulary, exchanges
        counts = Counter(token for _, reply in exchanges for token in set(vocabulary.tokens(reply)))
        idf = [math.log((len(exchanges) + 2) / (counts[token] + 1)) for token in range(len(vocabulary))]
        idf[UNKNOWN] = 0
        self.register_buffer("idf", torch.tensor(idf), persistent=False)

    def persona(self, dialogue: Dialogue) -> tuple[str, ...]:
        dialogue = self.settings.visible(dialogue)
        return dialogue.persona + dialogue.partner_persona

    def score(self, dialogue: Dialogue, candidates: Sequence[str]) -> Tensor:
        """How well each candidate fits as the next reply."""
        raise NotImplementedError

    def score_exchanges(self, dialogue: Dialogue) -> Tensor:
        """How well the reply of each training exchange fits."""
        raise NotImplementedError

    @torch.no_grad()
    def reply(self, dialogue: Dialogue) -> str:
        """The best reply that nobody has yet said in this conversation."""
        said = {tuple(words(turn.text)) for turn in dialogue.turns}
        order = self.score_exchanges(dialogue).argsort(descending=True, stable=True).tolist()
        fresh = (index for index in order if tuple(words(self.exchanges[index][1])) not in said)
        return self.exchanges[next(fresh, order[0])][1]


class TfIdf(RankingModel):
    """Cosines between bags of words, the persona's words being added to the message's."""

    def _bag(self, text: str) -> dict[str, float]:
        counts = Counter(words(text) or [SILENCE])
        weights = {word: count * self._rarity.get(word, self._rarity[""]) for word, count in counts.items()}
        length = math.hypot(*weights.values())
        return {word: weight / length for word, weight in weights.items()}

    @cached_property
    def _rarity(self) -> dict[str, float]:
        idf = self.idf.tolist()
        return dict(zip(self.vocabulary.words, idf, strict=True)) | {"": max(idf)}

    @cached_property
    def _postings(self) -> dict[str, tuple[Tensor, Tensor]]:
        """For each word, the training messages that hold it and its weight in them."""
        postings: dict[str, dict[int, float]] = {}
        for index, (message, _) in enumerate(self.exchanges):
            for word, weight in self._bag(message).items():
                postings.setdefault(word, {})[index] = weight
        return {
            word: (torch.tensor([*held]), torch.tensor([*held.values()])) for word, held in postings.items()
        }

    def _query(self, dialogue: Dialogue) -> dict[str, float]:
        return self._bag(" ".join([last_message(dialogue), *self.persona(dialogue)]))

    def score(self, dialogue: Dialogue, candidates: Sequence[str]) -> Tensor:
        query, bags = self._query(dialogue), map(self._bag, candidates)
        return torch.tensor([sum(query.get(word, 0) * bag[word] for word in bag) for bag in bags])

    def score_exchanges(self, dialogue: Dialogue) -> Tensor:
        scores = torch.zeros(len(self.exchanges))
        for word, weight in self._query(dialogue).items():
            if word in self._postings:
                scores.index_add_(0, *self._postings[word], alpha=weight)
        return scores


class EmbeddingRanker(RankingModel):
    """StarSpace and the two memory networks: cosines between sums of learnt word vectors.

    StarSpace adds the whole persona to the query. The profile memory network adds its sentences by
    attention. The key-value network then adds the replies to the most similar training messages.
    """

    def __init__(self, settings: Settings, vocabulary: Vocabulary, exchanges: Sequence[Exchange]) -> None:
        super().__init__(settings, vocabulary, exchanges)
        self.embedding = nn.Embedding(len(vocabulary), settings.embedding)
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.dropout = nn.Dropout(settings.dropout)

    def _embed(self, texts: Sequence[str]) -> Tensor:
        bags = [self.vocabulary.tokens(text) or [START] for text in texts]
        tokens = self.idf.new_tensor([token for bag in bags for token in bag], dtype=torch.long)
        starts = tokens.new_tensor([0, *map(len, bags[:-1])]).cumsum(0)
        weights = self.dropout(self.idf[tokens])
        sums = embedding_bag(tokens, self.embedding.weight, starts, mode="sum", per_sample_weights=weights)
        return normalize(sums)

    def _queries(self, dialogues: Sequence[Dialogue]) -> Tensor:
        queries = self._embed([last_message(dialogue) for dialogue in dialogues])
        personas = [self.persona(dialogue) for dialogue in dialogues]
        if self.settings.model == "starspace":
            personas = [(" ".join(persona),) if persona else () for persona in personas]
        if not (lines := list(dict.fromkeys(line for persona in personas for line in persona))):
            return queries
        profile = self._embed(lines)
        owned = queries.new_tensor([[line in persona for line in lines] for persona in personas])
        attention = (queries @ profile.T - 1e4 * (1 - owned)).softmax(1) * owned
        return normalize(queries + normalize(attention @ profile))

    def forward(self, dialogues: Sequence[Dialogue], z: Sequence[Z]) -> tuple[Tensor, int]:
        """The summed loss of picking each reply from those of the batch, and the number of replies."""
        contexts, answers = zip(*(pair for dialogue in dialogues for pair in replies(dialogue)), strict=True)
        scores = self._queries(contexts) @ self._embed(answers).T * SHARPNESS
        right = torch.arange(len(answers), device=scores.device)
        # A dialogue's other replies fit its persona too, so they make no wrong answers.
        siblings = torch.block_diag(*(1 - torch.eye(len(one.said(own=True))) for one in dialogues))
        return cross_entropy(scores - 1e4 * siblings.to(scores), right, reduction="sum"), len(answers)

    @cached_property
    def _keys_and_values(self) -> list[Tensor]:
        return [self._embed(texts).detach() for texts in zip(*self.exchanges, strict=True)]

    def _query(self, dialogue: Dialogue) -> Tensor:
        query = self._queries([dialogue])[0]
        if self.settings.model != "key-value-memory":
            return query
        keys, values = self._keys_and_values
        nearest = (keys @ query).topk(min(NEIGHBOURS, len(keys)))
        return query + NEIGHBOUR_WEIGHT * (nearest.values * SHARPNESS).softmax(0) @ values[nearest.indices]

    def score(self, dialogue: Dialogue, candidates: Sequence[str]) -> Tensor:
        return self._embed(candidates) @ self._query(dialogue)

    def score_exchanges(self, dialogue: Dialogue) -> Tensor:
        return self._keys_and_values[1] @ self._query(dialogue)
