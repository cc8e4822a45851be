"""The one training loop. Every step is seeded by its number, so a resumed run equals an unbroken one."""

import math
import random
import time
from collections.abc import Sequence
from pathlib import Path

import torch
from pydantic import BaseModel
from safetensors import safe_open
from safetensors.torch import save_file
from torch import nn
from tqdm import tqdm

from bots.dialogue import BotError, Dialogue
from bots.training.conditioning import Buckets
from bots.training.corpus import batches
from bots.training.settings import Settings

CHECKPOINT_SECONDS = 60
# New parameters beside a pretrained transformer need far larger steps than its own.
STEERING_RATE = 10


class Progress(BaseModel):
    run: str  # a digest of the data and the settings
    step: int = 0
    losses: list[float] = []  # on the held-out dialogues, at each check
    targets: int = 0
    cpu_seconds: float = 0

    @property
    def checks_since_best(self) -> int:
        return len(self.losses) - 1 - self.losses.index(min(self.losses)) if self.losses else 0


class Trainer:
    """Trains a module that maps (dialogues, their replies' buckets) to (summed loss, number of targets)."""

    def __init__(self, model: nn.Module, settings: Settings, checkpoint: Path, run: str) -> None:
        self.model, self.settings, self.checkpoint = model, settings, checkpoint
        self.weights = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
        self.best = {name: weight.detach().cpu().clone() for name, weight in self.weights.items()}
        groups = [
            {"params": [weight], "scale": STEERING_RATE if name.startswith("steering.") else 1}
            for name, weight in self.weights.items()
        ]
        self.optimizer = torch.optim.Adam(groups, betas=(0.9, 0.98), fused=True)
        self.progress = Progress(run=run)
        if checkpoint.exists():
            self._resume()

    def fit(self, dialogues: Sequence[Dialogue], held_out: Sequence[Dialogue]) -> Progress:
        """Leaves the model with the weights that did best on the held-out dialogues."""
        settings, progress = self.settings, self.progress
        buckets = Buckets(settings.controls, dialogues)
        per_epoch = math.ceil(len(dialogues) / settings.batch)
        total = math.ceil(settings.epochs * per_epoch)
        between_checks = min(per_epoch, math.ceil(total / 3))
        order: list[list[Dialogue]] = []
        saved = time.monotonic()
        with tqdm(total=total, initial=progress.step, unit="step", mininterval=1) as bar:
            while progress.step < total and progress.checks_since_best < settings.patience:
                epoch, place = divmod(progress.step, per_epoch)
                if not order or not place:
                    order = batches(dialogues, settings.batch, random.Random(f"{settings.seed} {epoch}"))
                bar.set_postfix_str(f"loss {self.step(order[place], buckets, total):.3f}", refresh=False)
                bar.update()
                checking = progress.step % between_checks == 0 or progress.step == total
                if checking:
                    loss = self._check(held_out, buckets)
                    bar.write(f"epoch {progress.step / per_epoch:.2f}: held-out loss {loss:.3f}")
                if checking or time.monotonic() - saved > CHECKPOINT_SECONDS:
                    self._save()
                    saved = time.monotonic()
        self.model.load_state_dict(self.best, strict=False)
        self.model.eval()
        return progress

    def step(self, batch: Sequence[Dialogue], buckets: Buckets, total: int) -> float:
        began, step = time.process_time(), self.progress.step
        rng = random.Random(f"{self.settings.seed} step {step}")
        torch.manual_seed(rng.getrandbits(63))
        schedule = min((step + 1) / min(20, total / 10), 1, 2 * (1 - step / total))
        for group in self.optimizer.param_groups:
            group["lr"] = self.settings.learning_rate * group["scale"] * schedule
        loss, count = self.model.train()(batch, buckets.draw(batch, rng))
        if not loss.isfinite():
            raise BotError("the loss is no longer finite; start again with a lower --learning-rate")
        (loss / count).backward()
        nn.utils.clip_grad_norm_(self.weights.values(), 1.0)
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.progress.step += 1
        self.progress.targets += count
        self.progress.cpu_seconds += time.process_time() - began
        return loss.item() / count

    @torch.no_grad()
    def _check(self, held_out: Sequence[Dialogue], buckets: Buckets) -> float:
        rng = random.Random(0)
        grouped = batches(held_out, self.settings.batch, rng)
        results = [self.model.eval()(batch, buckets.draw(batch, rng)) for batch in grouped]
        loss = sum(loss.item() for loss, _ in results) / sum(count for _, count in results)
        self.progress.losses.append(loss)
        if not self.progress.checks_since_best:
            for name, weight in self.weights.items():
                self.best[name].copy_(weight)
        return loss

    def _save(self) -> None:
        tensors: dict[str, torch.Tensor] = {}
        for name, weight in self.weights.items():
            parts = {"weight": weight.detach(), "best": self.best[name], **self.optimizer.state[weight]}
            # Copies, because on a GPU an LSTM's weights share one buffer, which safetensors refuses.
            tensors |= {f"{name}/{part}": tensor.to("cpu", copy=True) for part, tensor in parts.items()}
        partial = self.checkpoint.with_suffix(".partial")
        save_file(tensors, partial, {"progress": self.progress.model_dump_json()})
        partial.replace(self.checkpoint)

    @torch.no_grad()
    def _resume(self) -> None:
        with safe_open(self.checkpoint, "pt") as saved:
            progress = Progress.model_validate_json(saved.metadata()["progress"])
            if progress.run != self.progress.run:
                raise BotError(
                    f"{self.checkpoint.parent} holds an unfinished run with other data or settings;"
                    " repeat its command, or choose another folder"
                )
            self.progress = progress
            for key in saved.keys():  # noqa: SIM118
                name, part = key.split("/")
                weight, tensor = self.weights[name], saved.get_tensor(key)
                if part in ("weight", "best"):
                    (weight if part == "weight" else self.best[name]).copy_(tensor)
                else:
                    self.optimizer.state[weight][part] = tensor.to(weight.device, copy=True)
        tqdm.write(f"Resuming at step {progress.step}")
