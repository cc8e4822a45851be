"""Conditional training (See et al. 2019, sections 5.1, 6.2 and 6.4): buckets and their embeddings."""

import random
from bisect import bisect
from collections.abc import Mapping, Sequence
from statistics import fmean

import torch
from torch import Tensor, nn

from bots.dialogue import BotError, Dialogue
from bots.training.settings import BUCKETS
from bots.words import nidf_table, words

Z = Mapping[str, int]
WIDTH = 10
# Each control is hidden from this share of the examples, so one model also answers with it unset.
UNSET = 0.2


class Buckets:
    """Sorts replies into each control's buckets, by the statistics of a training corpus."""

    def __init__(self, controls: Sequence[str], dialogues: Sequence[Dialogue]) -> None:
        self.controls = controls
        replies = [reply for dialogue in dialogues for reply in dialogue.said(own=True)]
        if "question" in controls:
            rate = fmean("?" in reply for reply in replies)
            if rate in (0, 1):
                raise BotError("the question control needs replies both with and without a question mark")
            # Bucket i holds i/10 questions. The sizes are equal, except that the surplus of the
            # commoner kind goes to the end bucket that holds nothing else.
            shares = [min(rate, 1 - rate) * i / 55 for i in range(10)]
            self.weights = {
                True: [*shares, rate - sum(shares)],
                False: [1 - rate - sum(shares), *reversed(shares)],
            }
        if "specificity" in controls:
            self.nidf = nidf_table(turn.text for dialogue in dialogues for turn in dialogue.turns)
            ordered = sorted(map(self._specificity, replies))
            self.edges = [ordered[len(ordered) * i // 10] for i in range(1, 10)]

    def _specificity(self, reply: str) -> float:
        return fmean([self.nidf[word] for word in words(reply) if word in self.nidf] or [1])

    def bucket(self, control: str, reply: str, rng: random.Random) -> int:
        if control == "question":
            return rng.choices(range(11), self.weights["?" in reply])[0]
        return bisect(self.edges, self._specificity(reply))

    def draw(self, dialogues: Sequence[Dialogue], rng: random.Random) -> list[Z]:
        """The buckets of every reply, in order."""
        return [
            {control: self.bucket(control, reply, rng) for control in self.controls if rng.random() >= UNSET}
            for dialogue in dialogues
            for reply in dialogue.said(own=True)
        ]


class ControlEmbeddings(nn.Module):
    """One vector of 10 numbers for each bucket of each control; zeros for a control that is unset."""

    def __init__(self, controls: Sequence[str]) -> None:
        super().__init__()
        self.tables = nn.ModuleDict()
        self.width = WIDTH * len(controls)
        self.register_buffer("nothing", torch.empty(0), persistent=False)
        for control in controls:
            count = BUCKETS[control]
            table = self.tables[control] = nn.Embedding(count + 1, WIDTH, padding_idx=count)
            # Buckets are ordered. Starting them along a line lets each learn from the others' examples.
            # The line is in log-odds, so "never ask" and "always ask" lie far out, where a beam obeys.
            margin = 0 if control == "question" else 0.05
            places = torch.linspace(margin, 1 - margin, count).logit(eps=1e-3) / 2
            with torch.no_grad():
                table.weight.mul_(0.05)
                table.weight[:count, :2] += places[:, None]

    def forward(self, z: Sequence[Z]) -> Tensor:
        joined = [self.nothing.new_empty(len(z), 0)]
        for control, table in self.tables.items():
            buckets = [setting.get(control, table.padding_idx) for setting in z]
            joined.append(table(torch.tensor(buckets, device=self.nothing.device)))
        return torch.cat(joined, dim=1)
