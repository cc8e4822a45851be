"""What is trained and how. A trained folder keeps these in its `evalsite.json`."""

from dataclasses import replace
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from bots.dialogue import Dialogue

BUCKETS = {"question": 11, "specificity": 10}
RANKER: dict[str, Any] = {"embedding": 512, "min_count": 1, "batch": 16, "epochs": 3, "dropout": 0.1}
DEFAULTS: dict[str, dict[str, Any]] = {
    "seq2seq": {},
    "generative-memory": {},
    "causal": {"layers": 6, "batch": 2, "epochs": 1, "learning_rate": 2e-4},
    "tfidf": {},
    "starspace": RANKER,
    "profile-memory": RANKER,
    "key-value-memory": RANKER,
}
LSTMS = ("seq2seq", "generative-memory")
GENERATIVE = (*LSTMS, "causal")


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    format: Literal[1] = 1
    model: str = "seq2seq"
    persona: Literal["none", "self", "their", "both"] = "self"
    controls: tuple[Literal["question", "specificity"], ...] = ()
    embedding: int = Field(default=192, ge=2, le=8192)
    hidden: int = Field(default=192, ge=2, le=8192)
    layers: int = Field(default=2, ge=1, le=256)
    min_count: int = Field(default=2, ge=1)
    dropout: float = Field(default=0.2, ge=0, lt=1)
    epochs: float = Field(default=10, gt=0)
    batch: int = Field(default=8, ge=1)
    learning_rate: float = Field(default=3e-3, gt=0)
    patience: int = Field(default=2, ge=1)
    seed: int = Field(default=0, ge=0, lt=2**63)

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.model not in DEFAULTS:
            raise ValueError(f"the model is one of {', '.join(DEFAULTS)}")
        if self.controls and self.model not in GENERATIVE:
            raise ValueError(f"conditional training needs a generative model: {', '.join(GENERATIVE)}")
        if self.model == "causal" and self.persona in ("their", "both"):
            raise ValueError("a causal model's prompt holds its own persona or none")
        return self

    def visible(self, dialogue: Dialogue) -> Dialogue:
        """The dialogue without the personas that this model does not read."""
        return replace(
            dialogue,
            persona=dialogue.persona if self.persona in ("self", "both") else (),
            partner_persona=dialogue.partner_persona if self.persona in ("their", "both") else (),
        )
