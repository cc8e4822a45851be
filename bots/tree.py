"""Hypotheses as the branches of one sequence, over one key-value cache.

Each step appends one token for each hypothesis, and a mask shows it only its own ancestors. So the
prompt is stored once, nothing is reordered, and several conversations fit in one forward pass.
"""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import AttentionInterface, AttentionMaskInterface

ATTENTION = "evalsite_tree"
SPARE_STEPS = 8  # between two sweeps of the dead branches

Layers = dict[int, tuple[torch.Tensor, torch.Tensor]]  # keys and values, each (1, heads, slots, size)


class Tree:
    def __init__(self, layers: Layers, length: int, device: torch.device) -> None:
        """Start after the first `length` slots of `layers`, which are never written to."""
        self.layers = layers
        self.capacity = length
        self.visible = torch.ones(1, length, dtype=torch.bool, device=device)  # hypotheses by slots

    def grow(self, parents: Sequence[int], chain: bool = False) -> torch.Tensor:
        """Make room for a token after each parent, or for a chain of tokens. Returns their positions."""
        visible, count = self.visible[list(parents)], len(parents)
        if visible.shape[1] + count > self.capacity:
            alive = visible.any(0).nonzero()[:, 0]
            visible = visible[:, alive]
            self.capacity = len(alive) + (count if chain else max(count * SPARE_STEPS, 64))
            self.layers = {
                layer: (self._moved(keys, alive), self._moved(values, alive))
                for layer, (keys, values) in self.layers.items()
            }
        own = torch.ones(count, count, dtype=torch.bool, device=visible.device).tril()
        visible = torch.cat([visible, own if chain else own.triu()], 1)
        self.visible = visible[-1:] if chain else visible
        self._mask = torch.where(visible, 0.0, -torch.inf)
        self._masks: dict[int, torch.Tensor] = {}
        return visible.sum(1) - 1

    def attend(
        self, layer: int, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scale: float | None
    ) -> torch.Tensor:
        count, slots = self._mask.shape
        if layer not in self.layers:
            self.layers[layer] = self._room(key), self._room(value)
        keys, values = self.layers[layer]
        keys, values = keys[:, :, :slots], values[:, :, :slots]
        keys[:, :, -count:], values[:, :, -count:] = key, value
        # Query heads that share a key head go in as more rows of it, so that no key is copied.
        heads, group = query.shape[1], query.shape[1] // key.shape[1]
        if group not in self._masks:
            self._masks[group] = self._mask.repeat(group, 1).to(query.dtype)
        grouped = query.reshape(1, key.shape[1], group * count, -1)
        output = torch.nn.functional.scaled_dot_product_attention(
            grouped, keys, values, self._masks[group], scale=scale
        )
        return output.reshape(1, heads, count, -1).transpose(1, 2)

    def _room(self, like: torch.Tensor) -> torch.Tensor:
        return like.new_empty(1, like.shape[1], self.capacity, like.shape[3])

    def _moved(self, states: torch.Tensor, alive: torch.Tensor) -> torch.Tensor:
        moved = self._room(states)
        moved[:, :, : len(alive)] = states.index_select(2, alive)
        return moved


def _attention(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    trees: Sequence[tuple[Tree, int]] = (),
    **options: Any,
) -> tuple[torch.Tensor, None]:
    """`trees` says which tree each run of the sequence belongs to. Without it, this is plain attention."""
    if not trees:
        return AttentionInterface()["sdpa"](module, query, key, value, attention_mask, **options)
    if len(trees) == 1:
        return trees[0][0].attend(module.layer_idx, query, key, value, options.get("scaling")), None
    counts = [count for _, count in trees]
    runs = zip(trees, query.split(counts, 2), key.split(counts, 2), value.split(counts, 2), strict=True)
    outputs = [tree.attend(module.layer_idx, q, k, v, options.get("scaling")) for (tree, _), q, k, v in runs]
    return torch.cat(outputs, 1), None


AttentionInterface.register(ATTENTION, _attention)
AttentionMaskInterface.register(ATTENTION, AttentionMaskInterface()["sdpa"])


class Prompts:
    """The keys and values of recent prompts, so that a conversation's next turn reads only what is new."""

    def __init__(self, most_bytes: int = 2**29) -> None:
        self.most_bytes = most_bytes
        self.recent: dict[tuple[int, ...], Layers] = {}

    def longest(self, tokens: Sequence[int]) -> tuple[Layers, int]:
        def shared(other: Sequence[int]) -> int:
            pairs = enumerate(zip(tokens, other, strict=False))
            return next((at for at, (a, b) in pairs if a != b), min(len(tokens), len(other)))

        best = max(self.recent, key=shared, default=())
        layers, length = self.recent.get(best, {}), shared(best)
        if length == len(best):
            self.recent.pop(best, None)  # the new prompt holds all of it
        return layers, length

    def keep(self, tokens: Sequence[int], layers: Layers) -> None:
        self.recent[tuple(tokens)] = layers
        sizes = {key: sum(k.nbytes + v.nbytes for k, v in kept.values()) for key, kept in self.recent.items()}
        while sum(sizes.values()) > self.most_bytes:
            oldest = next(iter(sizes))
            del self.recent[oldest], sizes[oldest]
