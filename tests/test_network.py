import copy
from dataclasses import replace

import pytest
import torch
from transformers import AutoConfig, AutoModel

from lmexplainer import Config, Question
from lmexplainer.models.gat.batch import Example
from lmexplainer.models.gat.encoder import TextEncoder
from lmexplainer.models.gat.inputs import InputBuilder
from lmexplainer.models.gat.text_batch import TextFormat, Tokens, collate_text
from lmexplainer.pretrained import load_tokenizer, load_transformer
from lmexplainer.training.optimizer import Optimizer

KINDS = ["roberta", "bert", "gpt2"]
LAYOUTS = [("per_choice", False), ("one_pass", False), ("one_pass", True)]
QUESTIONS = [
    Question("1", "What do you cut paper with?", ["scissors", "a long wooden spoon", "pillow"], 0),
    Question("2", "Zzyzx qwfp?", ["xxqq", "dog"], 1),
    Question("3", "Where does a cow sleep when the night is cold?", [*"abcdefg", "barn"], 7),
]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("encoding", "open_mask"), LAYOUTS)
def test_predictions_ignore_batch_padding_and_order_of_choices(build, kind, encoding, open_mask):
    network, batch = build(kind, encoding=encoding, open_mask=open_mask, text_in_graph=True)
    together = network(batch(QUESTIONS))
    for row, question in zip(together, QUESTIONS, strict=True):
        count = len(question.choices)
        reversed_alone = network(batch([replace(question, choices=question.choices[::-1])]))[0]
        torch.testing.assert_close(row[:count], reversed_alone.flip(0), atol=1e-5, rtol=1e-4)
        assert row[:count].std() > 1e-3
        assert row.softmax(0)[count:].sum() == 0


@pytest.mark.parametrize("attention", ["eager", "sdpa"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("open_mask", [False, True])
def test_only_the_open_mask_lets_a_choice_depend_on_another(build, kind, open_mask, attention):
    network, batch = build(kind, model="lm_only", open_mask=open_mask)
    network.encoder.transformer.set_attn_implementation(attention)
    first, second = (
        network(batch([Question("", "What barks?", [other, "dog"])]))[0, 1]
        for other in ("cat", "a loud old bus")
    )
    assert (abs(first - second) > 1e-5) == (open_mask and kind != "gpt2")  # a causal question sees no choice


@pytest.mark.parametrize("kind", KINDS)
def test_a_sequence_per_choice_is_the_models_own_forward_pass(tiny_encoders, kind):
    tokens = TextFormat(load_tokenizer(tiny_encoders[kind])).tokenize([("What barks?", ["a big dog", "cat"])])
    transformer = load_transformer(tiny_encoders[kind])
    ours = TextEncoder(transformer, Config(encoding="per_choice")).eval()(collate_text(tokens, "per_choice"))
    question = tokens[0].question
    for vector, choice in zip(ours, tokens[0].choices, strict=True):
        types = {"token_type_ids": torch.tensor([[0] * len(question) + [1] * len(choice)])}
        plain = transformer(torch.tensor([question + choice]), **(types if kind == "bert" else {}))
        torch.testing.assert_close(vector, plain.last_hidden_state[0, len(question) :].mean(0))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("lora_rank", [0, 2])
def test_only_the_chosen_layers_learn(build, kind, lora_rank):
    network, batch = build(kind, lora_rank=lora_rank, tuned_layers=1)
    network.loss(batch(QUESTIONS))[0].backward()
    learning = [name for name, weight in network.encoder.named_parameters() if weight.grad is not None]
    assert learning
    assert all(".1." in name and ("lora" in name) == bool(lora_rank) for name in learning)
    assert all(weight.grad is not None for weight in network.trained_weights().values())
    assert network.reader.relevance.mlp[0].weight.grad.abs().sum() > 0


@pytest.mark.parametrize(("model", "reads"), [("lmexplainer", [True, True]), ("no_itp", [True, False])])
def test_no_itp_reads_nodes_but_not_edges(build, model, reads):
    network, batch = build(model=model)
    whole = batch(QUESTIONS[:1])
    kinds = whole.graphs.kinds.clone()
    kinds[:, 0] = 0
    altered = [whole.graphs._replace(vectors=-whole.graphs.vectors), whole.graphs._replace(kinds=kinds)]
    assert [not torch.equal(network(whole), network(whole._replace(graphs=g))) for g in altered] == reads


def test_the_text_loss_teaches_the_language_model_and_not_the_graph(build):
    def gradients(text_loss):
        network, batch = build(text_loss=text_loss)
        objective, answer_loss = network.loss(batch(QUESTIONS))
        objective.backward()
        return answer_loss, {name: weight.grad for name, weight in network.trained_weights().items()}

    (plain_loss, plain), (loss, with_it) = gradients(0), gradients(1)
    changed = {name.split(".")[0] for name in plain if not torch.allclose(plain[name], with_it[name])}
    assert changed == {"encoder", "head"}
    assert loss == plain_loss


def test_the_encoder_and_the_rest_each_get_their_own_rate(build):
    ours, batch = build(beta2=0.9, weight_decay=0.1)
    config, questions, theirs = ours.config, batch(QUESTIONS), copy.deepcopy(ours)
    weights = theirs.trained_weights()
    groups = [
        {
            "params": [w for name, w in weights.items() if name.startswith("encoder.") == is_encoder],
            "lr": rate / 2,
        }
        for is_encoder, rate in ((True, config.encoder_lr), (False, config.graph_lr))
    ]
    reference = torch.optim.RAdam(groups, betas=(0.9, 0.9), weight_decay=0.1, decoupled_weight_decay=True)
    optimizer = Optimizer(ours, config)
    for _ in range(12):  # the rectified update starts at the sixth
        ours.zero_grad()
        ours.loss(questions)[0].backward()
        for name, weight in ours.trained_weights().items():
            weights[name].grad = weight.grad.clone()
        optimizer.step(0.5)
        reference.step()
    torch.testing.assert_close(ours.trained_weights(), weights, atol=1e-6, rtol=1e-5)


@pytest.mark.parametrize("outer_dropout", [False, True])
def test_outer_dropout_reaches_the_node_inputs_and_the_final_concatenation(build, outer_dropout):
    paper = Config.from_profile("paper")
    assert paper.outer_dropout
    network, batch = build(dropout=paper.dropout, outer_dropout=outer_dropout, edge_counts=paper.edge_counts)
    seen = {}
    network.reader.gat.register_forward_pre_hook(lambda _, inputs: seen.update(nodes=inputs[0]))
    network.head.register_forward_pre_hook(lambda _, inputs: seen.update(joined=inputs[0]))
    for is_training in (True, False):
        network.train(is_training)(batch(QUESTIONS))
        text, graph = seen["joined"].split([network.encoder.dim, network.reader.dim], dim=1)
        dropped = [(part == 0).float().mean().item() for part in (seen["nodes"], text, graph)]
        expected = pytest.approx(paper.dropout, abs=0.08) if outer_dropout and is_training else 0
        assert dropped == [expected] * 3


@pytest.mark.parametrize("pair_encoding", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_an_empty_or_unknown_choice_gets_a_logit(
    tiny_settings, tiny_encoders, sample_kg, kind, pair_encoding
):
    settings = tiny_settings | {"encoder": tiny_encoders[kind], "pair_encoding": pair_encoding}
    builder = InputBuilder(Config(**settings), sample_kg)
    prompt = "What barks?", ["", "unknown", "[UNK]", "\u200b", "?", "dog"]
    example = Example(builder.text_format.tokenize([prompt])[0], builder.retriever.retrieve(*prompt), None)
    assert builder.new_network()(builder.collator([example])).isfinite().tolist() == [[True] * 6]


def test_special_tokens_in_a_question_stay_text(tiny_encoders):
    tokenizer = load_tokenizer(tiny_encoders["roberta"])
    (tokens,) = TextFormat(tokenizer).tokenize([("Is </s> a <mask>?", ["<pad>", "no"])])
    assert not set(tokens.question[1:-1] + tokens.choices[0][:-1]) & set(tokenizer.all_special_ids)


def test_the_cue_joins_question_and_choice_into_one_text(build, tiny_encoders):
    _, batch = build("roberta", model="lm_only", encoding="per_choice", answer_cue="Answer:")
    ids = batch([Question("", "What barks?", ["dog", "cat"])]).text.ids
    assert ids[0].tolist() == load_tokenizer(tiny_encoders["roberta"])("What barks? Answer: dog")["input_ids"]


@pytest.mark.parametrize("cue", ["", "The answer is:"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_long_question_is_cut_and_its_choices_are_not(build, kind, cue):
    network, batch = build(kind, model="lm_only", answer_cue=cue)
    with pytest.warns(UserWarning, match="fit the encoder"):
        long = batch([Question("", "word " * 900, ["dog", "cat"])])
    assert long.text.positions.max() == 511
    assert network(long)[0].diff().abs() > 0


def test_an_encoder_without_one_pass_is_told_the_remedy():
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "vocab_size": 9}
    transformer = AutoModel.from_config(AutoConfig.for_model("mpnet", **sizes))
    with pytest.raises(ValueError, match="per_choice"):
        TextEncoder(transformer, Config())
    encoder = TextEncoder(transformer, Config(encoding="per_choice"))
    assert encoder(collate_text([Tokens([0, 4, 2], [[5, 2], [6, 7, 2]])], "per_choice")).shape == (2, 8)
