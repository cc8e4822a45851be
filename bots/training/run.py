"""A training run, from data files to a finished folder."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from pydantic import ValidationError
from torch import Tensor, nn

from bots.controls import describe
from bots.dialogue import BotError, Dialogue
from bots.lexicon import read_glove
from bots.loading import best_device
from bots.training import corpus, folder
from bots.training.finetuning import FineTuning
from bots.training.loop import Progress, Trainer
from bots.training.ranking import last_message
from bots.training.settings import DEFAULTS, GENERATIVE, Settings
from bots.training.vocabulary import Vocabulary

CHECKPOINT = "checkpoint.safetensors"
SHAPE = ("embedding", "hidden", "layers")


def train(
    data: Sequence[Path],
    out: Path,
    *,
    valid: Sequence[Path] = (),
    start: str | None = None,
    glove: Path | None = None,
    speakers: Sequence[str] = (),
    **options: Any,
) -> Progress | None:
    """Train into `out`, or carry on with the run that was interrupted there.

    `start` is a trained folder or a Hugging Face causal model; `options` are fields of `Settings`.
    """
    if (
        out.exists()
        and not (out / CHECKPOINT).exists()
        and {path.stem for path in out.iterdir()} - {"checkpoint"}
    ):
        raise BotError(f"{out} is not empty; choose another folder")
    parent = Path(start) if start and (Path(start) / folder.SETTINGS).exists() else None
    dialogues = corpus.read(data, speakers)
    settings = _settle(options, start, parent)
    if glove and (start or settings.model == "tfidf" or "embedding" in options):
        raise BotError("--glove sets a new model's word vectors, so not with --from, --embedding or tfidf")
    if settings.persona in ("their", "both") and not any(one.partner_persona for one in dialogues):
        raise BotError(f'--persona {settings.persona} needs data with "partner\'s persona" lines')
    if valid or settings.model == "tfidf":
        held_out = corpus.read(valid, speakers)
    else:
        count = round(len(dialogues) * min(settings.epochs, 1) / 20)
        dialogues, held_out = corpus.hold_out(dialogues, min(max(count, 4), 500))

    torch.manual_seed(settings.seed)
    model = _build(settings, dialogues, start, parent, glove)
    out.mkdir(parents=True, exist_ok=True)
    progress = None
    if settings.model != "tfidf":
        run = hashlib.sha256(repr((settings, start, glove, dialogues, held_out)).encode()).hexdigest()
        trainer = Trainer(model.to(best_device()), settings, out / CHECKPOINT, run)
        progress = trainer.fit(dialogues, held_out)
    folder.save(model, out)
    (out / CHECKPOINT).unlink(missing_ok=True)
    return progress


def _settle(options: Mapping[str, Any], start: str | None, parent: Path | None) -> Settings:
    """The options, over what a starting model fixes, over the model's defaults."""
    inherited: dict[str, Any] = {"model": "causal" if start else "seq2seq"}
    if parent:
        inherited = folder.read_settings(parent).model_dump(include={"model", "persona", "controls", *SHAPE})
    chosen = inherited | dict(options)
    chosen["controls"] = tuple(dict.fromkeys([*inherited.get("controls", ()), *options.get("controls", ())]))
    for name in ("model", *SHAPE):
        if start and name in inherited and chosen[name] != inherited[name]:
            raise BotError(f"--from {start} fixes --{name} at {inherited[name]}")
    if chosen["model"] == "causal" and not start:
        raise BotError("name the causal model to fine-tune with --from")
    try:
        return Settings(**DEFAULTS.get(chosen["model"], {}) | chosen)
    except ValidationError as error:
        raise BotError(describe(error)) from None


def _build(
    settings: Settings,
    dialogues: Sequence[Dialogue],
    start: str | None,
    parent: Path | None,
    glove: Path | None,
) -> nn.Module:
    if settings.model == "causal":
        model = FineTuning(settings, str(start))
        if parent:
            _inherit(model.steering, folder.read_weights(parent))
        return model
    earlier: Any = folder.load(parent) if parent else None
    vocabulary = (earlier.vocabulary if earlier else Vocabulary()).extended(dialogues, settings.min_count)
    pairs = (pair for dialogue in dialogues for pair in corpus.replies(dialogue))
    exchanges = [] if settings.model in GENERATIVE else [(last_message(seen), reply) for seen, reply in pairs]
    if vectors := read_glove(glove, vocabulary.index) if glove else {}:
        table = torch.stack([torch.from_numpy(vector) for vector in vectors.values()])
        settings = settings.model_copy(update={"embedding": table.shape[1]})
    model = folder.word_model(settings, vocabulary, exchanges)
    if vectors:
        embedding = model.embedding.weight.detach()
        # Scaled to the random vectors that the other words keep.
        embedding[[vocabulary.index[word] for word in vectors]] = table * embedding.std() / table.std()
    if earlier:
        _inherit(model, earlier.state_dict())
    return model


def _inherit(model: nn.Module, weights: Mapping[str, Tensor]) -> None:
    """Copy earlier weights in. New words and new controls come last, and keep their first values."""
    state = model.state_dict()
    for name, weight in weights.items():
        state[name][tuple(map(slice, weight.shape))] = weight
