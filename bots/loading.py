"""Models by name or folder. No model's own code is run, and no pickle is opened."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from unittest.mock import patch

import torch
import transformers

from bots.causal import CausalModel
from bots.controls import Controls
from bots.dialogue import BotError, Dialogue, Generator, Ranker
from bots.huggingface import EncoderDecoderModel
from bots.search import decode


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def load(name: str) -> Generator | Ranker:
    """A Hugging Face model, or a folder that `evalsite bots train` wrote, on the best device."""
    device = best_device()
    if Path(name, "evalsite.json").expanduser().is_file():
        return resolve_name("bots.training.folder:load")(Path(name).expanduser(), device)
    # Without hardware for it, a processor is several times slower in bfloat16.
    network, tokenizer = load_network(name, torch.float32 if device.type == "cpu" else "auto")
    kind = EncoderDecoderModel if network.config.is_encoder_decoder else CausalModel
    model = kind(network.to(device), tokenizer)
    # The first reply builds the model's tables, for which no participant should wait.
    decode(model, Dialogue(), Controls(beam_size=2, min_tokens=2, max_tokens=2))
    return model


def load_network(name: str, dtype: torch.dtype | str = torch.float32) -> tuple[Any, Any]:
    source = str(Path(name).expanduser()) if name.startswith("~") else name
    if name.startswith(("/", ".", "~")) and not Path(source).is_dir():
        raise BotError(f"Cannot load the model {name}: there is no such folder.")
    try:
        config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        kind = (
            transformers.AutoModelForSeq2SeqLM
            if config.is_encoder_decoder
            else transformers.AutoModelForCausalLM
        )
        # `use_safetensors` alone still lets a model's files name a pickle, and its config an attention
        # kernel to download and run.
        with patch("torch.load", side_effect=ValueError("its weights are a pickle")):
            network, report = kind.from_pretrained(
                source,
                dtype=dtype,
                trust_remote_code=False,
                use_safetensors=True,
                attn_implementation=None,
                output_loading_info=True,
            )
    except Exception as error:  # the hub, the tokenizers and safetensors each have their own
        cause = next(iter(str(error).strip().splitlines()), type(error).__name__).rstrip(".")
        raise BotError(
            f"Cannot load the model {name}: {cause}. Check its name and this machine's connection to "
            "huggingface.co (a gated model needs HF_TOKEN), or download it elsewhere and give its folder. "
            "It must have safetensors weights and need no code of its own."
        ) from error
    if missing := sorted(report["missing_keys"]):  # they would be left random
        raise BotError(
            f"Cannot load the model {name}: it does not write text, or lacks weights such as {missing[0]}."
        )
    return network, tokenizer
