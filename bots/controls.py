"""The settings of the decoder, as a study stores them and as the model server receives them."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    model_validator,
)

MAX_WEIGHT = 1e6


def _check_weight(weight: float) -> float:
    if weight != -math.inf and not abs(weight) <= MAX_WEIGHT:
        raise ValueError(f'a weight is a number from -{MAX_WEIGHT:,.0f} to {MAX_WEIGHT:,.0f}, or "-inf"')
    return weight


Weight = Annotated[
    float,
    AfterValidator(_check_weight),
    PlainSerializer(lambda weight: "-inf" if weight == -math.inf else weight, when_used="json"),
]

FEATURES = (
    "extrep_bigram",
    "extrep_unigram",
    "intrep_bigram",
    "intrep_unigram",
    "partnerrep_bigram",
    "nidf",
    "resp_rel",
    "question_word",
)


def _weight(title: str, description: str) -> Any:
    return Field(default=0.0, title=title, description=description)


class Controls(BaseModel):
    """How a reply is searched for. The defaults are the beam search of See et al. (2019)."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    search: Literal["greedy", "beam", "sample"] = Field(
        default="beam", title="Search", description="Take the best token, search with a beam, or sample."
    )
    beam_size: int = Field(
        default=20, ge=1, le=64, title="Beam size", description="Hypotheses in a beam search."
    )
    length_penalty: float = Field(
        default=0.65,
        ge=-5,
        le=5,
        title="Length penalty",
        description="A beam search divides the score of n tokens by ((n + 3) / 6) to this power.",
    )
    temperature: float = Field(
        default=1.0, ge=0.01, le=10, title="Temperature", description="Sampling divides the scores by this."
    )
    top_p: float = Field(
        default=0.9,
        gt=0,
        le=1,
        title="Top p",
        description="Sampling keeps the best tokens that hold this share.",
    )
    seed: int = Field(
        default=0,
        ge=0,
        lt=2**63,
        title="Seed",
        description="Sampling gives the same reply to the same conversation and seed.",
    )
    min_tokens: int = Field(
        default=3, ge=1, le=512, title="Fewest tokens", description="A reply cannot end sooner."
    )
    max_tokens: int = Field(default=40, ge=1, le=512, title="Most tokens", description="A reply stops here.")
    min_words: int = Field(
        default=1, ge=0, le=512, title="Fewest words", description="A reply cannot end with fewer."
    )
    max_words: int | None = Field(
        default=None,
        ge=1,
        le=10_000,
        title="Most words",
        description="A reply stops here too, if this is set.",
    )
    whole_sentences: bool = Field(
        default=True,
        title="Whole sentences",
        description="Cut a reply that reaches a length limit back to its last whole sentence.",
    )

    extrep_bigram: Weight = _weight(
        "External bigram repetition", "Weight of a word pair that the bot has said before; -inf blocks it."
    )
    extrep_unigram: Weight = _weight(
        "External word repetition", "Weight of a content word that the bot has said before; -inf blocks it."
    )
    intrep_bigram: Weight = _weight(
        "Internal bigram repetition", "Weight of a word pair already in this reply; -inf blocks it."
    )
    intrep_unigram: Weight = _weight(
        "Internal word repetition", "Weight of a content word already in this reply; -inf blocks it."
    )
    partnerrep_bigram: Weight = _weight(
        "Partner bigram repetition", "Weight of a word pair that the partner has said; -inf blocks it."
    )
    nidf: Weight = _weight("Specificity", "Weight of a word's rarity (NIDF, 0 to 1). The paper: -10 to 8.")
    resp_rel: Weight = _weight(
        "Response-relatedness",
        "Weight of a word's cosine with the partner's last message. The paper: -10 to 13.",
    )
    question_word: Weight = _weight(
        "Question words", "Weight of how, what, when, where, which, who, whom, whose, why and ?"
    )
    custom: dict[str, Weight] = Field(
        default_factory=dict,
        title="Your own features",
        description="Weights, by name, of the features that plugins add to the model server.",
    )
    boost_questions: bool = Field(
        default=False,
        title="Boost questions",
        description="Of the beam's ten best replies, take the least repetitive one that asks a question.",
    )

    question_z: int | None = Field(
        default=None,
        ge=0,
        le=10,
        title="Question-asking (z)",
        description="Ask in about z of 10 replies. Needs a model with conditional training.",
    )
    specificity_z: int | None = Field(
        default=None,
        ge=0,
        le=9,
        title="Specificity (z)",
        description="From 0, generic, to 9, specific. Needs a model with conditional training.",
    )

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.min_tokens > self.max_tokens:
            raise ValueError("min_tokens is above max_tokens")
        if self.max_words and self.min_words > self.max_words:
            raise ValueError("min_words is above max_words")
        if self.boost_questions and self.search != "beam":
            raise ValueError("boost_questions reranks a beam, so it needs the beam search")
        if clash := sorted(self.custom.keys() & FEATURES):
            raise ValueError(f"{clash[0]} has a field of its own; take it out of custom")
        return self

    @property
    def beam_width(self) -> int:
        return self.beam_size if self.search == "beam" else 1

    @property
    def weights(self) -> dict[str, float]:
        """The weights that are not zero, by feature."""
        weights = {name: getattr(self, name) for name in FEATURES} | self.custom
        return {name: weight for name, weight in weights.items() if weight}

    @property
    def z(self) -> dict[str, int]:
        """The conditional-training buckets that are set, by control."""
        buckets = {"question": self.question_z, "specificity": self.specificity_z}
        return {name: bucket for name, bucket in buckets.items() if bucket is not None}

    def but(self, **changes: Any) -> Self:
        """A validated copy with these fields changed."""
        return self.model_validate(self.model_dump() | changes)


def describe(error: ValidationError) -> str:
    """What is wrong, on one line."""
    faults = []
    for fault in error.errors()[:5]:
        cause = "unknown setting" if fault["type"] == "extra_forbidden" else fault["msg"]
        where = ".".join(map(str, fault["loc"]))
        faults.append(f"{where}: " * bool(where) + cause.removeprefix("Value error, "))
    return "; ".join(faults)
