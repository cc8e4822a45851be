"""Hugging Face causal language models."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

import torch

from bots.dialogue import Dialogue, Hypotheses
from bots.huggingface import Batch, HuggingFaceModel
from bots.packing import pack
from bots.tree import ATTENTION, Prompts, Tree

Z = Mapping[str, int]
PROMPT_CHUNK = 512  # tokens read in one pass, which bounds its mask


class Branches:
    """Hypotheses in a `Tree`."""

    def __init__(self, model: "CausalModel", prompt: Sequence[int], z: Z) -> None:
        self.model, self.z = model, z
        # The last token is steered by `z`, so it is never taken from an earlier prompt.
        layers, read = model.prompts.longest(prompt[:-1])
        self.tree = Tree(layers, read, model.network.device)
        for start in range(read, len(prompt), PROMPT_CHUNK):
            chunk = prompt[start : start + PROMPT_CHUNK]
            settings = [z if at == len(prompt) - 1 else None for at in range(start, start + len(chunk))]
            positions = self.tree.grow([0] * len(chunk), chain=True)
            self.logits = model.forward([(self.tree, len(chunk))], chunk, positions, settings, keep=1)
        model.prompts.keep(prompt[:-1], self.tree.layers)

    def first(self) -> torch.Tensor:
        return self.logits

    def extend(self, parents: Sequence[int], tokens: Sequence[int]) -> torch.Tensor:
        return self.model.extend_together([(self, parents, tokens)])[0]


class CausalModel(HuggingFaceModel):
    def __init__(self, network: Any, tokenizer: Any) -> None:
        super().__init__(network, tokenizer)
        self.prompts = Prompts()
        pack(network)

    @contextmanager
    def steered(self, settings: list[Z | None]) -> Iterator[None]:
        """Wraps each forward pass, for a subclass with conditional training.

        `settings` has an entry for each position: `z` where a reply token is predicted, else None.
        """
        yield

    @cached_property
    def end_tokens(self) -> list[int]:
        ends = super().end_tokens
        if self.tokenizer.chat_template:
            return ends
        return ends + [
            token for token, piece in enumerate(self.pieces) if "\n" in piece
        ]  # a transcript's line

    @cached_property
    def tree_reach(self) -> float:
        """The longest sequence that a tree computes as the network would; 0 if it computes none so."""
        network, config = self.network, self.config
        if (
            network.config._attn_implementation not in ("sdpa", ATTENTION)
            or not network.is_backend_compatible()
        ):
            return 0
        network.set_attn_implementation(ATTENTION)
        if set(getattr(config, "layer_types", None) or ()) - {"full_attention", "sliding_attention"}:
            return 0
        # Some networks drop the trees on the way to their attention, or place tokens by other means.
        try:
            branches = Branches(self, [5, 6], {})
            branches.extend([0, 0], [7, 8])
            found = branches.extend([1, 0], [9, 10])[1].float()
        except (AttributeError, IndexError, RuntimeError, TypeError, ValueError):
            return 0
        with self.steered([None, {}, {}, {}]):
            expected = network(input_ids=self.tensor([[5, 6, 7, 10]])).logits[0, -1].float()
        tolerance = 1e-4 if network.dtype == torch.float32 else 0.03
        if not (found - expected).norm() <= tolerance * expected.norm():
            return 0
        return getattr(config, "sliding_window", None) or math.inf

    def start(self, dialogue: Dialogue, z: Z, max_tokens: int) -> Hypotheses:
        prompt = self.prompt(dialogue, self.context - max_tokens)
        if len(prompt) + max_tokens <= self.tree_reach:
            return Branches(self, prompt, z)
        return Batch(self, prompt, partial(self._forward_batch, z))

    def extend_together(
        self, moves: Sequence[tuple[Any, Sequence[int], Sequence[int]]]
    ) -> list[torch.Tensor]:
        """Extend several conversations' hypotheses, each given with its parents and tokens."""
        if not all(isinstance(hypotheses, Branches) for hypotheses, _, _ in moves):
            return [hypotheses.extend(parents, tokens) for hypotheses, parents, tokens in moves]
        trees = [(branches.tree, len(tokens)) for branches, _, tokens in moves]
        positions = torch.cat([branches.tree.grow(parents) for branches, parents, _ in moves])
        settings = [branches.z for branches, _, tokens in moves for _ in tokens]
        logits = self.forward(
            trees, [token for _, _, tokens in moves for token in tokens], positions, settings
        )
        return list(logits.split([count for _, count in trees]))

    def forward(
        self,
        trees: list[tuple[Tree, int]],
        tokens: Sequence[int],
        positions: torch.Tensor,
        settings: list[Z | None],
        keep: int = 0,
    ) -> torch.Tensor:
        with self.steered(settings):
            return self.network(
                input_ids=self.tensor([tokens]),
                position_ids=positions[None],
                attention_mask=positions.new_zeros(1, 1, 1, 1),  # unread; saves the network making one
                use_cache=False,
                logits_to_keep=keep,
                trees=trees,
            ).logits[0]

    def _forward_batch(self, z: Z, tokens: torch.Tensor, **cache: Any) -> Any:
        with self.steered([*[None] * (tokens.shape[1] - 1), z]):
            return self.network(input_ids=tokens, use_cache=True, **cache)
