"""A trained model's folder: settings and words as JSON, weights as safetensors, and no pickles."""

import json
from collections.abc import Sequence
from pathlib import Path

import torch
from pydantic import ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from bots.controls import describe
from bots.dialogue import BotError, Generator, Ranker
from bots.training.finetuning import load_steered
from bots.training.lstm import Seq2Seq
from bots.training.ranking import EmbeddingRanker, Exchange, TfIdf
from bots.training.settings import LSTMS, Settings
from bots.training.vocabulary import Vocabulary

SETTINGS, TEXT, WEIGHTS = "evalsite.json", "text.json", "trained.safetensors"


def word_model(settings: Settings, vocabulary: Vocabulary, exchanges: Sequence[Exchange]) -> nn.Module:
    if settings.model in LSTMS:
        return Seq2Seq(settings, vocabulary)
    return (TfIdf if settings.model == "tfidf" else EmbeddingRanker)(settings, vocabulary, exchanges)


def save(model: nn.Module, folder: Path) -> None:
    if model.settings.model == "causal":
        model.network.half().save_pretrained(folder)  # as published; it also decodes faster
        model.tokenizer.save_pretrained(folder)
        weights = model.steering.state_dict()
    else:
        text = {"words": model.vocabulary.words, "exchanges": getattr(model, "exchanges", [])}
        (folder / TEXT).write_text(json.dumps(text))
        weights = model.state_dict()
    save_file({name: weight.to("cpu", copy=True) for name, weight in weights.items()}, folder / WEIGHTS)
    # Last, because its presence marks the folder as finished.
    (folder / SETTINGS).write_text(model.settings.model_dump_json(indent=2))


def read_settings(folder: Path) -> Settings:
    try:
        return Settings.model_validate_json((folder / SETTINGS).read_bytes())
    except OSError as error:
        raise BotError(f"{folder} holds no trained model: {SETTINGS}: {error.strerror}") from error
    except ValidationError as error:
        raise BotError(f"{folder / SETTINGS}: {describe(error)}") from None


def read_weights(folder: Path) -> dict[str, Tensor]:
    return load_file(folder / WEIGHTS)


def load(folder: Path, device: torch.device | str = "cpu") -> Generator | Ranker:
    settings = read_settings(folder)
    try:
        if settings.model == "causal":
            return load_steered(folder, settings, read_weights(folder), device)
        text = json.loads((folder / TEXT).read_bytes())
        model = word_model(settings, Vocabulary(text["words"]), text["exchanges"])
        model.load_state_dict(read_weights(folder))
    except (OSError, ValueError, KeyError, RuntimeError, SafetensorError) as error:
        raise BotError(f"{folder} cannot be loaded: {' '.join(str(error).split())}") from error
    return model.to(device).eval().requires_grad_(False)
