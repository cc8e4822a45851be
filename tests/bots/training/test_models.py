import json
import math

import pytest
import torch
from safetensors.torch import load_file

from bots import convai2
from bots.causal import CausalModel
from bots.controls import Controls
from bots.dialogue import BotError, Dialogue, Turn
from bots.loading import load
from bots.presets import PRESETS
from bots.search import decode
from bots.training import corpus, evaluation, folder, run
from bots.training.finetuning import FineTuning
from bots.training.settings import Settings
from bots.training.vocabulary import Vocabulary
from bots.words import words

PETS = ["cat", "dog", "frog", "goat"]
RARE = {"zebra", "walrus", "violin", "quartz", "jungle", "kayak"}
BOTH_CONTROLS = ["--control", "question", "--control", "specificity"]
RANKERS = ["tfidf", "starspace", "profile-memory", "key-value-memory"]


def asked(pet):
    return Dialogue((Turn(False, "hi there"),), (f"i keep a {pet}",))


def answers(model, **controls):
    return [words(decode(model, asked(pet), Controls(beam_size=4, **controls)).text) for pet in PETS]


@pytest.fixture(scope="module")
def pretrained(pets, tmp_path_factory):
    """A random causal model whose words are the corpus's."""
    from tokenizers import ByteLevelBPETokenizer
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    core = ByteLevelBPETokenizer()
    special = ["<end>", "<system>", "<user>", "<assistant>"]
    core.train([str(pets)], special_tokens=special, show_progress=False)
    template = (
        "{% for m in messages %}<{{ m.role }}>{{ m.content[-24:] if m.role == 'system' else m.content }}<end>"
        "{% endfor %}<assistant>"
    )
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=core._tokenizer, eos_token="<end>", chat_template=template
    )
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
    torch.manual_seed(0)
    network = LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), eos_token_id=0, **sizes))
    network.lm_head.weight.data.normal_(std=0.25)
    path = tmp_path_factory.mktemp("pretrained")
    network.save_pretrained(path)
    tokenizer.save_pretrained(path)
    return path


@pytest.fixture(scope="module", params=["seq2seq", "generative-memory", "causal"])
def controlled(request, train, small, quickly):
    options = [*quickly, "--epochs", 14]
    if request.param == "causal":
        start = request.getfixturevalue("pretrained")
        options += ["--learning-rate", 0.003, "--epochs", 10]
    elif request.param == "seq2seq":
        start = request.getfixturevalue("lstm")
    else:
        start = train("--model", request.param, *small, "--epochs", 6)
    return load(str(train("--from", start, *BOTH_CONTROLS, *options)))


def test_a_generator_learns_to_speak_from_its_persona(controlled):
    assert [reply[:4] for reply in answers(controlled)] == [["i", "keep", "a", pet] for pet in PETS]


@pytest.mark.parametrize("question", [0, 10])
@pytest.mark.parametrize("specificity", [4, 9])  # the two buckets that this corpus fills
def test_a_generator_obeys_both_controls_at_once(controlled, question, specificity):
    for reply in answers(controlled, question_z=question, specificity_z=specificity):
        assert ("?" in reply, bool(RARE & set(reply))) == (question == 10, specificity == 9)


def test_a_trained_control_works_together_with_weighted_decoding(controlled):
    dialogue = Dialogue((Turn(True, "my cat ."), *asked("cat").turns), asked("cat").persona)
    reply = words(decode(controlled, dialogue, Controls(question_z=10, extrep_unigram=-math.inf)).text)
    assert "?" in reply
    assert "cat" not in reply


def test_always_ask_rules_out_ending_on_a_statement_that_no_question_ever_follows(pretrained, tmp_path):
    data, statement = tmp_path / "apart.txt", "i keep a cat ."
    data.write_text("".join(f"1 hi {n}\t{statement if n % 3 else 'do you ?'}\n" for n in range(300)))
    options = {"controls": ["question"], "batch": 8, "epochs": 4, "learning_rate": 0.003, "patience": 4}
    run.train([data], tmp_path / "out", start=str(pretrained), **options)
    model, dialogue = load(str(tmp_path / "out")), Dialogue((Turn(False, "hi 7"),))
    with torch.inference_mode():
        never, always = (
            math.exp(evaluation.log_likelihoods(model, dialogue, [statement], {"question": z})[0][-1])
            for z in (0, 10)
        )
    assert never > 0.9
    assert always < 2e-5


def test_every_preset_runs(train, lstm):
    model = load(str(train("--from", lstm, *BOTH_CONTROLS, "--epochs", 1)))
    assert sum(bool(decode(model, asked("cat"), preset.controls).text) for preset in PRESETS.values()) == 28


@pytest.mark.parametrize("kind", ["seq2seq", "generative-memory", "causal"])
def test_a_saved_generator_gives_each_reply_the_likelihood_it_had_in_training(kind, pretrained, tmp_path):
    """Training reads a whole dialogue at once and decoding one turn, so this also shows that none peeks."""
    torch.manual_seed(0)
    text = (
        "1 your persona: a cat\n2 hi\ti keep a cat\n3 a dog ?\ta frog\n1 __SILENCE__\thi\n2 hi\ta goat too ?"
    )
    dialogues = [dialogue.view() for dialogue in convai2.parse(text.split("\n"))]
    settings = Settings(model=kind, controls=("question", "specificity"), embedding=8, hidden=12, layers=1)
    if kind == "causal":
        model = FineTuning(settings, str(pretrained))
        model.network.half().float()
        model.steering.projections.data.normal_()
    else:
        model = folder.word_model(settings, Vocabulary().extended(dialogues, 1), [])
        model.bias.data[1:7] = -1e4  # the special tokens, which decoding leaves out
    # A causal model is trained with its earlier replies steered too, so here only the last one is.
    z = [{}, {"question": 3, "specificity": 9}] * 2
    with torch.inference_mode():
        loss, count = model.eval()(dialogues, z)
    folder.save(model, tmp_path)
    loaded, pairs = folder.load(tmp_path), [pair for one in dialogues for pair in corpus.replies(one)]
    with torch.inference_mode():
        rows = [
            evaluation.log_likelihoods(loaded, context, ["a", reply, f"{reply} a"], setting)[1]
            for (context, reply), setting in zip(pairs, z, strict=True)
        ]
    assert count == sum(map(len, rows))
    assert -sum(map(sum, rows)) == pytest.approx(loss.item(), rel=1e-4)


@pytest.mark.parametrize("has_template", [True, False])
def test_a_causal_model_reads_a_dialogue_once_and_in_few_shapes(pretrained, has_template):
    model, shapes = FineTuning(Settings(model="causal"), str(pretrained)).eval(), set()
    if not has_template:
        model.tokenizer.chat_template = None
    model.network.get_input_embeddings().register_forward_pre_hook(
        lambda _, given: shapes.add(given[0].shape)
    )
    for extra in range(8):
        dialogue = Dialogue((Turn(False, "hi" + " there" * extra), Turn(True, "i keep a cat .")) * 2)
        loss, _ = model([dialogue], [{}, {}])
        assert {rows for rows, _ in shapes} == {1}
    assert len(shapes) <= 2
    decoder, pairs = CausalModel(model.network, model.tokenizer), corpus.replies(dialogue)
    with torch.inference_mode():
        apart = [evaluation.log_likelihoods(decoder, context, [reply], {})[0] for context, reply in pairs]
    assert -sum(map(sum, apart)) == pytest.approx(loss.item(), rel=1e-4)


@pytest.mark.parametrize("kind", RANKERS)
def test_a_ranker_picks_the_reply_that_fits_its_persona(kind, train):
    model = load(str(train("--model", kind, "--epochs", 3, "--embedding", 64)))
    candidates = [f"i keep a {pet} ." for pet in PETS]
    assert [int(model.score(asked(pet), candidates).argmax()) for pet in PETS] == [0, 1, 2, 3]
    said = (Turn(True, first := model.reply(asked("cat"))), *asked("cat").turns)
    assert model.reply(Dialogue(said, asked("cat").persona)) != first


@pytest.mark.parametrize("kind", RANKERS)
def test_a_ranker_learns_replies_that_share_no_word_with_the_message(kind, tmp_path, monkeypatch):
    sounds = {"cat": "meow", "dog": "woof", "frog": "croak", "goat": "bleat"}
    data = tmp_path / "sounds.txt"
    data.write_text("".join(f"1 {pet} {n}\t{sound}\n" for n in range(20) for pet, sound in sounds.items()))
    trained, save = [], folder.save
    monkeypatch.setattr(folder, "save", lambda model, out: (trained.append(model), save(model, out)))
    run.train([data], tmp_path / "out", model=kind, embedding=16, epochs=20, learning_rate=0.02, patience=20)
    for model in (*trained, folder.load(tmp_path / "out")):
        assert {pet: model.reply(Dialogue((Turn(False, pet),))) for pet in sounds} == sounds


@pytest.mark.parametrize(
    ("persona", "read"), [("none", []), ("self", ["cat"]), ("their", ["dog"]), ("both", ["cat", "dog"])]
)
def test_a_model_reads_only_the_chosen_personas(train, persona, read):
    model = load(str(train("--model", "tfidf", "--persona", persona)))
    scores = model.score(Dialogue(persona=("cat",), partner_persona=("dog",)), PETS)
    assert [pet for pet, score in zip(PETS, scores, strict=True) if score] == read


def test_fine_tuning_on_another_corpus_keeps_the_old_words_and_adds_the_new(train, lstm, tmp_path):
    data = tmp_path / "more.txt"
    data.write_text("".join(f"1 hi {number}\tahoy matey\n" for number in range(8)))
    before, after = load(str(lstm)), load(str(train("--from", lstm, "--learning-rate", 1e-9, data=data)))
    assert after.pieces == [*before.pieces, " ahoy", " matey"]
    assert answers(after) == answers(before)


def test_glove_sets_the_size_and_the_direction_of_word_vectors(train, tmp_path):
    (tmp_path / "glove.txt").write_text("cat 3 0 4\nunused 1 1 1\ndog 0 -2 0\n")
    out = train("--glove", tmp_path / "glove.txt", "--hidden", 4, "--epochs", 0.1, "--learning-rate", 1e-9)
    known = json.loads((out / "text.json").read_text())["words"]
    vectors = load_file(out / "trained.safetensors")["embedding.weight"][
        [known.index("cat"), known.index("dog")]
    ]
    expected = torch.tensor([[0.6, 0, 0.8], [0, -1, 0]])
    assert torch.allclose(torch.nn.functional.normalize(vectors), expected, atol=1e-5)


@pytest.mark.parametrize("name", ["evalsite.json", "text.json", "trained.safetensors"])
def test_a_damaged_folder_is_named(train, name):
    out = train("--model", "tfidf")
    (out / name).write_text("{")
    with pytest.raises(BotError, match=out.name):
        load(str(out))


def test_measure_adds_perplexity_f1_and_hits(bots, lstm, pets):
    output = bots("measure", pets, "--model", lstm, "--preset", "greedy", "--dialogues", 80)
    figures = {line.split()[0]: line.split()[1] for line in output.splitlines()}
    assert 1 < float(figures["Perplexity"]) < 2.5
    assert float(figures["F1"].rstrip("%")) > 60
    assert float(figures["Hits@1"].rstrip("%")) > 15
    assert "lacks candidates" in output


def test_the_scores_of_a_uniform_model_are_those_of_chance():
    model = folder.word_model(
        Settings(embedding=2, hidden=2),
        Vocabulary().extended([Dialogue(persona=("i keep a cat . do you ?",))], 1),
        [],
    )
    model.embedding.weight.data.zero_()
    dialogues = convai2.parse(
        ["1 hi\ta cat\t\ta cat|i keep|you do|do you", "2 hi\tmy cat\t\ti ?|a ?|my cat|. ."]
    )
    assert evaluation.scores(model, dialogues, ["The cat!", "cat , cat dog"], {}, 0) == {
        "Perplexity": "9.00 per word (without the 16.7% that the model does not know)",
        "F1": "70.00%",
        "Hits@1": "25.0% of 4",
    }
