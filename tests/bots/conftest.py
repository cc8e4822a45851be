import math

import pytest

TEXT = "The cat sat. A dog ran, and the Cat didn't! What catalog do you like? I like cats, dogs and café."
CHAT = (
    "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>{% endif %}"
)
SMALL = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
ARCHITECTURES = {
    "llama": SMALL | {"num_key_value_heads": 2},
    "qwen3": SMALL | {"num_key_value_heads": 2, "head_dim": 8},
    "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 4},
    "mistral": SMALL | {"num_key_value_heads": 1, "sliding_window": 8},
    "bloom": {"hidden_size": 32, "n_layer": 2, "n_head": 4},
    "lfm2": SMALL | {"num_key_value_heads": 2, "layer_types": ["conv", "full_attention"]},
    "mamba": {"hidden_size": 32, "num_hidden_layers": 2, "state_size": 4},
    "t5": {
        "d_model": 32,
        "d_kv": 8,
        "d_ff": 64,
        "num_layers": 2,
        "num_heads": 4,
        "decoder_start_token_id": 0,
    },
    "blenderbot": {"d_model": 32, "decoder_start_token_id": 0, "forced_eos_token_id": None}
    | {
        f"{side}_{name}": size
        for side in ("encoder", "decoder")
        for name, size in {"layers": 1, "attention_heads": 4, "ffn_dim": 64}.items()
    }
    | {"max_position_embeddings": 256, "encoder_no_repeat_ngram_size": 0},
}


@pytest.fixture(scope="session")
def make_tokenizer():
    """A byte-level tokenizer so small that it spells most words in several pieces."""
    from tokenizers import ByteLevelBPETokenizer
    from transformers import PreTrainedTokenizerFast

    def make(chat_template=CHAT):
        core = ByteLevelBPETokenizer()
        special = ["<|pad|>", "<|end|>", "<|system|>", "<|user|>", "<|assistant|>"]
        core.train_from_iterator([TEXT], 300, min_frequency=1, special_tokens=special, show_progress=False)
        return PreTrainedTokenizerFast(
            tokenizer_object=core._tokenizer,
            eos_token="<|end|>",
            pad_token="<|pad|>",
            chat_template=chat_template,
        )

    return make


@pytest.fixture(scope="session")
def make_folder(make_tokenizer, tmp_path_factory):
    """Saves a tiny random model, whose replies end at varied lengths."""
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM

    def make(architecture="llama", dtype=torch.float32, **changes):
        tokenizer = make_tokenizer()
        ids = {"vocab_size": len(tokenizer), "pad_token_id": 0, "bos_token_id": 0, "eos_token_id": 1}
        config = AutoConfig.for_model(architecture, **ARCHITECTURES[architecture] | ids | changes)
        torch.manual_seed(0)
        kind = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
        network = kind.from_config(config)
        with torch.no_grad():
            for weight in network.parameters():
                if weight.ndim > 1:
                    weight.normal_(std=0.3)
            network.get_output_embeddings().weight[1] *= 2
        folder = tmp_path_factory.mktemp(architecture)
        network.to(dtype).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return str(folder)

    return make


@pytest.fixture(scope="session")
def tiny_folder(make_folder):
    return make_folder()


@pytest.fixture(scope="session")
def tiny_model(tiny_folder):
    from bots.loading import load

    return load(tiny_folder)


class Scripted:
    """A model given as {text so far: {next piece: probability}}. "" ends a reply, as does unlisted text."""

    trained_controls = ()
    end_tokens = (0,)

    def __init__(self, script):
        self.script = script
        self.pieces = ["", *sorted({piece for choices in script.values() for piece in choices} - {""})]

    def text(self, tokens):
        return "".join(self.pieces[token] for token in tokens)

    def start(self, dialogue, z, max_tokens):
        return ScriptedRows(self)


class ScriptedRows:
    def __init__(self, model):
        self.model, self.texts = model, [""]

    def first(self):
        import torch

        rows = [self.model.script.get(text.strip(), {"": 1}) for text in self.texts]
        return torch.tensor(
            [[math.log(row[p]) if p in row else -math.inf for p in self.model.pieces] for row in rows]
        )

    def extend(self, parents, tokens):
        self.texts = [
            self.texts[row] + self.model.pieces[token] for row, token in zip(parents, tokens, strict=True)
        ]
        return self.first()


@pytest.fixture(scope="session")
def scripted():
    return Scripted
