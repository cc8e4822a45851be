"""The LSTM sequence-to-sequence model, and the generative profile memory network.

They differ in what the decoder attends over. The first prepends the persona to the history and
attends over the encoder's states; the second encodes the history alone and attends over the
persona's sentences (Zhang et al. 2018).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from bots.dialogue import Dialogue, Turn
from bots.training.conditioning import ControlEmbeddings, Z
from bots.training.settings import Settings
from bots.training.vocabulary import END, OWN, PARTNER, PARTNER_PERSONA, PERSONA, SPECIALS, START, Vocabulary

State = tuple[Tensor, Tensor]
MAX_HISTORY = 100  # turns
EMBEDDING_SD = 0.1


class Memory(NamedTuple):
    """What the decoder attends over, for each reply."""

    vectors: Tensor  # (replies, slots, embedding)
    visible: Tensor  # (replies, 1, slots)


class Gate(nn.Module):
    """Shifts the next word by the product of the controls and the decoder's state.

    "Ask nothing" must lower "do" at a sentence's start and not after "i". Through the LSTM's input
    alone, a trained decoder takes many epochs to learn that.
    """

    def __init__(self, hidden: int, controls: int, width: int) -> None:
        super().__init__()
        self.state, self.controls = nn.Linear(hidden, hidden), nn.Linear(controls, hidden, bias=False)
        self.shift = nn.Linear(hidden, width, bias=False)
        nn.init.zeros_(self.shift.weight)

    def forward(self, states: Tensor, controls: Tensor) -> Tensor:
        return self.shift(self.state(states) * self.controls(controls))


class Seq2Seq(nn.Module):
    end_tokens = (END,)

    def __init__(self, settings: Settings, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.settings, self.vocabulary = settings, vocabulary
        self.trained_controls = settings.controls
        self.has_profile_memory = settings.model == "generative-memory"
        width, hidden, layers = settings.embedding, settings.hidden, settings.layers
        self.embedding = nn.Embedding(len(vocabulary), width)
        nn.init.normal_(self.embedding.weight, std=EMBEDDING_SD)
        self.controls = ControlEmbeddings(settings.controls)
        self.encoder = nn.LSTM(width, hidden, layers, batch_first=True)
        self.bridge = nn.Linear(hidden, layers * hidden)
        self.decoder = nn.LSTM(width + self.controls.width, hidden, layers, batch_first=True)
        self.query = nn.Linear(hidden, width, bias=False)
        self.key = None if self.has_profile_memory else nn.Linear(hidden, width, bias=False)
        self.merge = nn.Linear(hidden + width, width)
        self.gate = Gate(hidden, self.controls.width, width) if settings.controls else None
        # Controls start with no effect, so adding them does not upset a trained model.
        nn.init.zeros_(self.decoder.weight_ih_l0[:, width:])
        self.bias = nn.Parameter(torch.zeros(len(vocabulary)))
        self.dropout = nn.Dropout(settings.dropout)

    def _pad(self, rows: Sequence[Sequence[int]], filler: int = END) -> Tensor:
        width = max(map(len, rows))
        return torch.tensor([[*row, *[filler] * (width - len(row))] for row in rows], device=self.bias.device)

    def _embed(self, tokens: Tensor) -> Tensor:
        # The table is also the output layer, which needs smaller numbers than an LSTM's input does.
        return self.dropout(self.embedding(tokens)) / EMBEDDING_SD

    def _persona(self, dialogue: Dialogue) -> list[list[int]]:
        dialogue = self.settings.visible(dialogue)
        marked = ((PERSONA, dialogue.persona), (PARTNER_PERSONA, dialogue.partner_persona))
        return [[START], *([mark, *self.tokens(line)] for mark, lines in marked for line in lines)]

    def _profile(self, dialogue: Dialogue) -> Tensor:
        """Each persona sentence as a weighted sum of its words, the rare ones counting most."""
        tokens = self._pad(self._persona(dialogue))
        # Tokens are in order of frequency, so Zipf's law gives the count, as in Zhang et al.
        weights = (tokens != END) / (1 + torch.log1p(1e6 * (tokens + 1.0) ** -1.07))
        return (self._embed(tokens) * weights[..., None]).sum(1)

    def encode(self, dialogues: Sequence[Dialogue]) -> tuple[Memory, State]:
        """The memory and the decoder's first state for every own turn.

        The encoder reads left to right, so one pass over a dialogue serves all of its replies.
        """
        rows, places = [], []
        for index, dialogue in enumerate(dialogues):
            row = [] if self.has_profile_memory else [t for line in self._persona(dialogue) for t in line]
            for turn in dialogue.turns:
                if turn.own:
                    places.append((index, len(row)))
                row += [OWN if turn.own else PARTNER, *self.tokens(turn.text)]
            rows.append(row)
        owners, last = self._pad(places).T
        embedded = self._embed(self._pad(rows))
        states, _ = self.encoder(embedded)
        cell = self.bridge(states[owners, last]).unflatten(1, (self.settings.layers, -1))
        cell = cell.transpose(0, 1).contiguous()
        if self.key:
            # With its word beside each state, the decoder learns to use the persona from little data.
            vectors = self.key(states) + embedded
        else:
            profiles = [self._profile(dialogue) for dialogue in dialogues]
            vectors = pad_sequence(profiles, batch_first=True)
            last = owners.new_tensor([len(profile) - 1 for profile in profiles])[owners]
        visible = torch.arange(vectors.shape[1], device=last.device) <= last[:, None, None]
        return Memory(vectors.index_select(0, owners), visible), (cell.tanh(), cell)

    def decode(self, tokens: Tensor, z: Tensor, memory: Memory, state: State) -> tuple[Tensor, State]:
        controls = z[:, None].expand(*tokens.shape, -1)
        outputs, state = self.decoder(torch.cat([self._embed(tokens), controls], 2), state)
        # The hypotheses of a beam share one memory, which they query as a single long row.
        queries = self.query(outputs).reshape(len(memory.vectors), -1, self.query.out_features)
        fits = queries @ memory.vectors.mT / queries.shape[2] ** 0.5
        context = fits.masked_fill(~memory.visible, -torch.inf).softmax(2) @ memory.vectors
        # No tanh: it saturates on the common words, and the persona then goes unlearnt.
        merged = self.merge(self.dropout(torch.cat([outputs, context.view(*tokens.shape, -1)], 2)))
        return merged + self.gate(outputs, controls) if self.gate else merged, state

    def logits(self, features: Tensor) -> Tensor:
        return functional.linear(features, self.embedding.weight, self.bias)

    def forward(self, dialogues: Sequence[Dialogue], z: Sequence[Z]) -> tuple[Tensor, int]:
        """The summed loss of the own turns, and the number of their tokens."""
        replies = [self.tokens(reply) for dialogue in dialogues for reply in dialogue.said(own=True)]
        inputs = self._pad([[START, *reply] for reply in replies])
        targets = self._pad([[*reply, END] for reply in replies], filler=-1)
        features, _ = self.decode(inputs, self.controls(z), *self.encode(dialogues))
        real = targets >= 0
        loss = functional.cross_entropy(self.logits(features[real]), targets[real], reduction="sum")
        return loss, int(real.sum())

    @cached_property
    def pieces(self) -> list[str]:
        return [""] * len(SPECIALS) + [f" {word}" for word in self.vocabulary.words[len(SPECIALS) :]]

    def tokens(self, text: str) -> list[int]:
        return self.vocabulary.tokens(text)

    def text(self, tokens: Sequence[int]) -> str:
        return "".join(self.pieces[token] for token in tokens).strip()

    def start(self, dialogue: Dialogue, z: Z, max_tokens: int) -> "_Hypotheses":
        turns = (*dialogue.turns[-MAX_HISTORY:], Turn(own=True, text=""))
        memory, (hidden, cell) = self.encode(
            [Dialogue(turns, dialogue.persona, "", dialogue.partner_persona)]
        )
        memory = Memory(memory.vectors[-1:], memory.visible[-1:])
        return _Hypotheses(self, self.controls([z]), memory, (hidden[:, -1:], cell[:, -1:]))


@dataclass
class _Hypotheses:
    model: Seq2Seq
    z: Tensor
    memory: Memory
    state: State

    def first(self) -> Tensor:
        return self.extend([0], [START])

    def extend(self, parents: Sequence[int], tokens: Sequence[int]) -> Tensor:
        rows, inputs = torch.tensor([parents, tokens], device=self.z.device)
        state = (self.state[0].index_select(1, rows), self.state[1].index_select(1, rows))
        features, self.state = self.model.decode(inputs[:, None], self.z, self.memory, state)
        logits = self.model.logits(features[:, 0])
        logits[:, END + 1 : len(SPECIALS)] = -torch.inf
        return logits
