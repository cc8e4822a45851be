"""Fine-tuning of a Hugging Face causal model, with or without controls.

Only the top layers learn, so no gradient passes through the rest. At each position that predicts
a token of a reply, the controls' embeddings are projected and added to those layers' inputs.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad, softplus
from torch.nn.utils.rnn import pad_sequence

from bots.causal import CausalModel
from bots.dialogue import BotError, Dialogue
from bots.huggingface import HuggingFaceModel
from bots.loading import load_network
from bots.training.conditioning import ControlEmbeddings, Z
from bots.training.corpus import replies
from bots.training.settings import BUCKETS, Settings

MAX_TOKENS = 1024  # of one training sequence
# Replies that ask never show where not to stop, so a beam would still copy out a persona line and end.
# This share of the statements is therefore read under "always ask", and teaches only not to end there.
COUNTEREXAMPLES = 0.2
# Copying costs a beam almost nothing, so an end that is merely unlikely would still win.
MARGIN = 6  # how far below even its log-odds are pushed
GO_ON = -1
SHAPE_STEP = 32  # a kernel is built and kept for each shape, so with every length, memory would creep up


@dataclass
class _Sequence:
    tokens: list[int] = field(default_factory=list)
    steered: dict[int, Z] = field(default_factory=dict)  # by position
    targets: dict[int, int] = field(default_factory=dict)  # by position: the next token, or GO_ON


def _top_layers(network: nn.Module, count: int) -> nn.ModuleList:
    return max((part for part in network.modules() if isinstance(part, nn.ModuleList)), key=len)[-count:]


def _padded(rows: Tensor) -> Tensor:
    return pad(rows, (0, -rows.shape[-1] % SHAPE_STEP))


def _has_bfloat16(device: torch.device) -> bool:
    """In hardware, which halves a step's time; emulated, it would be slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class Steering(nn.Module):
    def __init__(self, settings: Settings, network: nn.Module) -> None:
        super().__init__()
        self.layers = list(_top_layers(network, settings.layers))  # a plain list: they are not saved here
        self.controls = ControlEmbeddings(settings.controls)
        shape = (len(self.layers), self.controls.width, network.config.get_text_config().hidden_size)
        self.projections = nn.Parameter(torch.zeros(shape))

    @contextmanager
    def applied(self, z: Sequence[Z]) -> Iterator[None]:
        """Steer the forward passes made inside. `z` has an entry for each position, row after row."""

        def shift(offset: Tensor, _layer: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
            hidden, *rest = inputs
            # Activations differ a hundredfold between models, so the offset is relative to them.
            size = hidden.detach().abs().mean(-1, keepdim=True)
            return hidden + size * offset.view_as(hidden).to(hidden.dtype), *rest

        with ExitStack() as hooks:
            if any(z):
                # Bounded, because the far-out end buckets would swamp a layer's input.
                offsets = self.controls(z).tanh() @ self.projections
                for layer, offset in zip(self.layers, offsets, strict=True):
                    hooks.enter_context(layer.register_forward_pre_hook(partial(shift, offset)))
            yield


class FineTuning(nn.Module):
    def __init__(self, settings: Settings, name: str) -> None:
        super().__init__()
        self.settings = settings
        self.network, self.tokenizer = load_network(name)
        if self.network.config.is_encoder_decoder:
            raise BotError(f"{name} is an encoder-decoder model; only causal models can be fine-tuned")
        self.format = HuggingFaceModel(self.network, self.tokenizer)
        self.room = min(MAX_TOKENS, self.format.context)
        # A question mark after a statement would end it no better.
        marks = (self.format.tokens(f"a{mark}")[-1] for mark in ("?", " ?"))
        self.endings = sorted({*self.format.end_tokens, *marks})
        self.steering = Steering(settings, self.network)
        self.network.requires_grad_(False)
        _top_layers(self.network, settings.layers).requires_grad_(True)

    def _sequences(self, dialogue: Dialogue, buckets: Iterator[Z]) -> Iterator[_Sequence]:
        """Replies share a sequence for as long as each prompt carries on from the reply before it."""
        sequence = _Sequence()
        for context, text in replies(self.settings.visible(dialogue)):
            reply = [*self.format.tokens(text)[: self.room // 4], self.format.end_tokens[0]]
            prompt = self.format.prompt(context, self.room - len(reply))
            if prompt[: len(sequence.tokens)] != sequence.tokens:
                yield sequence
                sequence = _Sequence()
            # The end token is only a target: a transcript goes on with a line break in its place.
            sequence.tokens, z = prompt + reply[:-1], next(buckets)
            places = range(len(prompt) - 1, len(sequence.tokens))
            if self.training and "question" in z and "?" not in text and torch.rand(()) < COUNTEREXAMPLES:
                z, targets = {**z, "question": BUCKETS["question"] - 1}, {places[-1]: GO_ON}
            else:
                targets = dict(zip(places, reply, strict=True))
            sequence.steered |= dict.fromkeys(places, z)
            sequence.targets |= targets
        yield sequence

    def forward(self, dialogues: Sequence[Dialogue], z: Sequence[Z]) -> tuple[Tensor, int]:
        """The summed loss of the own turns, and the number of their tokens."""
        buckets, device = iter(z), self.network.device
        rows = [row for dialogue in dialogues for row in self._sequences(dialogue, buckets)]
        tokens = pad_sequence([torch.tensor(row.tokens) for row in rows], batch_first=True).to(device)
        tokens = _padded(tokens)[:, : self.room]
        positions = range(tokens.shape[1])
        scored = [number * len(positions) + at for number, row in enumerate(rows) for at in row.targets]
        read = _padded(tokens.new_tensor(scored))
        targets = torch.tensor([target for row in rows for target in row.targets.values()], device=device)
        head = self.network.get_output_embeddings()
        with (
            self.steering.applied([row.steered.get(at, {}) for row in rows for at in positions]),
            head.register_forward_pre_hook(lambda _, inputs: inputs[0].flatten(0, 1)[read]),
            torch.autocast(device.type, torch.bfloat16, enabled=self.training and _has_bfloat16(device)),
        ):
            logits = self.network(input_ids=tokens, use_cache=False).logits[: len(scored)].float()
        unfinished = logits[targets == GO_ON]
        going_on = unfinished.index_fill(1, targets.new_tensor(self.endings), -torch.inf)
        stopping = softplus(unfinished[:, self.endings].logsumexp(1) - going_on.logsumexp(1) + MARGIN).sum()
        return cross_entropy(logits, targets, ignore_index=GO_ON, reduction="sum") + stopping, len(logits)


class SteeredModel(CausalModel):
    """A fine-tuned model as the decoder drives it."""

    def __init__(self, network: nn.Module, tokenizer: Any, settings: Settings, steering: Steering) -> None:
        super().__init__(network, tokenizer)
        self.settings, self.steering, self.trained_controls = settings, steering, settings.controls

    def prompt(self, dialogue: Dialogue, room: int) -> list[int]:
        return super().prompt(self.settings.visible(dialogue), room)

    @contextmanager
    def steered(self, settings: Sequence[Z | None]) -> Iterator[None]:
        with self.steering.applied([z or {} for z in settings]):
            yield


def load_steered(
    folder: Path, settings: Settings, weights: Mapping[str, Tensor], device: torch.device | str
) -> SteeredModel:
    network, tokenizer = load_network(str(folder))
    steering = Steering(settings, network)
    steering.load_state_dict(weights)
    return SteeredModel(network.to(device), tokenizer, settings, steering.to(device))
