"""What all Hugging Face models share, and the encoder-decoder ones."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

import torch

from bots.dialogue import BotError, Dialogue, Hypotheses
from bots.prompts import prompt_tokens

CACHE_NAMES = ("cache", "past_key_values", "cache_params")


class HuggingFaceModel:
    trained_controls: Collection[str] = ()

    def __init__(self, network: Any, tokenizer: Any) -> None:
        self.network, self.tokenizer = network.eval(), tokenizer
        self.config = network.config.get_text_config(decoder=True)
        limits = [getattr(self.config, "max_position_embeddings", None), tokenizer.model_max_length]
        self.context = min(limit for limit in limits if limit and limit > 0)

    @cached_property
    def pieces(self) -> list[str]:
        # Decoded after another token, because some tokenizers drop a first token's leading space.
        anchor = self.tokens("a")[-1]
        size = self.network.get_output_embeddings().weight.shape[0]
        pairs = [[anchor, token] for token in range(min(size, len(self.tokenizer)))]
        texts = self.tokenizer.batch_decode(pairs, clean_up_tokenization_spaces=False)
        start = len(self.text([anchor]))
        added = self.tokenizer.added_tokens_decoder
        special = {*self.tokenizer.all_special_ids, *(token for token in added if added[token].special)}
        pieces = ["" if token in special else text[start:] for token, text in enumerate(texts)]
        return pieces + [""] * (size - len(pieces))

    @cached_property
    def end_tokens(self) -> list[int]:
        listed = self.network.generation_config.eos_token_id
        ends = [self.tokenizer.eos_token_id, *(listed if isinstance(listed, list) else [listed])]
        return [token for token in dict.fromkeys(ends) if token is not None]

    def text(self, tokens: Sequence[int]) -> str:
        return self.tokenizer.decode(list(tokens), clean_up_tokenization_spaces=False)

    def tokens(self, text: str) -> list[int]:
        """The tokens of `text` as a reply, without the end token."""
        follows_a_colon = not (self.tokenizer.chat_template or self.network.config.is_encoder_decoder)
        return self.tokenizer(" " * follows_a_colon + text, add_special_tokens=False).input_ids

    def prompt(self, dialogue: Dialogue, room: int) -> list[int]:
        return prompt_tokens(self.tokenizer, dialogue, room)

    def tensor(self, values: Any) -> torch.Tensor:
        return torch.tensor(values, device=self.network.device)


class Batch:
    """Hypotheses as the rows of a batch, whose cache is reordered at each step. Any model can do this."""

    def __init__(self, model: HuggingFaceModel, first: Sequence[int], forward: Callable[..., Any]) -> None:
        self.model, self.forward = model, forward
        self.output = forward(model.tensor([first]))

    def first(self) -> torch.Tensor:
        return self.output.logits[:, -1]

    def extend(self, parents: Sequence[int], tokens: Sequence[int]) -> torch.Tensor:
        name = next(name for name in CACHE_NAMES if name in self.output)
        cache = self.output[name]
        # Every row attends to the same encoded prompt, so that part changes only with their number.
        same_rows = len(parents) == len(self.output.logits)
        (getattr(cache, "self_attention_cache", cache) if same_rows else cache).reorder_cache(
            self.model.tensor(parents)
        )
        self.output = self.forward(self.model.tensor(tokens)[:, None], **{name: cache})
        return self.output.logits[:, -1]


class EncoderDecoderModel(HuggingFaceModel):
    def start(self, dialogue: Dialogue, z: Mapping[str, int], max_tokens: int) -> Hypotheses:
        if max_tokens >= self.context:
            raise BotError(f"This model writes at most {self.context - 1} tokens; lower max_tokens.")
        encoded = self.network.get_encoder()(input_ids=self.tensor([self.prompt(dialogue, self.context)]))

        def forward(tokens: torch.Tensor, **cache: Any) -> Any:
            shared = type(encoded)(last_hidden_state=encoded.last_hidden_state.expand(len(tokens), -1, -1))
            return self.network(encoder_outputs=shared, decoder_input_ids=tokens, use_cache=True, **cache)

        settings = self.network.generation_config
        first = [settings.decoder_start_token_id, getattr(settings, "forced_bos_token_id", None)]
        return Batch(
            self, [token for token in first if token is not None] or [settings.bos_token_id], forward
        )
